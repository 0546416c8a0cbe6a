"""Faults from public bug reports pass on the usual data and fail on a hard set. Their sound twins pass."""

from pathlib import Path

import pytest

from suites.model.case import Outcome
from tests.support.kernel_tests import findings_of

TESTS = Path(__file__).with_name("reported") / "reported.py"

# Each kind's test in that file, the set that shows the fault, and where it was reported.
KINDS = [
    ("maximum_from_flt_min", "offset", "oneDNN#1677, onnxruntime#319"),
    ("online_softmax_after_a_mask", "masked", "FlagGems#330"),
    ("finite_stand_in_for_infinity", "negative", "flashinfer#4267, flashinfer#4450"),
    ("logarithm_of_a_softmax", "large", "oneflow#3137, pytorch2.0_ttnn#1341"),
    ("epsilon_outside_the_root", "tiny", "tilelang#1243, LeetCUDA#309"),
    ("softplus_that_overflows", "large", "openvino#4932, burn#5373"),
    ("sigmoid_of_two_infinities", "large", "ngraph#3118, dynet#1525"),
    ("elu_that_cancels", "tiny", "tensorflow#116943, jax#1207"),
    ("quantiser_with_no_range", "zeros", "openvino#28326"),
    ("pairs_of_bytes_that_saturate", "ends", "oneDNN#717, oneDNN#518"),
    ("subnormal_f16_halved", "subnormal", "tt-metal#48264, ClickHouse#104831"),
    ("nan_rounded_to_bf16", "nan", "dotnet/runtime#130583"),
]


@pytest.mark.parametrize(("kind", "hard_set"), [row[:2] for row in KINDS])
def test_only_a_hard_set_tells_the_fault_from_its_twin(harness, kind, hard_set):
    names = f"test_{kind}/faulty=0", f"test_{kind}/faulty=1"
    [on_usual] = findings_of(harness, TESTS, names[1], data="usual")
    assert on_usual.outcome is Outcome.PASS, on_usual.message
    sound, faulty = findings_of(harness, TESTS, *names, data="hard")
    assert sound.outcome is Outcome.PASS, sound.message
    assert hard_set in sound.hard_sets
    assert (faulty.outcome, faulty.failed_on) == (Outcome.FAIL, hard_set), faulty.message


def test_squares_in_f16_fail_on_the_usual_data_already(harness):
    """As in nntrainer#3935. Their rounding shows before they overflow."""
    names = (f"test_squares_in_f16/faulty={faulty}" for faulty in (0, 1))
    sound, faulty = findings_of(harness, TESTS, *names, data="hard")
    assert (sound.outcome, "large" in sound.hard_sets) == (Outcome.PASS, True)
    assert (faulty.outcome, faulty.failed_on) == (Outcome.FAIL, None)
