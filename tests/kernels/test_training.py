"""The runtime and training suites pass on the device, and each planted fault fails."""

import os
from unittest import mock

import numpy as np
import pytest

from kernels.devices import MATRIX, DeviceFacts
from kernels.errors import InputError, Invalid
from kernels.runtime.buffers import Buffers
from suites.catalog import BUILT_IN, parse_case
from suites.model.case import Outcome
from suites.references.training import updates


def cases(suite):
    return [entry.case for source in BUILT_IN[suite]() for entry in source]


def test_the_runtime_suite_passes(harness):
    has_units = MATRIX in harness.device.facts.capabilities
    possible = [case for case in cases("runtime") if has_units or case.id != "runtime/speed/matrix"]
    assert [case.id for case in possible if case.run(harness).outcome is not Outcome.PASS] == []


def test_zeroing_is_tried_at_every_size_from_4096_to_4911():
    sizes = [case.sizes() for case in cases("runtime") if case.suite == "runtime/zero"]
    assert {each["first"] + row for each in sizes for row in range(each["rows"])} >= set(range(4096, 4912))


@pytest.mark.parametrize("case", cases("training"), ids=lambda case: case.id)
def test_every_method_learns(harness, case):
    is_quick = "forward" in case.id or "backprop/offline" in case.id
    if not (is_whole := is_quick or "CLFARM_TEST_LONG" in os.environ):
        case = case.resized(case.sizes() | {"epochs": 27})
    finding = case.run(harness)
    assert (finding.outcome, finding.message) == (Outcome.PASS, "")
    assert any("the limit is not checked" in note for note in finding.notes) != is_whole
    if "forward" not in case.id:
        assert (finding.curve.epochs[0], finding.curve.epochs[-1]) == (1, case.epochs)
        assert finding.curve.got[:2] == pytest.approx(finding.curve.expected[:2], rel=2e-3)
        assert finding.curve.got[-1] < (case.limit if is_whole else finding.curve.got[0])


SLOPE = "STEEPNESS / (divisor * divisor)"
# Only in the first update after a read-back, once the step before is no longer zero.
LATE = "(step_at == 0 && units == 5 && i == 20 && AT(old_step, i) != 0.0f ? NAN : 0.0f) + rate * mean"
FAULTS = {
    "momentum dropped": (
        ["training/backprop/online/h5e2", "training/backprop/offline/h5e2"],
        "momentum * AT(old_step, i) + ",
        "",
        ["epoch 1, in layer 1: step_1", "epoch 2, in layer 1: step_1"],
    ),
    "a wrong slope": (
        ["training/backprop/offline/h1e1", "training/rtrl/online/h2e1"],
        SLOPE,
        "STEEPNESS / divisor",
        ["epoch 1, in layer 2: deltas_2", "epoch 1, in layer 1: gradient_1"],
    ),
    "a time step skipped": (
        ["training/bptt/online/h2e1"],
        "for (int t = 0; t < steps; t++)",
        "for (int t = 1; t < steps; t++)",
        ["epoch 1, in layer 1: gradient_1"],
    ),
    "a NaN, late": (
        ["training/backprop/offline/h5e40"],
        "rate * mean",
        LATE,
        ["epoch 26, in layer 2: step_2"],
    ),
    "a zeroing misses its tail": (
        ["runtime/zero/n1r520", "runtime/zero/n4810r102"],
        "tail < count;",
        "tail < 0;",
        ["row 0, element 17", "values: 2 of"],
    ),
    "a zeroing runs on": (["runtime/zero/n4096r102"], "i + 4 <= count", "i < count", ["3 of"]),
    "the loss lands in slot 0": (
        ["runtime/mse/e1w1r1"],
        "slots[slot] =",
        "slots[0] = slots[slot] =",
        ["slot 0"],
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_and_says_where(harness, fault):
    ids, right, wrong, places = FAULTS[fault]
    for finding, place in zip(
        harness.run_with_fault(map(parse_case, ids), right, wrong), places, strict=True
    ):
        assert finding.outcome is Outcome.FAIL
        assert place in finding.message
        assert not finding.curve or np.isfinite(finding.curve.got).all()


def test_a_loss_that_stays_above_its_limit_fails(harness):
    with mock.patch.object(updates, "losses", lambda training, _: np.zeros(training.epochs)):
        finding = parse_case("training/backprop/offline/h4e3").run(harness)
    assert finding.outcome is Outcome.FAIL
    assert "above the limit of 0.001" in finding.message


@pytest.mark.parametrize("command", ["fill", "write"])
def test_a_driver_that_drops_a_command_fails(harness, command):
    with mock.patch.object(Buffers, command):
        finding = parse_case("runtime/fill/n10").run(harness)
    assert finding.outcome is Outcome.FAIL
    assert finding.message.startswith(f"after the {command}: 10 of 10 elements wrong")


def test_a_word_that_chooses_any_device_fails(harness):
    with mock.patch.object(DeviceFacts, "answers_to", return_value=True):
        outcomes = [
            parse_case(f"runtime/device/{word}").run(harness).outcome for word in ("cPu", "GPU", "name")
        ]
    assert Outcome.FAIL in outcomes[:2]
    assert outcomes[2] is Outcome.FAIL


@pytest.mark.parametrize("suite", ["runtime", "training"])
def test_an_id_parses_back_into_its_case(suite):
    assert [parse_case(case.id) for case in cases(suite)] == cases(suite)
    with pytest.raises(InputError, match="bad case id"):
        parse_case(f"{suite}/zero/x")


@pytest.mark.parametrize("case_id", ["runtime/fill/n0", "runtime/zero/n0r1", "training/bptt/online/h8e0"])
def test_a_size_of_zero_is_invalid(harness, case_id):
    with pytest.raises(Invalid):
        parse_case(case_id).run(harness)
