"""Very large products. The limits are lowered here, so that small ones count as such."""

import pytest
from msgspec.structs import replace

from suites.model.case import Outcome
from suites.model.context import Context
from suites.model.digests import VerifiedDigests
from suites.references.common import products
from tests.support.harness import cases_of
from tests.support.packs import SOURCE, STORE, read_context, write_pack

TERM = "sum += src[m * K + k] * wei[k * N + n];"
# Row 77 is no sample.
FAULTS = {
    "one wrong element": (STORE, "dst[m * N + n] = m == 77 && n == 41 ? nextafter(sum, 1e9f) : sum;"),
    "one lost term": (TERM, f"if (m != 77 || n != 41 || k != 29) {TERM}"),
    "two swapped elements": (STORE, "dst[(n == 41 && m / 2 == 38 ? m ^ 1 : m) * N + n] = sum;"),
    "one unwritten element": (STORE, f"if (m != 77 || n != 41) {STORE}"),
    "a poor accumulator": (TERM, f"{{ {TERM} sum = as_float(as_uint(sum) & 0xFFFFE000); }}"),
}
IDS = "const int n = get_global_id(0), m = get_global_id(1);"
FAST = """
#define ARGUMENTS __global const float *src, __global const float *wei, __global float *dst, \\
    int M, int N, int K
void one(ARGUMENTS);
__kernel void mine(ARGUMENTS)
{
    const int column = get_global_id(0), row = get_global_id(1) * 8;
    float16 sums[8] = {0};
    for (int i = 0; i < K; i++)
        for (int r = 0; r < 8; r++)
            sums[r] += src[(row + r) * K + i] * vload16(column, wei + i * N);
    for (int r = 0; r < 8; r++)
        vstore16(sums[r], column, dst + (row + r) * N);
    if (row == 72 && column == 2)
        one(src, wei, dst, M, N, K);
}
"""


@pytest.fixture
def small(monkeypatch):
    monkeypatch.setattr(products, "_PROJECTED_FLOPS", 0)
    monkeypatch.setattr(products, "_FLOPS_FOR_AN_ELEMENT", 0)


def with_pack(harness, folder, change=("", "")):
    assert change[0] in SOURCE
    return harness.with_context(replace(read_context([write_pack(folder, change)], "mine"), data="usual"))


@pytest.mark.parametrize(
    "command",
    [
        "--matmul --dt=f32,f16,bf16,s8:s8:s32 --bia-dt=undef,f32 --bia_mask=1,2 300x70:70x50 20x300:300x260",
        "--matmul --stag=acb --dtag=cab 3x260x40:1x40x9",
        "--conv --dir=FWD_B,BWD_D --dt=f32,bf16 --stag=axb mb8g2ic6ih9oc4kh3sh2ph1",
        "--conv --dir=BWD_W,BWD_WB mb2ic80ih5oc4kh3",
        "--ip --dir=FWD_B,BWD_D,BWD_WB --attr-post-ops= mb300ic300oc5",
    ],
)
def test_right_products_pass_and_are_not_stored(small, harness, command):
    for case in cases_of(command):
        own = harness.with_context(Context(data="every"))
        own.store = VerifiedDigests()
        projected = case.run(own)
        assert (projected.outcome, projected.checked) == (Outcome.PASS, "projection"), case.id
        assert not own.store.new and not projected.notes


def test_a_recheck_takes_every_element_of_the_same_data_and_is_stored(small, harness):
    [case], own = cases_of("--matmul 300x70:70x50"), harness.with_context(Context(recheck=True))
    own.store = VerifiedDigests()
    rechecked, projected = case.run(own), case.run(harness)
    assert (rechecked.checked, rechecked.digest) == ("reference", projected.digest)
    own.context, own.store = Context(), VerifiedDigests(own.store.new_entries())
    assert case.run(own).checked == "digest"


@pytest.mark.parametrize("attribute", ["--attr-post-ops=relu", "--attr-scales=src:common:2", "--dt=s8"])
def test_what_is_not_linear_goes_to_the_reference(small, harness, attribute):
    [case] = cases_of(f"--matmul {attribute} 300x700:700x50")
    assert case.run(harness).checked == "reference"


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_fails_with_the_references_message(small, harness, tmp_path, fault):
    [case] = cases_of("--matmul 300x70:70x50")
    finding = case.run(with_pack(harness, tmp_path / "pack", FAULTS[fault]))
    assert (finding.outcome, finding.checked) == (Outcome.FAIL, "reference")
    assert fault == "a poor accumulator" or ", N 41]" in finding.message


@pytest.mark.long
@pytest.mark.parametrize("fault", [None, "one wrong element", "one lost term"])
def test_the_same_at_4096_cubed(harness, tmp_path, fault):
    """The plain loop would take minutes, so one element is computed by it and the others in vectors."""
    [case], change = cases_of("--matmul 4096x4096:4096x4096"), FAULTS.get(fault, ("", ""))
    fast = FAST + SOURCE.replace("__kernel void mine", "void one").replace(IDS, "const int m = 77, n = 41;")
    folder = write_pack(tmp_path / "pack", global_='["N / 16", "M / 8"]', local="[8, 1]")
    (folder / "mine.cl").write_text(fast.replace(*change))
    finding = case.run(harness.with_context(replace(read_context([folder], "mine"), data="usual")))
    assert (finding.outcome, finding.checked) == (("fail", "reference") if fault else ("pass", "projection"))
    assert not fault or "[M 77, N 41]" in finding.message
