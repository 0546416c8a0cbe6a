"""Narrow types, computed scales, dropout, groups, sparse factors and attention: right values, and faults."""

import numpy as np
import pytest

from kernels.descriptors.dropout import Dropout
from kernels.selection.library import built_in
from kernels.selection.selector import select
from suites.checking.memory import Memory
from suites.model.case import Outcome
from suites.model.context import Context
from suites.references.common.dropout import draws
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack
from tests.support.records import facts
from tests.support.references import inputs_of, outputs_of

SCALED = "--attr-scales=wei:per_ocic:f16:32x1"
DECODING = f"--matmul --dt=f16:u4:f16,f32:s4:f32 --wtag=ab,ba {SCALED} 1x256:256x40"
ATTENTION = "--sdpa --dt=f32,f16 --mask=causal_top_left,causal_bottom_right 1x2x9x8:1x1x8x21:1x1x21x8"


def one(command):
    [case] = cases_of(command)
    return case


def test_the_element_at_the_even_place_has_the_low_bits():
    tensor = one("--reorder --sdt=s4 1x4").operation().tensors["src"]
    image = Memory({"src": tensor}, {"src": np.array([[1, -2, -8, 7]], np.int8)}, 128).host_images["src"]
    assert image.window.tolist() == [0xE1, 0x78]


def test_f4_takes_a_tie_to_the_even_code_and_saturates(harness):
    """The reference's rounding is held to ml_dtypes elsewhere."""
    [case] = cases = cases_of("--reorder --ddt=f4_e2m1 9x31")
    assert case.run(harness).outcome is Outcome.PASS
    for fault in (("rint(2.0f * size)", "round(2.0f * size)"), ("fmin(fabs(value), 6.0f)", "fabs(value)")):
        assert [each.outcome for each in harness.run_with_fault(cases, *fault)] == [Outcome.FAIL]


def test_the_draws_of_dropout_are_those_of_onednn():
    indices = np.arange(8, dtype=np.uint64)
    assert draws(Dropout(0.5, 12345), indices).tolist() == [0x3CFF5B8A] * 4 + [0x97D6963D] * 4
    assert draws(Dropout(0.5, 12345, 7), indices)[:2].tolist() == [0x9EFE59E8, 0x4387863A]


def test_dropout_keeps_the_mean_and_goes_ahead_of_the_post_ops():
    case = one("--eltwise --alg=linear --beta=3 --attr-dropout=0.25:1:any:1 --attr-post-ops=linear:1:1 4000")
    outputs = outputs_of(case, inputs_of(case))
    np.testing.assert_array_equal(outputs["dst"], 1 + 4 * outputs["dropout_mask"])
    assert outputs["dropout_mask"].mean() == pytest.approx(0.75, abs=0.03)


@pytest.mark.parametrize(
    ("policy", "dtype", "largest", "scale", "stored"),
    [
        ("mx:e8m0", "f4_e2m1", 7.5, 1.0, 6.0),
        ("mx:e8m0", "f4_e2m1", 8.0, 2.0, 4.0),
        ("mx:e8m0", "f8_e4m3", 3.0, 2.0**-7, 384.0),
        ("mx:e8m0", "f8_e5m2", 0.0, 2.0**-127, 0.0),
        ("dynamic_fp:f8_e4m3", "f4_e2m1", 12.0, 2.0, 6.0),
        ("dynamic_fp:f8_e4m3", "f4_e2m1", 0.25, 0.125, 2.0),
        ("dynamic_fp:f8_e4m3", "f4_e2m1", 6000.0, 448.0, 6.0),
    ],
)
def test_a_computed_scale_follows_its_rule(policy, dtype, largest, scale, stored):
    case = one(f"--matmul --dt=f32:f32:{dtype} --attr-scales=dst:{policy}:1x2 1x1:1x2")
    outputs = outputs_of(case, {"src": np.array([[largest]]), "wei": np.array([[0.5, -1.0]])})
    assert (outputs["dst_scales"].item(), outputs["dst"][0, 1]) == (scale, -stored)


def test_each_group_of_rows_has_its_own_weights_bias_and_factor():
    case = one("--matmul --grouped=0:3:2+0+3 --bia-dt=f32 --attr-post-ops=mul:f32:0 5x4:3x4x6")
    t, group = inputs_of(case), [0, 0, 2, 2, 2]
    expected = (np.einsum("mk,mkn->mn", t["src"], t["wei"][group]) + t["bias"][group]) * t["post_op0"][group]
    np.testing.assert_allclose(outputs_of(case, t)["dst"], expected)
    assert t["ends"].tolist() == [2, 2, 5]


def test_each_group_of_terms_gives_its_own_matrix():
    t = inputs_of(case := one("--matmul --grouped=1:3:2+0+3 4x5:5x6"))
    expected = [t["src"][:, terms] @ t["wei"][terms] for terms in (slice(2), slice(0), slice(2, 5))]
    np.testing.assert_allclose(outputs_of(case, t)["dst"], expected)


@pytest.mark.parametrize("encoding", ["csr+0.75::", "coo+0.75::", ":csr+0.75:", ":coo+0.75:"])
def test_a_sparse_product_is_that_of_pytorchs_dense_matrix(encoding):
    torch = pytest.importorskip("torch")
    inputs = inputs_of(case := one(f"--matmul --encoding={encoding} 6x8:8x5"))
    t = {name: torch.tensor(array) for name, array in inputs.items()}
    name, shape = ("src", (6, 8)) if encoding[0] == "c" else ("wei", (8, 5))
    places = t["rows"].long(), t["columns"].long()
    if "csr" in encoding:
        sparse = torch.sparse_csr_tensor(*places, t[name], shape, check_invariants=True)
    else:
        sparse = torch.sparse_coo_tensor(torch.stack(places), t[name], shape, check_invariants=True)
    t[name] = sparse.to_dense()
    assert t[name].count_nonzero() == shape[0] * shape[1] // 4
    np.testing.assert_allclose(outputs_of(case, inputs)["dst"], t["src"] @ t["wei"])


# The cases, the kernel that is forced, what the source says, and what it says instead.
FAULTS = {
    "swapped nibbles": (DECODING, None, ">> (index & 1) * 4", ">> (~index & 1) * 4"),
    "swapped nibbles, tuned": (
        DECODING,
        "matmul_4bit",
        "word ^=",
        "word = word >> 4 & 0x0F0F0F0Fu | word << 4 & 0xF0F0F0F0u; word ^=",
    ),
    "the next group's scale": (
        DECODING,
        None,
        "within % digit[1] * digit[2]",
        "(within + (digit[1] == 8)) % digit[1] * digit[2]",
    ),
    "a wrong group's scale, tuned": (DECODING, "matmul_4bit", "(k) / max(", "((k) - ((k) == 96)) / max("),
    "a causal mask that shows one more": (ATTENTION, None, "queries + diagonal", "queries + diagonal + 1"),
    "a causal mask that hides one more": (ATTENTION, "sdpa_fused", "q + diagonal));", "q + diagonal - 1));"),
    "an mx scale that is rounded to nearest": (
        "--matmul --dt=f32:f32:f4_e2m1,f32:f32:f8_e4m3 --attr-scales=dst:mx:e8m0:1x32 9x8:8x64",
        None,
        "(float)largest[i]",
        "(float)largest[i] * 1.33f",
    ),
    "the draws of oneDNN 3.8": (
        "--softmax --attr-dropout=0.5:1,0.5:1:undef 9x31",
        None,
        "first + 1, first,",
        "first + 1, first + 2,",
    ),
    "a row in the group before its own": (
        "--matmul --grouped=0:3:2+0+3 5x4:3x4x6",
        None,
        "> limit",
        ">= limit",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails(harness, fault):
    command, kernel, *change = FAULTS[fault]
    harness, cases = harness.with_context(Context(kernel=kernel)), cases_of(command)
    cases = cases[::3] if kernel else cases  # A tuned kernel is built anew for each type and layout.
    assert {each.outcome for each in harness.run_with_fault(cases, *change)} == {Outcome.FAIL}


@pytest.mark.parametrize("kind", ["cpu", "gpu"])
@pytest.mark.parametrize(
    ("command", "kernel"),
    [
        (
            f"--matmul --dt=f16:u4:f16 --wtag=ab,ba {SCALED} 1x4096:4096x14336 8x4096:4096x4096",
            "matmul_4bit",
        ),
        (f"--matmul --dt=f16:u4:f16 {SCALED} 9x4096:4096x4096", "fused_matmul_tuned"),
        ("--sdpa --dt=f16 --mask=causal_top_left 1x32x512x128:1x8x128x512:1x8x512x128", "sdpa_fused"),
        ("--sdpa --dt=f16 1x32x1x128:1x8x128x4096:1x8x4096x128", "sdpa_fused"),
        ("--sdpa --dir=BWD_D 1x32x512x128:1x8x128x512:1x8x512x128", "sdpa_general"),
    ],
)
def test_a_models_large_problems_get_the_tuned_kernels(kind, command, kernel):
    picks = {
        select(case.operation(), facts(kind=kind), built_in())[0].kernel.name for case in cases_of(command)
    }
    assert picks == {kernel}


def test_a_pack_reads_four_bits_with_the_header(harness, tmp_path):
    keys = {"types": '{ "*" = ["f32"], wei = ["s4", "u4", "f4_e2m1"] }', "features": '["different-types"]'}
    pack = write_pack(
        tmp_path,
        ("wei[k * N + n]", "load_nibble(wei, TYPE, k * N + n)"),
        defines='{ TYPE = "wei_type" }',
        **keys,
    )
    source = (pack / "mine.cl").read_text().replace("float *wei", "uchar *wei")
    (pack / "mine.cl").write_text(f'#include "nibbles.h"\n{source}')
    harness = harness.with_context(read_context([pack], None))
    findings = [case.run(harness) for case in cases_of("--matmul --dt=f32:s4:f32,f32:f4_e2m1:f32 3x7:7x5")]
    assert {(each.outcome, each.kernel) for each in findings} == {(Outcome.PASS, "mine")}
