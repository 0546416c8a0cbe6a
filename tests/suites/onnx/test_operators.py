"""Each lowering runs on the device against goldens from onnxruntime, and then on clfarm's own data."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from msgspec.structs import replace

from kernels.errors import Invalid, Unimplemented
from suites.model.case import Outcome
from suites.model.context import Context
from suites.onnx.case import GoldenCase
from suites.onnx.reading.tests import converted, flaw_of
from suites.onnx.runner import LOWERINGS
from tests.support.onnx_models import by_onnxruntime, drawn, inputs_of, model_of

X = "float[2,3,4] x"
IMAGE = "float[2,4,7,6] x"
# The inputs, and the nodes. The last node gives the outputs.
GRAPHS = [
    (X, "a = Erf(x) b = Ceil(x) c = Sign(x) d = Softplus(x) r = Sum(a, b, c, d)"),
    (X, 'a = Gelu<approximate="tanh">(x) b = Elu<alpha=0.5>(x) c = HardSigmoid(x) r = Mean(a, b, c)'),
    (X, "a = Selu(x) b = Softsign(x) c = Shrink<bias=0.25>(x) r = Max(a, b, c)"),
    (f"{X}, float[3,1] y", "a = PRelu(x, y) c = Less(x, y) r = Where(c, a, y)"),
    (f"{X}, float y", "k = Constant<value_float=1.5>() r = Clip(x, y, k)"),
    (X, "k = Constant<value_float=3.0>() r = Pow(x, k)"),
    ("int8[40] x, int8[40] y", "a = Mul(x, y) r = Add(a, x)"),
    ("int8[40] x", "k = Constant<value=int8{-7}>() a = Div(x, k) "
                   "b = Mod(x, k) c = Mod<fmod=1>(x, k) r = Max(a, b, c)"),
    ("int8[40] x", "r = Cast<to=2>(x)"),
    (X, "k = Constant<value_float=50.0>() a = Mul(x, k) r = Cast<to=7>(a)"),
    ("bool[9] x, bool[9] y", "a = Not(x) r = Xor(a, y)"),
    (X, "s = Constant<value_ints=[0,-1]>() a = Transpose<perm=[1,2,0]>(x) r = Reshape(a, s)"),
    (X, "s = Constant<value_ints=[-1,1]>() e = Constant<value_ints=[-99,9223372036854775807]>() "
        "a = Constant<value_ints=[2,1]>() t = Constant<value_ints=[-2,1]>() r = Slice(x, s, e, a, t)"),
    ("float[2,7] x", "r, s, t = Split<axis=1, num_outputs=3>(x)"),
    (X, "k = Constant<value_ints=[2,1,3]>() a = Tile(x, k) r = Concat<axis=-1>(a, a)"),
    (X, "p = Constant<value_ints=[0,1,2,0,2,-1]>() r = Pad(x, p)"),
    (X, 'p = Constant<value_ints=[0,1,2,0,2,1]>() r = Pad<mode="reflect">(x, p)'),
    ("float[3,1] x", "s = Constant<value_ints=[2,1,4]>() a = Expand(x, s) r = Trilu<upper=0>(a)"),
    (f"{X}, int64[2,5] i", "r = Gather<axis=1>(x, i)"),
    (f"{X}, int64[2,5,3] i", "r = GatherElements<axis=1>(x, i)"),
    (f"{X}, int64[2,5,1] i", "r = GatherND<batch_dims=1>(x, i)"),
    ("int64[2,3] i, float[2] v", "d = Constant<value_int=4>() r = OneHot<axis=1>(i, d, v)"),
    (X, "a = Constant<value_ints=[0,2]>() r = ReduceLogSumExp<keepdims=0>(x, a)"),
    (X, "r = ReduceL2(x)"),
    ("int32[3,9] x", "r = ArgMax<axis=1, select_last_index=1>(x)"),
    (X, "k = Constant<value_ints=[2]>() r, s = TopK<axis=1, largest=0>(x, k)"),
    (X, "a = Constant<value_int=1>() r = CumSum<exclusive=1, reverse=1>(x, a)"),
    (X, "a = LogSoftmax<axis=1>(x) b = Hardmax(x) r = Add(a, b)"),
    ("float[3] x, float[2,3,4] y", "r = MatMul(x, y)"),
    ("float[4,3] x, float[5,4] y, float[5] c", "r = Gemm<transA=1, transB=1, alpha=0.5, beta=2.0>(x, y, c)"),
    ("uint8[2,3,5] x, uint8[5,4] y, uint8 a, uint8[4] b", "r = MatMulInteger(x, y, a, b)"),
    (f"{IMAGE}, float[6,2,3,2] w, float[6] b",
     'r = Conv<group=2, strides=[2,1], auto_pad="SAME_LOWER">(x, w, b)'),
    (f"{IMAGE}, float[4,3,2,3] w",
     "r = ConvTranspose<group=2, strides=[2,3], pads=[1,0,0,1], output_padding=[1,2]>(x, w)"),
    (IMAGE, "r = MaxPool<kernel_shape=[2,3], strides=[2,2], ceil_mode=1, dilations=[2,1]>(x)"),
    (IMAGE, "r = AveragePool<kernel_shape=[3,2], pads=[1,0,2,1], count_include_pad=1>(x)"),
    (IMAGE, "a = LpPool<kernel_shape=[2,2], p=3>(x) b = GlobalAveragePool(x) r = Add(a, b)"),
    (f"{IMAGE}, float[4] g, float[4] b", "v = Abs(g) r = BatchNormalization(x, g, b, b, v)"),
    (f"{IMAGE}, float[4] g, float[4] b", "r = GroupNormalization<num_groups=2>(x, g, b)"),
    (f"{X}, float[3,4] g, float[3,4] b", "r, s, t = LayerNormalization<axis=1>(x, g, b)"),
    (IMAGE, "r = MeanVarianceNormalization(x)"),  # Its function must get the default axes.
    (IMAGE, "a = LRN<size=3, alpha=0.5>(x) r = LpNormalization<axis=1, p=1>(a)"),
    *(
        (IMAGE, f's = Constant<value_floats=[1.0,1.0,{scales}]>() r = Resize<{how}>(x, "", s)')
        for scales, how in (
            ("2.0,3.0", 'mode="linear"'),
            ("2.0,2.0", 'nearest_mode="floor", coordinate_transformation_mode="asymmetric"'),
            ("0.6,1.5", 'mode="cubic", exclude_outside=1'),
            ("0.6,1.5", 'nearest_mode="ceil"'),
        )
    ),
    (X, "r, s, t = DynamicQuantizeLinear(x)"),
    (X, "s = Constant<value_floats=[0.01,0.02,0.5]>() z = Constant<value=int8[3]{1,-7,0}>() "
        "r = QuantizeLinear(x, s, z)"),
    ("int8[2,5] x, float[2,3] s", "r = DequantizeLinear<axis=1, block_size=2>(x, s)"),
    (f"{X}, bool c", "r = If<then_branch=t () => (float[2,3,4] a) { a = Neg(x) }, "
                     "else_branch=e () => (float[2,3,4] b) { b = Exp(x) }>(c)"),
    ("float[4] s, float[3,4] x",
        "r, t = Scan<num_scan_inputs=1, scan_input_directions=[1], body=b "
        "(float[4] a, float[4] e) => (float[4] n, float[4] o) { n = Add(a, e) o = Mul(a, e) }>(s, x)"),
    ("float[3,5] x", 'i = Constant<value_ints=[4,0,2]>() r = SoftmaxCrossEntropyLoss<reduction="sum">(x, i)'),
]  # fmt: skip


def case_of(model, inputs=None, goldens=None, **fields):
    inputs = inputs or inputs_of(model)
    test = converted(model, [(list(inputs.values()), goldens or by_onnxruntime(model, inputs))])
    test = replace(test, **{"absolute": 1e-5, "relative": 1e-5} | fields)
    return GoldenCase("onnx/data/test", test.subject, test.encoded())


def graph(inputs, nodes, opset=21, **weights):
    """Its outputs are those of its last node."""
    model = model_of(f"({inputs}) => (float r) {{ {nodes} }}", opset, **weights)
    del model.graph.output[:]
    for name in model.graph.node[-1].output:
        model.graph.output.add(name=name).type.tensor_type.SetInParent()
    return onnx.shape_inference.infer_shapes(model)


@pytest.mark.parametrize("inputs, nodes", GRAPHS, ids=range(len(GRAPHS)))
def test_a_graph_gives_what_onnxruntime_gives(harness, inputs, nodes):
    finding = case_of(graph(inputs, nodes)).run(harness)
    assert finding.outcome is Outcome.PASS, finding.message
    assert finding.kernel


def test_the_reference_page_lists_every_operator():
    page = (Path(__file__).parents[3] / "docs/reference/onnx.md").read_text()
    rows = page.partition("| Kind | Operators |\n| --- | --- |\n")[2].partition("\n\n")[0].splitlines()
    listed = {name for row in rows for name in row.split("|")[2].strip().split(", ")}
    assert listed == {name for name in LOWERINGS if not name.startswith("clfarm.")}


def test_softmax_takes_all_later_axes_as_one_before_opset_13(harness):
    assert case_of(graph(X, "r = Softmax(x)", opset=11)).run(harness).outcome is Outcome.PASS


@pytest.mark.parametrize("more, kernel", [("", "sdpa"), (", softcap=2.0", "softmax")])
def test_attention_is_one_operation_unless_only_its_function_has_an_attribute(harness, more, kernel):
    inputs = "float[2,3,16] q, float[2,5,8] k, float[2,5,6] v, float[3,5] m"
    nodes = f"r = Attention<q_num_heads=4, kv_num_heads=2, scale=0.3, is_causal=1{more}>(q, k, v, m)"
    finding = case_of(graph(inputs, nodes, opset=23)).run(harness)
    assert finding.outcome is Outcome.PASS and kernel in finding.kernel


@pytest.mark.parametrize("zeros", [{}, {"z": drawn((5, 2), "uint8")}])
def test_weights_of_four_bits_are_unpacked_as_onnxruntime_does(harness, zeros):
    weights = {"w": drawn((5, 3, 16), "uint8"), "s": drawn(15, "float32") / 8, **zeros}
    node = f"r = com.microsoft.MatMulNBits<K=96, N=5, bits=4, block_size=32>(x, {', '.join(weights)})"
    model = model_of(f"(float[1,2,96] x) => (float[1,2,5] r) {{ {node} }}", **weights)
    finding = case_of(model, absolute=1e-4).run(harness.with_context(Context(kernel="matmul_4bit")))
    assert (finding.outcome, finding.kernel) == (Outcome.PASS, "matmul_4bit"), finding.message


def test_the_logarithm_of_a_softmax_keeps_terms_that_vanish_beside_1(harness):
    inputs, golden = {"x": np.float32([0, -18, -18])}, np.float32([-2 * np.exp(-18), -18, -18])
    case = case_of(graph("float[3] x", "r = LogSoftmax(x)"), inputs, [golden], absolute=0.0)
    assert case.run(harness).outcome is Outcome.PASS


def test_a_golden_that_onnx_leaves_undefined_fails_no_device(harness):
    def cast(last):
        inputs, golden = {"x": np.float32([-8, 7, 9])}, np.int8([-8, 7, last]).astype(ml_dtypes.int4)
        flaw = flaw_of("test_cast_FLOAT_to_INT4")
        return case_of(graph("float[3] x", "r = Cast<to=22>(x)"), inputs, [golden], flaw=flaw)

    assert cast(0).run(harness).outcome is Outcome.PASS
    with pytest.raises(Invalid, match="ONNX does not define"):
        cast(-7).run(harness)  # Before its release 0.7, ml_dtypes kept the lowest bits.


def test_a_fault_that_the_goldens_miss_shows_on_our_own_data(harness):
    case = case_of(graph(X, "r = Erf(x)"), relative=1e-3)
    [finding] = harness.run_with_fault([case], "return erf(x);", "return erf(x) * 1.0001f;")
    assert finding.outcome is Outcome.FAIL and finding.message.startswith(
        "the goldens are met, but on clfarm's own"
    )
    [finding] = harness.run_with_fault([case], "return erf(x);", "return x;")
    assert finding.outcome is Outcome.FAIL and finding.message.endswith("The reference meets the golden")


def test_a_wrong_golden_fails_unless_its_flaw_is_known(harness):
    model, wrong = graph("float[3] x", "r = Neg(x)"), [np.float32([9, 9, 9])]
    assert "The reference misses the golden too" in case_of(model, goldens=wrong).run(harness).message
    with pytest.raises(Invalid, match="known"):
        case_of(model, goldens=wrong, flaw="known").run(harness)
    assert "the golden is f32[1, 3]" in case_of(model, goldens=[wrong[0][None]]).run(harness).message


@pytest.mark.parametrize(
    "inputs, nodes, numbers, says",
    [
        ("float[1] x", "r = Tan(x)", np.float32([1]), "no operator Tan"),
        ("uint64[1] x", "r = Add(x, x)", np.uint64([1]), "no type u64"),
        ("int64[1] x", "r = Add(x, x)", np.int64([2**30]), "runs int64 as int32"),
    ],
)
def test_what_is_lacking_is_named(harness, inputs, nodes, numbers, says):
    with pytest.raises(Unimplemented, match=says):
        case_of(graph(inputs, nodes), {"x": numbers}, [numbers * 2]).run(harness)
