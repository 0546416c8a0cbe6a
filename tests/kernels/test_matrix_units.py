"""The kernels for matrix units, and their bound. A device without any runs the emulation."""

import pytest
from msgspec.structs import replace

from kernels.builtin.matrix.probe import probe_matrix_units
from kernels.errors import Unimplemented
from kernels.selection.library import built_in
from kernels.selection.selector import select
from suites.catalog import parse_case
from suites.execution.problem import Problem
from tests.support.harness import cases_of
from tests.support.kernel_tests import findings_of, write_test
from tests.support.packs import read_context, write_pack
from tests.support.records import facts

WITHOUT = facts(platform="NVIDIA CUDA", compute_units=132, local_memory=49152, max_group_size=1024)
WITH = replace(WITHOUT, capabilities=frozenset({"matrix"}))
MULTIPLY = "sums[i][j] = multiply(sums[i][j], a_fragments[(step) % 2][i],"
IN_HALF = (
    "({ ushort8 h; vstore_half8(as_float8(sums[i][j]), 0, (half *)&h);"
    " as_uint8(vload_half8(0, (half *)&h)); })"
)
TRUNCATING = "sum = convert_float_rtz(sum + (double)src[m * K + k] * wei[k * N + n]);"
EXACT = "sum += src[m * K + k] * wei[k * N + n];"


def has_units(harness):
    return "matrix" in harness.device.facts.capabilities


def problems(harness, command, kernel="matmul_matrix", emulated=False):
    variant = f"{kernel}:EMULATED={int(emulated or not has_units(harness))}"
    return [Problem(case.operation(), case.id, variant) for case in cases_of(command, "current")]


def claiming_units(harness):
    """On a device of an unknown vendor, the emulation then stands for them."""
    harness = harness.fresh()
    own = harness.device.facts
    harness.device.facts = replace(own, capabilities=own.capabilities | {"matrix"})
    return harness


@pytest.mark.parametrize(
    ("command", "pick", "otherwise"),
    [
        ("--matmul --dt=bf16 512x512:512x512", "matmul_matrix", "matmul_blocked"),
        ("--matmul --attr-fpmath=tf32 512x512:512x512", "matmul_matrix", "matmul_blocked"),
        ("--matmul 512x512:512x512", "matmul_blocked", "matmul_blocked"),
        ("--matmul --dt=f16:bf16:f32 512x512:512x512", "matmul_blocked", "matmul_blocked"),
        ("--matmul --dt=f16 1x4096:4096x4096", "matmul_rows", "matmul_rows"),
        ("--matmul --dt=u8:s8:f32 512x512:512x512", "fused_matmul_matrix", "fused_matmul_general"),
        (
            "--matmul --dt=u8:s8:f32 --attr-zero-points=src:common:3 512x512:512x512",
            "fused_matmul_general",
            "fused_matmul_general",
        ),
        ("--conv --dt=f16 mb8ic64ih28oc64kh3ph1", "conv_matrix", "conv_tuned"),
        ("--ip --attr-fpmath=any --attr-post-ops=relu mb64ic1024oc1024", "ip_matrix", "ip_tuned"),
        ("--sdpa --dt=f16 2x2x8x256x64:2x2x8x64x256:2x2x8x256x64", "sdpa_matrix", "sdpa_general"),
    ],
)
def test_the_units_get_what_they_can_hold_and_other_devices_keep_their_kernels(command, pick, otherwise):
    [case] = cases_of(command, "current")
    assert [select(case.operation(), d, built_in())[0].kernel.name for d in (WITH, WITHOUT)] == [
        pick,
        otherwise,
    ]


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("> -STAGES * DEPTH)", "> (1 - STAGES) * DEPTH)"),
        (MULTIPLY, MULTIPLY.replace("[i],", "[i ^ 1],")),
        (MULTIPLY, MULTIPLY.replace("multiply(sums[i][j]", f"multiply({IN_HALF}")),
    ],
    ids=["a dropped tile of K", "swapped fragments", "a half-precision accumulator"],
)
def test_a_fault_of_the_tiling_fails(harness, right, wrong):
    shapes = "64x256:256x64" + " 4096x4096:4096x4096" * has_units(harness)
    cases = problems(harness, f"--matmul --dt=f16 {shapes}")
    assert {case.run(harness).outcome for case in cases} == {"pass"}
    assert {finding.outcome for finding in harness.run_with_fault(cases, right, wrong)} == {"fail"}


def test_one_lost_term_fails_however_wide_the_bound(harness):
    cases = problems(harness, "--matmul --dt=bf16 --stag=ba 9x515:515x9 9x4093:4093x9 9x20001:20001x9")
    findings = [case.run(harness) for case in cases]
    assert {(finding.outcome, finding.notes) for finding in findings} == {("pass", ())}
    lost = harness.run_with_fault(cases, "k < count ? x.first", "k < count && k + 1 != count ? x.first")
    assert {finding.outcome for finding in lost} == {"fail"}


def test_the_emulation_gives_the_bits_of_the_units(harness):
    if "h100" not in harness.device.facts.model and "h200" not in harness.device.facts.model:
        pytest.skip("the device is not one of those that the emulation follows")
    command = "--matmul --dt=f16:f16:f32,bf16:bf16:f32,f32 --attr-fpmath=tf32 64x200:200x64"
    real, emulated = ([p.run(harness).digest for p in problems(harness, command, emulated=e)] for e in (0, 1))
    assert real == emulated


def test_units_that_fail_their_probe_are_not_used_and_the_runtime_suite_is_red(harness):
    class Probed:
        def run(self, harness):
            probe_matrix_units((harness := claiming_units(harness)).device)
            return has_units(harness), parse_case("runtime/speed/matrix").run(harness)

    is_kept, finding = Probed().run(harness)
    assert (is_kept, finding.outcome, finding.on_matrix_units) == (True, "pass", True)
    [(is_kept, finding)] = harness.run_with_fault([Probed()], "sums[i][j] = 0;", "sums[i][j] = 0x3F800000;")
    assert (is_kept, finding.outcome) == (False, "fail")
    assert finding.message == "its matrix units got 32,768 of 32,768 known answers wrong"


def outcomes_with_pack(harness, folder, command, change, **keys):
    context = read_context([write_pack(folder, change, **keys)], "mine")
    return [case.run(harness.with_context(context)).outcome for case in cases_of(command, "current")]


def test_only_a_pack_that_declares_it_may_truncate_its_sums(harness, tmp_path):
    command, positive = "--matmul 4x4096:4096x8", "{ src = [0.5, 1], wei = [0.5, 1] }"
    for sums, outcome in ((None, "fail"), ('"matrix"', "pass")):
        keys = {"sums": sums, "within": positive}
        assert outcomes_with_pack(harness, tmp_path, command, (EXACT, TRUNCATING), **keys) == [outcome]


def test_factors_may_be_cut_to_tf32_only_where_both_the_kernel_and_the_case_say_so(harness, tmp_path):
    cut = EXACT.replace("src[m * K + k]", "as_float(as_uint(src[m * K + k]) & ~0x1FFF)")
    cut = cut.replace("wei[k * N + n]", "as_float(as_uint(wei[k * N + n]) & ~0x1FFF)")
    command = "--matmul --attr-fpmath=strict,tf32 40x3:3x40 40x300:300x40"
    for sums, outcomes in ((None, ["fail"] * 4), ('"matrix"', ["fail", "pass"] * 2)):
        assert outcomes_with_pack(harness, tmp_path, command, (EXACT, cut), sums=sums) == outcomes
    coarser = cut.replace("1FFF", "FFFF")
    assert set(outcomes_with_pack(harness, tmp_path, command, (EXACT, coarser), sums='"matrix"')) == {"fail"}
    with pytest.raises(Unimplemented, match="where tf32 is allowed"):
        problems(harness, "--matmul 40x3:3x40")[0].run(harness)


def test_a_python_test_declares_it_too(harness, tmp_path):
    source = """
        __kernel void mma(__global const float *x, __global float *y, int n)
        {
            float sum = 0.0f;
            for (int k = 0; k < n; k++)
                sum = convert_float_rtz((double)sum + x[get_global_id(0) * 4096 + k]);
            y[get_global_id(0)] = sum;
        }
    """
    python = """
        def test_sum(t, sums=["f32", "matrix"], terms=[4096, 4095]):
            x, y = t.input(40, 4096, within=(0.5, 1)), t.output(40)
            t.kernel("k.cl:mma")(40, None, x, y, terms)
            t.expect(y, x.sum(1), sums=sums)
    """
    names = (
        f"test_sum/sums={sums}/terms={n}" for sums, n in (("f32", 4096), ("matrix", 4096), ("matrix", 4095))
    )
    plain, declared, short = findings_of(harness, write_test(tmp_path, source, python), *names)
    assert (plain.outcome, declared.outcome, short.outcome) == ("fail", "pass", "fail")
    assert 'within the bound of sums="matrix"' in plain.message
