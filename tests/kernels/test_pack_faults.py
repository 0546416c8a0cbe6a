"""Users' kernels, right and wrong, on a real device."""

import pytest

from kernels.errors import DriverError
from suites.catalog import parse_case
from suites.model.case import Outcome
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack

LOOP, TERM, STORE = (
    "for (int k = 0; k < K; k++)",
    "sum += src[m * K + k] * wei[k * N + n];",
    "dst[m * N + n] = sum;",
)
AS_HALF = f"{{ {TERM} ushort h; vstore_half(sum, 0, (half *)&h); sum = vload_half(0, (half *)&h); }}"
SHAPES = "--matmul 1x1:1x1 7x33:33x5 33x1000:1000x17 2x262145:262145x2"


def run(harness, folder, command=SHAPES, options=""):
    findings = [
        case.run(harness.with_context(read_context([folder], None, options))) for case in cases_of(command)
    ]
    assert {finding.kernel for finding in findings} == {"mine"}
    return findings


@pytest.mark.parametrize(
    "change",
    [
        ("", ""),
        (LOOP, "for (int k = K - 1; k >= 0; k--)"),
        (LOOP, "for (int lane = 0; lane < 7; lane++) for (int k = lane; k < K; k += 7)"),
        (
            LOOP,
            f"for (int sign = 0; sign < 2; sign++) {LOOP} if ((src[m * K + k] * wei[k * N + n] < 0) == sign)",
        ),
        (TERM, "sum = fma(src[m * K + k], wei[k * N + n], sum);"),
    ],
)
def test_a_right_kernel_passes_in_any_order_of_summation(harness, tmp_path, change):
    assert {(finding.outcome, finding.notes) for finding in run(harness, write_pack(tmp_path, change))} == {
        ("pass", ())
    }


@pytest.mark.parametrize(
    ("change", "says"),
    [
        (("k < K;", "k < K / 16 * 16;"), "elements wrong"),
        ((LOOP, f"{LOOP} if (k != K / 2)"), "elements wrong"),
        ((TERM, AS_HALF), "elements wrong"),
        ((STORE, ""), "never written"),
        ((STORE, f"{STORE} dst[M * N] = sum;"), "outside the buffer, past the end"),
        ((STORE, "dst[m * N + n] += sum;"), "got nan"),
        (("k < K;", "k <= K;"), "got nan"),
    ],
)
def test_a_wrong_kernel_fails_at_every_shape(harness, tmp_path, change, says):
    for finding in run(harness, write_pack(tmp_path, change)):
        assert (finding.outcome, says in finding.message) == (Outcome.FAIL, True), finding


@pytest.mark.parametrize(("rounding", "outcome"), [("rte", "pass"), ("rtz", "fail")])
def test_a_narrow_result_must_be_rounded_to_nearest(harness, tmp_path, rounding, outcome):
    change = (STORE, f"vstore_half_{rounding}(sum, m * N + n, (__global half *)dst);")
    pack = write_pack(tmp_path, change, types='{ src = ["f32"], wei = ["f32"], dst = ["f16"] }')
    assert run(harness, pack, "--matmul --dt=f32:f32:f16 7x33:33x5")[0].outcome == outcome


def test_a_store_into_padding_fails(harness, tmp_path):
    pack = write_pack(tmp_path, features='["strides"]')
    assert "the padding was written" in run(harness, pack, "--matmul --strides=::8x1 7x33:33x5")[0].message


def test_build_options_reach_the_compiler(harness, tmp_path):
    pack = write_pack(tmp_path, ("k < K;", "k < K - LESS;"))
    assert [run(harness, pack, "--matmul 7x33:33x5", f"-D LESS={n}")[0].outcome for n in (0, 1)] == [
        "pass",
        "fail",
    ]


@pytest.mark.parametrize(
    ("change", "keys", "message"),
    [
        ((STORE, "dst[m * N + n] = summ;"), {}, r"(?s)the build failed.*mine\.cl:8:.*summ"),
        (("", ""), {"entry": '"other"'}, "the source has no kernel other; it has mine"),
        (("", ""), {"args": '["src", "wei", "dst", "M"]'}, "mine takes 6 arguments, and gets 4"),
        (("", ""), {"args": '["M", "N", "K", "src", "wei", "dst"]'}, "parameter 1 of mine is"),
    ],
)
def test_a_kernel_that_cannot_start_says_why(harness, tmp_path, change, keys, message):
    with pytest.raises(DriverError, match=message):
        run(harness, write_pack(tmp_path, change, **keys))


@pytest.mark.parametrize(
    ("case", "right", "wrong"),
    [
        ("lstm_gemm/f16/b2i64h3", "b = get_global_id(2)", "b = 0"),
        (
            "lstm_gemm/f32/b1i65h3",
            "sums.s0 += load1(a, x) * load1(b, x)",
            "sums.s0 += load1(a, x) * load1(b, x) + 0 * load1(b, x + 1)",
        ),
        ("lstm_elt/f32/b4h3/clip=0.3", "logistic(GATE(o_block))", "logistic(clipped(GATE(o_block), clip))"),
        ("matmul/f32/b1m31n32k15", "src_k < K ?", "src_k < K - 1 ?"),
        ("matmul/bf16/b1m33n35k19", "(bits + 0x7FFF + (bits >> 16 & 1))", "bits"),
    ],
)
def test_the_selector_suite_finds_a_fault_in_any_eligible_kernel(harness, case, right, wrong):
    [finding] = harness.run_with_fault([parse_case(f"selector/{case}")], right, wrong)
    assert finding.outcome is Outcome.FAIL


def test_a_global_size_of_0_leaves_the_result_unwritten_and_fails(harness, tmp_path):
    [finding] = run(harness, write_pack(tmp_path / "pack", global_='["N", "M - M"]'), "--matmul 2x3:3x5")
    assert finding.outcome is Outcome.FAIL and "10 of 10 elements never written" in finding.message
