"""Sound methods pass every hard set. One that is right only for mild numbers passes only the usual data."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from suites.model.case import Outcome
from suites.model.context import Context
from tests.support.harness import cases_of
from tests.support.kernel_tests import findings_of

TESTS = Path(__file__).with_name("methods") / "methods.py"
SOUND, UNSOUND = (0, 1, 2), 3
SOFTMAX = "operations/normalize/softmax/f32"
OF_ELEMENTS = {"large", "tiny", "zeros", "subnormal"}
OF_ROWS = {*OF_ELEMENTS, "offset", "negative", "constant"}


@pytest.mark.parametrize("method", SOUND)
@pytest.mark.parametrize(
    ("kernel", "problem", "sets"),
    [
        ("tanh", "--eltwise --alg=tanh 64x1024", {*OF_ELEMENTS, "nan", "infinite"}),
        ("gelu", "--eltwise --alg=gelu_tanh 64x1024", {*OF_ELEMENTS, "nan", "infinite"}),
        (
            "matmul_gelu",
            "--matmul --attr-post-ops=gelu_tanh 16x32:32x24",
            {"large", "tiny", "constant", "zeros"},
        ),
        ("variance", "--lnorm 64x768", OF_ROWS),
        ("variance", "--lnorm 64x3", OF_ROWS),
        ("softmax", "--softmax 24x1000", {*OF_ROWS, "masked", "nan"}),
        ("softmax", f"{SOFTMAX}/outer13length3inner5radius5", {*OF_ROWS, "masked", "nan"}),
    ],
)
def test_a_sound_pack_passes_every_set(run_pack, kernel, problem, sets, method):
    finding = run_pack(kernel, method, problem, "hard")
    assert finding.outcome is Outcome.PASS, finding.message
    assert set(finding.hard_sets) == sets


@pytest.mark.parametrize("method", SOUND)
@pytest.mark.parametrize(
    ("test", "sizes", "sets"),
    [
        ("tanh", (1, 5000), {*OF_ROWS, "nan", "infinite"}),
        ("variance", (2, 33, 768), OF_ROWS),
        ("softmax", (1, 2, 33, 1000), {*OF_ROWS, "masked", "nan", "infinite"}),
    ],
)
def test_a_sound_kernel_passes_every_set_of_its_python_test(harness, test, sizes, sets, method):
    for finding in findings_of(
        harness, TESTS, *(f"test_{test}/n={n}/method={method}" for n in sizes), data="hard"
    ):
        assert finding.outcome is Outcome.PASS, finding.message
        assert set(finding.hard_sets) == sets


@pytest.mark.parametrize("method", [0, 1])
def test_a_sum_may_end_or_start_with_its_bias(harness, run_pack, method):
    as_pack = run_pack("matmul_bias", method, "--matmul --bia-dt=f32 --bia_mask=2 16x36:36x8", "hard")
    for finding in (as_pack, *findings_of(harness, TESTS, f"test_matmul_bias/method={method}", data="hard")):
        assert finding.outcome is Outcome.PASS, finding.message
        assert "tiny" in finding.hard_sets


@pytest.mark.parametrize("method", [0, 1])
def test_a_sum_may_end_or_start_with_what_its_destination_held(run_pack, method):
    finding = run_pack("matmul_sum", method, "--matmul --attr-post-ops=sum 16x36:36x8", "hard")
    assert finding.outcome is Outcome.PASS, finding.message
    assert "tiny" in finding.hard_sets


def assert_only_that_set_fails(on_usual, on_hard, hard_set):
    assert (on_usual.outcome, on_usual.hard_sets) == (Outcome.PASS, ()), on_usual.message
    assert (on_hard.outcome, on_hard.failed_on) == (Outcome.FAIL, hard_set), on_hard.message


@pytest.mark.parametrize(
    ("kernel", "problem", "hard_set"),
    [
        ("tanh", "--eltwise --alg=tanh 64x1024", "large"),
        ("gelu", "--eltwise --alg=gelu_tanh 64x1024", "large"),
        ("matmul_gelu", "--matmul --attr-post-ops=gelu_tanh 16x32:32x24", "large"),
        ("variance", "--lnorm 64x768", "offset"),
        ("variance", "--lnorm --dir=FWD_I 64x768", "offset"),
        ("softmax", f"{SOFTMAX}/outer3length7inner2radius2", "large"),
        ("softmax", f"{SOFTMAX}/outer2length2inner1radius0", "large"),
        ("softmax", f"{SOFTMAX}/outer1length70inner1radius1", "large"),
        ("softmax", f"{SOFTMAX}/outer2length1inner1radius0", "large"),
        ("relu", "--eltwise --alg=relu 64x1024", "nan"),
    ],
)
def test_an_unsound_pack_fails(run_pack, kernel, problem, hard_set):
    assert_only_that_set_fails(
        *(run_pack(kernel, UNSOUND, problem, data) for data in ("usual", "hard")), hard_set
    )


@pytest.mark.parametrize(
    ("test", "hard_set"), [("tanh", "large"), ("variance", "offset"), ("softmax", "large")]
)
def test_an_unsound_kernel_fails_its_python_test(harness, test, hard_set):
    name = f"test_{test}/n=768/method={UNSOUND}"
    assert_only_that_set_fails(
        *(findings_of(harness, TESTS, name, data=d)[0] for d in ("usual", "hard")), hard_set
    )


def test_a_softmax_with_no_maximum_and_a_beta_fails_on_the_usual_data_already(run_pack):
    finding = run_pack("softmax", UNSOUND, f"{SOFTMAX}/outer13length3inner5radius5", "hard")
    assert (finding.outcome, finding.failed_on) == (Outcome.FAIL, None)


def test_a_tanh_that_overflows_fails_in_the_gates_of_a_built_in_rnn(harness):
    def on(case, data):
        return SimpleNamespace(run=lambda fresh: case.run(fresh.with_context(Context(data=data))))

    cells = [f"--alg=VANILLA_{cell} l1t2mb3sic16" for cell in ("LSTM", "GRU", "RNN --activation=TANH")]
    cases = cases_of(" ".join(["--rnn", *cells]), "legacy")
    runs = [on(case, data) for case in cases for data in ("usual", "every")]
    right = "#define CELL_STATE 4"
    wrong = f"{right}\n#undef tanh\n#define tanh(x) (expm1(2 * (x)) / (expm1(2 * (x)) + 2))"
    findings = harness.run_with_fault(runs, right, wrong)
    assert len(findings) == 6
    for on_usual, on_hard in zip(findings[::2], findings[1::2], strict=True):
        assert_only_that_set_fails(on_usual, on_hard, "large")
