"""What each option of benchdnn means: against formulas and layouts that are written out here."""

import numpy as np
import pytest

from farm.triage.traits import traits_of
from kernels.descriptors.matmul import Matmul
from kernels.errors import InputError, Invalid, Unimplemented
from suites.benchdnn.case import parse_id
from suites.builtin import primitives
from suites.checking.memory import Memory
from tests.support.harness import cases_of
from tests.support.references import inputs_of, outputs_of

BUILT_IN = [entry.case for source in primitives.sources() for entry in source]


def one(command):
    [case] = cases_of(command)
    return case


def test_an_id_a_text_and_unchanged_sizes_each_give_the_case_back():
    for case in BUILT_IN:
        assert parse_id(case.id).id == case.id
        assert case.resized(case.sizes()).descriptor == case.descriptor
    for case in BUILT_IN[::7]:
        assert cases_of(case.text, case.driver.dialect)[0].id == case.id


@pytest.mark.parametrize(
    ("command", "descriptor"),
    [
        ("--conv ic3ih5oc16kh3", "ic3ih5oc16oh3kh3ph0"),
        ("--conv --mb=7 g1mb4_ic3oc16_ih9iw5oh5ow5kh3kw1sh2", "g1mb7ic3ih9iw5oc16oh5ow5kh3kw1sh2sw1ph1pw0"),
        ("--conv ic1iw9oc1ow2kw2sw3", "ic1iw9oc1ow2kw2sw3"),
        ("--conv ic1iw9oc1ow2kw2sw3pw-2", "ic1iw9oc1ow2kw2sw3"),
        ("--pool ic8ih7kh3dh1", "ic8ih7oh3kh3ph0dh1"),
        ("--bnorm ic3ih4iw4eps1e-5", "ic3ih4eps1e-05"),
        ("--ip --cfg=f32 ic3id5ih5iw5oc2", "ic3id5ih5iw5oc2"),
        ("--ip --cfg=f32 ic3iw5oc2", "ic3ih5oc2"),
        ("--binary 8x3x5:8", "8x3x5:8x1x1"),
        ("--softmax --mb=9 2x3", "9x3"),
    ],
)
def test_a_descriptor_has_one_spelling(command, descriptor):
    assert one(command).descriptor == descriptor
    assert parse_id(one(command).id).descriptor == descriptor


@pytest.mark.parametrize(
    ("command", "changes", "descriptor"),
    [
        ("--conv g4ic8ih9oc12kh3ph1", {"g": 2, "ih": 5, "iw": 5}, "g2ic4ih5oc6oh5kh3ph1"),
        ("--pool ic8iw9kw3sw2", {"iw": 1}, "ic8iw1ow1kw3sw2pw0"),
        ("--reduction 8x3x5:1x3x1", {"D0": 2, "D1": 2}, "2x2x5:1x2x1"),
        ("--concat 2x3:2x4", {"D0": 1, "D1_1": 2}, "1x3:1x2"),
    ],
)
def test_a_resized_case_keeps_its_form(command, changes, descriptor):
    smaller = one(command).resized(one(command).sizes() | changes)
    assert smaller.descriptor == descriptor
    assert smaller.operation().flops


@pytest.mark.parametrize(
    ("command", "driver"),
    [
        ("--alg=gelu_erf 4x4", "eltwise"),
        ("--axis=0 --dir=BWD_D 4x4", "softmax"),
        ("--axis=0 4x4:1x4", "concat"),
        ("--alg=mean 4x4:1x4", "reduction"),
        ("ic4ih5kh2", "pool"),
        ("ic4ih5", "bnorm"),
        ("ic4oc5", "ip"),
    ],
)
def test_the_driver_is_told_from_a_command_that_only_one_takes(command, driver):
    assert one(command).driver.name == driver


def test_a_legacy_text_keeps_the_rounding_mode():
    case = one("--rnn --alg=VANILLA_LSTM --cfg=u8u8u8u8 --scaling=common --attr=irmode=down sic4")
    assert "--attr=irmode=down" in case.arguments
    assert one(case.text).id == case.id


def test_legacy_bnorm_has_another_direction_after_a_reset():
    assert [case.settings["dir"] for case in cases_of("--bnorm --fmt=nchw ic2 --reset ic2")] == [
        "FWD_D",
        "FWD_B",
    ]


@pytest.mark.parametrize(
    ("command", "says"),
    [
        ("--conv ic3oc4", "such as ih5kh3"),
        ("--conv ic3ih2oc4kh5", "does not fit along h"),
        ("--conv --attr-post-ops=rellu ic3ih5oc4kh3", "'rellu' is no post-op"),
        ("--conv --attr=post_ops='rleu' ic3ih5oc4kh3", "'rleu' is no post-op"),
        ("--matmul --attr-scales=wei:per_col 2x3:3x4", "'per_col' is neither a mask nor a policy"),
        ("--matmul --attr-scales=wei:common:x 2x3:3x4", "'x' is not a number"),
        ("--reorder --stag=nchz 2x3", "a tag such as abx"),
        ("--binary 2x3", "8x3x5:8x3x5"),
        ("--bnorm --flags=X ic3", "letters GCHRA"),
    ],
)
def test_a_mistake_is_named(command, says):
    with pytest.raises(InputError, match=says):
        cases_of(command)


@pytest.mark.parametrize(
    "command",
    [
        "--pool --alg=avg_np ic2ih4oh7kh2ph2",
        "--eltwise --alg=clip --alpha=2 --beta=1 4",
        "--eltwise --alg=elu_dst --alpha=-1 4",
        "--eltwise --alg=round --dt=bf16 4",
        "--eltwise --dir=BWD_D --inplace=true 4",
        "--reduction --alg=norm_lp_sum --sdt=s8 4:1",
        "--reduction 4x4:2x4",
        "--binary --attr-post-ops=sum 1x4:3x4",
        "--binary 2x4:3x4",
        "--softmax --inplace=true --ddt=f16 3x4",
        "--softmax --axis=2 3x4",
        "--reorder --attr-zero-points=src:common:1 4",
        "--reorder --stag=abc 4x4",
        "--concat 2x3:3x3",
        "--conv g2ic3ih4oc4kh1",
        "--matmul --attr-scales=wei:3:f32:4x1 2x6:6x2",
        "--matmul --attr-scales=dst:mx:f16:1x32 2x4:4x32",
        "--matmul --attr-scales=dst:mx:e8m0:1x32 2x4:4x48",
        "--matmul --grouped=0:2:1+2 2x4:2x4x2",
        "--matmul --grouped=0:3:1+1 2x4:2x4x2",
        "--matmul --grouped=0:2:1+1 2x4:3x4x2",
        "--matmul --grouped=1:2:1+3 2x4:2x4x2",
        "--matmul --encoding=csr+2:: 2x4:4x2",
        "--deconv g2ic3ih4oc4kh1",
        "--gnorm g2ic3ih4",
        "--gnorm --dt=f32:f16 --inplace=true g2ic4ih4",
        "--lrn ic3ls0",
        "--prelu 2x3:2x2",
        "--prelu --dir=BWD_D 2x3:2x3",
        "--resampling ic3",
        "--shuffle --group=4 2x6",
        "--shuffle --axis=2 2x6",
        "--sdpa 2x3x4:2x4x5:2x5x6",
        "--sdpa 1x3x2x4:1x2x4x5:1x2x5x6",
        "--sdpa 1x1x2x4:1x1x3x5:1x1x5x6",
        "--sdpa 1x1x2x4:1x1x4x5:1x1x4x6",
    ],
)
def test_a_contradiction_is_invalid(command):
    with pytest.raises(Invalid):
        one(command).operation()


@pytest.mark.parametrize(
    ("driver", "option", "sizes"),
    [
        ("matmul", "--dt=f16:f4_e3m0:f16", "2x4:4x2"),
        ("matmul", "--encoding=:packed+0.9:", "2x4:4x2"),
        ("matmul", "--encoding=csr:csr:", "2x4:4x2"),
        ("matmul", "--attr-scales=src:mx:e8m0:1x32", "2x32:32x2"),
        ("reorder", "--attr-scales=dst:mx:e8m0:1x32", "2x32"),
        ("binary", "--attr-dropout=0.5:1", "4:4"),
        ("rnn", "--attr-dropout=0.5:1", "sic2"),
        ("conv", "--attr-rounding-mode=dst:stochastic", "ic1iw1oc1kw1"),
        ("reorder", "--cross-engine=cpu2gpu", "4"),
        ("pool", "--attr-scales=wei:common:2", "ic1iw1kw1"),
    ],
)
def test_what_is_not_covered_lists_and_is_named(driver, option, sizes):
    with pytest.raises(Unimplemented) as caught:
        one(f"--{driver} {option} {sizes}").operation()
    assert option in str(caught.value)


@pytest.mark.parametrize(
    ("tag", "place"),
    [
        ("nhwc", lambda n, c, h, w: ((n * 2 + h) * 3 + w) * 5 + c),
        ("aBx4b", lambda n, c, h, w: (((n * 2 + c // 4) * 2 + h) * 3 + w) * 4 + c % 4),
        ("OIhw2i4o2i", lambda o, i, h, w: ((i // 4 * 2 + h) * 3 + w) * 16 + i % 4 // 2 * 8 + o * 2 + i % 2),
        ("xba", lambda o, i, h, w: ((h * 3 + w) * 5 + i) * 3 + o),
    ],
)
def test_a_tag_places_each_element_and_blocks_are_filled_with_zeros(tag, place):
    tensor = one(f"--reorder --sdt=s32 --stag={tag} 3x5x2x3").operation().src.tensor
    numbers = np.arange(1, 91).reshape(tensor.shape)
    image = Memory({"src": tensor}, {"src": numbers}, 64).images["src"]
    stored = image.data[image.start : image.start + image.size].view(np.int32)
    assert (stored[place(*np.indices(tensor.shape))] == numbers).all()
    assert np.count_nonzero(stored) == numbers.size


def grouped(array, *groups):
    return array.repeat(groups[0], -2).repeat(groups[1], -1)


def quantized_matmul(t):
    src = (t["src"] - 3) * grouped(t["src_scales"], 1, 4)
    wei = (t["wei"] - t["wei_zero_points"]) * t["wei_scales"]
    y = np.maximum(src @ wei + t["bias"] + 0.5 * (t["dst"] - 2), t["post_op1"])
    return np.clip(np.rint(y / 4 - 1), -128, 127)


def pointwise_conv(t):
    """Two groups of two inputs and three outputs."""
    src = (t["src"] - t["src_zero_points"]).reshape(2, 2, 2, 5)
    return np.einsum("ngiw,goi->ngow", src, (t["wei"] * t["wei_scales"])[..., 0]).reshape(2, 6, 5)


def fused_depthwise(t):
    first = np.maximum(np.einsum("niw,oi->now", t["src"], t["wei"][..., 0]), 0)
    padded = np.pad(first, [(0, 0), (0, 0), (1, 1)])
    return sum(padded[..., k : k + 5 : 2] * t["dw_wei"][:, 0, :, k] for k in range(3))


MEANINGS = {
    "--matmul --dt=u8:s8:s8 --bia-dt=f32 --attr-scales=src:per_tensor:f16:1x4+wei:per_oc+dst:common:4 "
    "--attr-zero-points=src:common:3+wei:per_oc:s8+dst:common:-1 --attr-post-ops=sum:0.5:2+max:f32:1 "
    "5x8:8x6": quantized_matmul,
    "--conv --dir=FWD_I --dt=u8:s8:f32 --attr-scales=wei:per_oc --attr-zero-points=src:per_dim_1 "
    "g2ic4iw5oc6kw1": pointwise_conv,
    "--conv --dir=FWD_I --attr-post-ops=relu+dw:k3s2p1 ic3iw5oc4kw1": fused_depthwise,
    "--ip --cfg=f32 --attr=oscale=common:2.25;post_ops='brelu:1.5;abs:0:0:2' ic3ih2oc4": lambda t: (
        2 * np.clip(2.25 * (np.einsum("nihw,oihw->no", t["src"], t["wei"]) + t["bias"]), 0, 1.5)
    ),
    "--softmax --attr-scales=src:common:64+dst:common:0.5 --attr-post-ops=linear:1:2 3x4": lambda t: (
        (64 * np.exp(t["src"]) / np.exp(t["src"]).sum(1, keepdims=True) + 2) / 0.5
    ),
    "--binary --alg=div --attr-scales=src:common:2+src1:common:8 3x1:1x4": lambda t: t["src"] / t["src1"] / 4,
    "--binary --alg=select 3x4:1x4": lambda t: np.where(t["src2"], t["src"], t["src1"]),
    "--eltwise --alg=hardswish --alpha=0.25 --beta=0.5 --attr-post-ops=prelu:per_oc 9x4": lambda t: (
        (y := t["src"] * np.clip(t["src"] / 4 + 0.5, 0, 1)) * np.where(y > 0, 1, t["post_op0"])
    ),
    "--reduction --alg=norm_lp_max --p=2 --eps=0.5 30x4:30": lambda t: np.sqrt(
        np.maximum(np.square(t["src"]).sum(1, keepdims=True), 0.5)
    ),
    "--reduction --alg=norm_lp_power_p_sum --p=3 --eps=0.5 3x4:1x4": lambda t: (
        (np.abs(t["src"]) ** 3).sum(0, keepdims=True) + 0.5
    ),
    "--reorder --sdt=u8 --attr-scales=src:per_dim_0+dst:per_dim_1 --attr-zero-points=src:common:9 "
    "--attr-post-ops=sum:2 3x4": lambda t: (
        ((t["src"] - 9) * t["src_scales"] + 2 * t["dst"]) / t["dst_scales"]
    ),
    "--concat --axis=0 --attr-scales=msrc1:common:1.5 2x3:4x3": lambda t: np.vstack(
        [t["src0"], 1.5 * t["src1"]]
    ),
    "--sum --sdt=f32:s8 --scales=0.25:2 5": lambda t: 0.25 * t["src0"] + 2 * t["src1"],
}


@pytest.mark.parametrize("command", MEANINGS, ids=lambda command: command[:40])
def test_the_reference_follows_the_formula(command):
    inputs = inputs_of(case := one(command))
    outputs = outputs_of(case, inputs)
    np.testing.assert_allclose(outputs.get("dw_dst", outputs["dst"]), MEANINGS[command](inputs), rtol=1e-12)


@pytest.mark.parametrize(
    ("command", "tensor", "shape"),
    [
        ("--matmul --attr-scales=wei:per_oc 2x3x4:2x4x5", "wei_scales", (1, 1, 5)),
        ("--matmul --attr-scales=wei:per_ocic:f16:2x1 2x3x4:2x4x5", "wei_scales", (1, 2, 5)),
        ("--matmul --attr-post-ops=add:f32:per_oc 2x3x4:2x4x5", "post_op0", (1, 3, 1)),
        ("--lnorm --attr-post-ops=add:f32:per_oc 2x3x4", "post_op0", (1, 1, 4)),
        ("--ip --attr-scales=wei:per_oc ic3oc5", "wei_scales", (5, 1)),
        ("--conv --attr-scales=wei:per_oc g2ic4iw1oc6kw1", "wei_scales", (2, 3, 1, 1)),
    ],
)
def test_a_policy_spans_the_drivers_axes(command, tensor, shape):
    assert one(command).operation().tensors[tensor].shape == shape


def test_a_compensation_is_minus_the_sum_of_the_weights():
    case = one("--reorder --ddt=s8 --oflag=s8s8_comp:1+zp_comp:1 4x9")
    outputs = outputs_of(case, inputs_of(case))
    assert (outputs["zp_comp"] == -outputs["dst"].sum(1, keepdims=True)).all()
    assert (outputs["s8s8_comp"] == 128 * outputs["zp_comp"]).all()


@pytest.mark.parametrize(
    ("options", "shapes"),
    [
        ("--dir=FWD_B --stag=axb", [(3, 20), (20, 7), (3, 7)]),
        ("--dir=BWD_D --dt=bf16", [(3, 7), (7, 20), (3, 20)]),
        ("--dir=BWD_W", [(7, 3), (3, 20), (7, 20)]),
        ("--dir=BWD_WB", None),
        ("--stag=axb --wtag=abx", None),
        ("--attr-post-ops=relu", None),
    ],
)
def test_a_plain_inner_product_is_a_matmul(options, shapes):
    found = one(f"--ip {options} mb3ic5ih2oc7").operation()
    assert (
        [found.first.shape, found.second.shape, found.result.shape] if isinstance(found, Matmul) else None
    ) == shapes


def test_triage_sees_types_mechanisms_and_sizes():
    traits = traits_of(one("--conv --dt=u8:s8:s8 --dtag=aBx8b --attr-post-ops=sum+relu ic3ih5oc16kh3").id)
    assert {"u8", "blocks", "post-op:sum", "post-op:relu", "FWD_B"} <= traits.words
    assert traits.sizes == {"mb": 2, "ic": 3, "oc": 16, "ih": 5, "kh": 3, "iw": 5, "kw": 3}
