"""The vocabulary of specs, and upstream's names for their tests."""

import pytest

from kernels.errors import InputError
from suites.nnapi.model import Lifetime, decode_test
from suites.nnapi.spec.expansion import read_spec

SPEC = """\
# Caf\u00e9
x = Input("x", "TENSOR_FLOAT32", "{1, 1, 2, 3}")
y = Output("y", "TENSOR_FLOAT32", "{1, 1, 2, 3}")
axis, layout, act = Int32Scalar("axis", -1), BoolScalar("layout", False), Int32Scalar("act", 0)
w = Parameter("w", "TENSOR_FLOAT32", "{2}", [0.75, -300])
model = Model().Operation("OP", x, axis, layout, act, w).To(y)
feed = {x: [1, 2, 3, 4, 5, 6], y: [-2, -0.5, 0.25, 0.75, 5, 7]}
"""


@pytest.fixture
def read(tmp_path):
    def tests(more, generation=None, name="op.mod.py"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(SPEC + more, "utf-8")
        return {test.name: test for test in read_spec(tmp_path / name, generation)}

    return tests


def operand(test, name):
    [(position, found)] = [(at, one) for at, one in enumerate(test.graphs[0].operands) if one.name == name]
    return found, found.value or test.feeds[0].get(position)


def test_groups_multiply_with_the_last_changing_fastest_and_repeats_are_numbered(read):
    tests = read('Example(feed).AddNchw(x, y, layout).AddVariations("relaxed")\nExample(feed).AddNchw(x)')
    assert list(tests) == [
        "op_nhwc",
        "op_nhwc_relaxed",
        "op_nchw",
        "op_nchw_relaxed",
        "op_nhwc_2",
        "op_nchw_2",
    ]
    found, values = operand(tests["op_nchw_relaxed"], "x")
    assert (found.shape, values, tests["op_nchw_relaxed"].relaxed) == ((1, 3, 1, 2), [1, 4, 2, 5, 3, 6], True)
    assert [operand(tests[name], "layout")[1] for name in ("op_nhwc", "op_nchw")] == [[0], [1]]


def test_retyping_rounds_halves_to_even_and_clamps(read):
    quant8 = '{y: ("TENSOR_QUANT8_ASYMM", 0.5, 2), w: ["TENSOR_QUANT8_ASYMM", 0.5, 2]}'
    group = f"AddVariations(DataTypeConverter().Identify({quant8}))"
    tests = read(f"Example(feed).{group}.AddAllActivations(y, act)")
    assert [operand(tests["op_quant8_none"], name)[1] for name in "yw"] == [[0, 1, 2, 4, 12, 16], [4, 0]]
    assert [operand(tests["op_quant8_relu6"], name)[1] for name in ("y", "act")] == [
        [2, 2, 2, 4, 12, 14],
        [3],
    ]


def test_axis_variations_move_and_drop_axes(read):
    tests = read("Example(feed).AddAllDimsAndAxis(x, y, axis)")
    found, values = operand(tests["op_dim2_axis0_neg"], "x")
    assert (len(tests), found.shape, values) == (20, (3, 2), [1, 4, 2, 5, 3, 6])
    assert operand(tests["op_dim2_axis0_neg"], "axis")[1] == [-2]


def test_examples_merge_in_q_and_part_in_r_which_adds_its_own_groups(read):
    twice = "Example(feed)\nExample(feed)"
    assert [len(test.feeds) for test in read(twice).values()] == [2]
    ends = [
        "",
        "_all_inputs_as_internal",
        "_all_tensors_as_inputs",
        "_all_tensors_as_inputs_all_inputs_as_internal",
    ]
    expected = [f"op{end}{number}" for number in ("", "_2") for end in ends]
    assert list(read(twice, "r")) == list(read(twice, name="V1_3/op.mod.py")) == expected
    last = read(twice, "r")[expected[-1]]
    assert [node.operation for node in last.graphs[0].nodes] == ["ADD", "ADD", "OP"]
    assert operand(last, "w")[0].life is Lifetime.INTERNAL
    assert [test.generation for test in read("Example(feed).DisableLifeTimeVariation()").values()] == ["r"]


def test_a_later_change_reaches_an_earlier_example(read):
    [test] = read("Example(feed)\nmodel.RelaxedExecution(True)\nfeed[x] = range(6)").values()
    assert (test.relaxed, operand(test, "x")[1]) == (True, [0, 1, 2, 3, 4, 5])
    assert decode_test(test.encoded()) == test


def test_android_9s_shortcuts(read):
    [test] = read("Model().Add(x, w).RawAdd(w).Out(y)\nExample(feed)").values()
    assert [(node.operation, len(node.inputs)) for node in test.graphs[0].nodes] == [("ADD", 3), ("ADD", 3)]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "latin-1"])
def test_a_spec_as_people_save_it_reads_like_the_clean_one(read, tmp_path, encoding):
    clean = read("Example(feed)")
    text = (SPEC + "Example(feed)").replace("\n", "\r\n").replace(" = ", "\u00a0= ")
    (tmp_path / "op.mod.py").write_bytes(text.encode(encoding))
    assert read_spec(tmp_path / "op.mod.py") == list(clean.values())


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("Example({x: [1, 2], y: feed[y]})", r"x has the shape \[1, 1, 2, 3\], and 2 values"),
        ("Example({x: feed[x]})", "no values for the output y"),
        ('Example(feed).AddVariations("float64")', "a variation is a converter, or one of"),
        ('Input("z", "TENSOR_FLOAT", "{1}")', "there is no operand type TENSOR_FLOAT"),
        ('Input("z", "TENSOR_FLOAT32", "2, 3")', "must read"),
        ('model.Operation("OP", [1, 2.0])', "all ints or all floats"),
        ("Example(feed", "not valid Python"),
        ("Exmaple(feed)", "the name Exmaple is not defined"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_line(read, more, message):
    with pytest.raises(InputError, match=rf"op\.mod\.py:8: .*{message}"):
        read(more)
