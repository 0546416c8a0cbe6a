"""A model is taken apart into its distinct layers."""

import logging

import numpy as np
import onnx
import pytest

from kernels.errors import InputError, Unimplemented
from suites.catalog import open_source, parse_case
from suites.model.case import Outcome
from suites.model.source import Reading
from suites.onnx.case import calls_of
from tests.support.onnx_models import (
    RESNET,
    by_onnxruntime,
    by_references,
    disagreement,
    drawn,
    model_of,
    saved,
)

BLOCKS = """(float[batch,4,?] x) => (float[] y) {
    [first] a = Relu(x)
    shape = Shape(a)
    lead = Gather(shape, zero)
    sizes = Concat<axis=0>(lead, rest)
    b = Reshape(a, sizes)
    c = Reshape(b, shape)
    ["block/second"] d = Relu(c)
    [tangent] e = Tan(d)
    [mean] f = ReduceMean(e, last)
    [own] y = own.Twice(f)
}
<domain: "own", opset_import: ["": 21]> Twice(x) => (y) { y = Add(x, x) }"""
CONSTANTS = {"zero": np.int64([0]), "rest": np.int64([-1]), "last": np.int64([-1])}


def cases_in(folder, model, **reading):
    return [entry.case for entry in open_source(str(saved(folder, model)), Reading(**reading))[0]]


def test_layers_have_real_shapes_and_the_models_names(tmp_path, harness, caplog):
    caplog.set_level(logging.INFO)
    cases = cases_in(tmp_path, model_of(BLOCKS, **CONSTANTS), dims={"x.2": 7})
    assert [case.id.removeprefix("onnx/layer/") for case in cases] == [
        "Relu-14/f32:1x4x7/nodes=2/name=first",
        "Tan-7/f32:1x4x7/name=tangent",
        "ReduceMean-18/f32:1x4x7+s64:1=-1/name=mean",
        "Add-14/f32:1x4x1+f32:1x4x1/name=own",
    ]
    assert "taken as 1: batch." in caplog.text
    assert [calls_of(f"{case.id}#2") for case in cases] == [2, 1, 1, 1]
    assert [parse_case(case.id, case.data) for case in cases] == cases
    assert cases[0].names == ("first", "block/second")
    with pytest.raises(Unimplemented, match="no operator Tan"):
        cases.pop(1).run(harness)
    assert {parse_case(case.id).run(harness).outcome for case in cases} == {Outcome.PASS}


def test_another_float_type_leaves_steering_inputs_and_needless_casts_out(tmp_path):
    text = """(float[3] x, int64[3] i) => (float[3] y) {
        a = Cast<to=1>(i)  b = Cast<to=10>(x)  c = Pow(x, k)  y = Add(a, c) }"""
    assert [
        str(case.layer) for case in cases_in(tmp_path, model_of(text, k=np.float32(2.5)), float_type="f16")
    ] == [
        "Cast-21/s64:3/to=10",
        "Pow-15/f16:3+f32=2.5",
        "Add-14/f16:3+f16:3",
    ]


def test_a_constant_condition_picks_its_branch_and_any_other_takes_both(tmp_path):
    branches = (
        "then_branch=t () => (float[3] a) { a = Neg(x) }, else_branch=e () => (float[3] b) { b = Exp(x) }"
    )
    body = f"=> (float[3] y) {{ z = If<{branches}>(c) y = Abs(z) }}"
    fixed, free = (
        model_of(f"(float[3] x) {body}", c=np.array(False)),
        model_of(f"(float[3] x, bool c) {body}"),
    )
    assert [case.layer.operator for case in cases_in(tmp_path, fixed)] == ["Exp", "Abs"]
    assert [case.layer.operator for case in cases_in(tmp_path, free)] == ["Neg", "Exp", "Abs"]


def test_a_shape_that_depends_on_the_data_is_named(tmp_path):
    model = model_of("(float[3] x) => (int64[1,n] y) { a = NonZero(x) y = Neg(a) }")
    with pytest.raises(Unimplemented, match="Neg: the shape of an input is known only as the model runs"):
        cases_in(tmp_path, model)[1].operations()


@pytest.mark.parametrize(
    "node, source, filters, axis",
    [
        ("Conv<group=2, pads=[1,0,1,0]>(a, b, c)", (1, 4, 5, 5), (6, 2, 3, 3), 0),
        ("Gemm<transB=1>(a, b, c)", (3, 20), (6, 20), 0),
        ("MatMul(a, b)", (2, 3, 20), (20, 6), 1),
    ],
)
def test_quantize_and_dequantize_nodes_join_the_product_between_them(
    tmp_path, harness, node, source, filters, axis
):
    scales = np.float32([0.01, 0.02, 0.015, 0.004, 0.03, 0.007])
    given = {
        "xs": np.array(0.02, "f4"),
        "xz": np.array(120, "u1"),
        "w": drawn(filters, "int8"),
        "ws": scales,
        "wz": np.int8([0, 1, -2, 0, 3, 0]),
        "bias": np.int32([900, -4000, 0, 77, 1, -5]),
        "bs": scales / 50,
        "ys": np.array(0.21, "f4"),
        "yz": np.array(131, "u1"),
    }
    text = f"""(uint8{list(source)} x) => (uint8[] y) {{
        a = DequantizeLinear(x, xs, xz)  b = DequantizeLinear<axis={axis}>(w, ws, wz)
        c = DequantizeLinear<axis=0>(bias, bs)  d = {node}  y = QuantizeLinear(d, ys, yz) }}"""
    model, x = model_of(text, **given), drawn(source, "uint8", 1)
    [case] = cases_in(tmp_path, model)
    [operation] = case.operations()
    assert {"scales", "zero-points"} <= operation.features and operation.result.dtype == "u8"
    assert parse_case(case.id).run(harness).outcome is Outcome.PASS
    arrays = [x, *map(given.get, "xs xz w ws wz bias bs none ys yz".split())]
    arrays = [
        each and array.reshape(each.shape) for each, array in zip(case.layer.inputs, arrays, strict=True)
    ]
    assert np.array_equal(by_references(case.layer, arrays)[0], by_onnxruntime(model, {"x": x})[0])


def test_resnet_has_its_53_convolutions_and_the_references_agree_with_onnxruntime():
    cases = [entry.case for entry in open_source(str(RESNET), Reading())[0]]
    assert sum(case.nodes for case in cases if case.layer.operator == "Conv") == 53
    smaller = {
        case.resized({name: min(size, 9) for name, size in case.sizes().items()}).layer for case in cases
    }
    assert max(map(disagreement, smaller)) < 1e-5


def test_equal_sizes_shrink_together():
    case = parse_case("onnx/layer/Conv-11/f32:1x32x9x9+f32:32x1x3x3/group=32/nodes=4/name=a/b")
    assert case.sizes() == {"a1": 32, "a2": 9, "b2": 3}
    assert case.resized({"a1": 2, "b2": 1}).id == "onnx/layer/Conv-11/f32:1x2x9x9+f32:2x1x1x1/group=2"


@pytest.mark.parametrize(
    "tail, says",
    [
        ("layer/Relu/f32:3", "OPERATOR-OPSET"),
        ("layer/Relu-14", "is no input"),
        ("layer/Tile-13/f32:3+s64:2=1", "needs 2 values"),
        ("layer/Relu-14/f32:3/outputs=x", "must be a count"),
        ("node/test_abs", "must be looked up"),
        ("abs", "must start with"),
    ],
)
def test_a_bad_id_is_explained(tail, says):
    with pytest.raises(InputError, match=says):
        parse_case(f"onnx/{tail}")


PRODUCT = "(float[n,300] x) => (float[n,20] y) { [product] y = MatMul(x, w) }"


@pytest.mark.parametrize(
    "text, dims, says",
    [
        (PRODUCT, {"N": 2}, "unknown dimension 'N'; did you mean n"),
        (PRODUCT, {"n": 10**8}, "node product has a tensor of 100000000x300, past the limit"),
        (
            PRODUCT.replace("300", "k"),
            {},
            r"node product \(MatMul\), given \[1, 1\] and \[300, 20\]: .*--dim",
        ),
        (PRODUCT.replace("x, w", "x, v"), {}, "node product takes v, which no node before it gives"),
        (PRODUCT.replace("MatMul(x, w)", "Identity(x)"), {}, "computes nothing"),
    ],
)
def test_a_model_that_makes_no_sense_is_refused(tmp_path, text, dims, says):
    with pytest.raises(InputError, match=says):
        cases_in(tmp_path, model_of(text, w=drawn((300, 20), "float32")), dims=dims)


@pytest.mark.parametrize("kept", [0, 2, 100, -3])
def test_a_file_that_is_cut_short_is_refused(tmp_path, kept):
    (path := tmp_path / "cut.ONNX").write_bytes(RESNET.read_bytes()[:kept])
    with pytest.raises(InputError, match="cut short"):
        open_source(str(path), Reading())


def test_a_model_is_not_green_with_a_layer_that_its_sizes_do_not_suit(tmp_path, harness):
    model = model_of("(float[1,2,h,w] x) => (float[] y) { y = MaxPool<kernel_shape=[2,2]>(x) }")
    with pytest.raises(InputError, match="give its sizes, as in --dim h=N --dim w=N"):
        cases_in(tmp_path, model)
    [entry] = open_source(str(tmp_path), Reading(dims={"h": 1, "w": 4}))[-1]
    assert entry.case.run(harness).outcome is Outcome.ERROR


def test_a_huge_file_is_refused_unread(tmp_path):
    with (path := tmp_path / "huge.onnx").open("wb") as file:
        file.truncate(3 << 30)
    with pytest.raises(InputError, match="it has 3,221,225,472 bytes"):
        open_source(str(path), Reading())


@pytest.mark.parametrize(
    "location, length, says",
    [
        ("weights", 24_000, None),
        ("weights", 24_001, "up to byte 24,001, and that file has 24,000"),
        ("weights", -1, "no count of bytes"),
        ("lost", 24_000, "no such file"),
        ("../outside", 24_000, "leads out of the model's folder"),
        ("{}/outside", 24_000, "leads out of the model's folder"),
        ("link", 24_000, "leads out of the model's folder"),
    ],
)
def test_external_data_must_lie_in_the_models_folder(tmp_path, location, length, says):
    model, folder = model_of(PRODUCT, w=drawn((300, 20), "float32")), tmp_path / "model"
    folder.mkdir()
    [weights] = model.graph.initializer
    for path in (folder / "weights", tmp_path / "outside"):
        path.write_bytes(weights.raw_data)
    (folder / "link").symlink_to(tmp_path / "outside")
    onnx.external_data_helper.set_external_data(weights, location.format(tmp_path), length=length)
    weights.ClearField("raw_data")
    if says:
        with pytest.raises(InputError, match=says):
            cases_in(folder, model)
    else:
        assert [str(case.layer) for case in cases_in(folder, model)] == ["MatMul-13/f32:1x300+f32:300x20"]
