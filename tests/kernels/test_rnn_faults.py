"""The checks can fail: each planted fault is caught in every case that it touches, however tiny."""

import pytest

from suites.model.case import Outcome
from tests.support.harness import cases_of

SIZES = "l1t1mb1sic1 l1t1mb2sic2 l2t2mb3sic2 l2t3mb5sic19"
LSTM, GRU, RELU = "--alg=VANILLA_LSTM", "--alg=VANILLA_GRU", "--alg=VANILLA_RNN --activation=RELU"
INT8 = f"{LSTM} --cfg=f32u8f32u8 --scaling=per_oc"
BACKWARD = "--prop=BWD_DW"

STORE = "gates[GATE(row, 4, 3)] = output;"
ROUNDING = "rounding == ROUND_DOWN ? floor(scaled) : rint(scaled)"
FAULTS = {
    "gates swapped": (
        LSTM,
        "gates[GATE(row, 4, 0)] = input;",
        "gates[GATE(row, 4, 0)] = forget;",
        "gates:",
    ),
    "bias dropped": (RELU, " + bias[GATE(stack, biases, gate)])", ")", "h:"),
    "last column unwritten": (LSTM, STORE, f"if (j < hidden - 1) {STORE}", "never written"),
    "store past the end": (LSTM, STORE, f"{STORE} gates[GATE(row, 4, 3) + 1] = output;", "past the end"),
    "store before the start": (LSTM, STORE, f"{STORE} if (!state) gates[-1] = 0;", "before the start"),
    "input changed": (LSTM, STORE, f"{STORE} ((__global float *)bias)[0] = 7;", "the input was changed"),
    "rounds down": (f"{INT8} --attr=irmode=nearest", ROUNDING, "floor(scaled)", "wrong"),
    "rounds to nearest": (f"{INT8} --attr=irmode=down", ROUNDING, "rint(scaled)", "wrong"),
    "ties away from zero": (f"{INT8} --attr=irmode=nearest", ROUNDING, "round(scaled)", "h0:"),
    "one scale for all": (INT8, "GATE(0, count, gate) * scales_stride", "0", "gates:"),
    "ReLU lets all through": (RELU, "z <= 0.0f ? relu_slope * z : z", "z", "h:"),
    "update gate turned round": (
        GRU,
        "update * h_before + (1.0f - update)",
        "(1.0f - update) * h_before + update",
        "h:",
    ),
    "wrong slope": (f"{LSTM} {BACKWARD}", "return 1.0f - y * y;", "return 1.0f - y;", "diff_gates:"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_fails_every_case(harness, fault):
    options, right, wrong, says = FAULTS[fault]
    for finding in harness.run_with_fault(cases_of(f"--rnn {options} {SIZES}", "legacy"), right, wrong):
        assert finding.outcome is Outcome.FAIL
        assert says in finding.message


@pytest.mark.parametrize("prop", ["FWD_D", "BWD_DW"])
def test_a_long_wide_network_passes_with_room_to_spare(harness, prop):
    [case] = cases_of(f"--rnn {LSTM} --prop={prop} l4t50mb8sic128", "legacy")
    finding = case.run(harness)
    assert finding.outcome is Outcome.PASS
    assert 0 < finding.bound_used < 1


def test_one_term_dropped_in_the_last_step_of_a_long_wide_network_fails(harness):
    # The recurrent product (it accumulates) of layer 3 (b_at) at step 49 (c_at) loses one term of one row.
    last_step = "accumulate && b_at == 3 * 128 * 512 && c_at == 49 * 8 * 512"
    right = "sums[r] += (sum_type)"
    wrong = f"if (!({last_step} && k == 77 && row + r == 5)) {right}"
    [finding] = harness.run_with_fault(cases_of(f"--rnn {LSTM} l4t50mb8sic128", "legacy"), right, wrong)
    assert finding.outcome is Outcome.FAIL
    assert "layer 3, direction 0, time 49, batch 5" in finding.message
    assert finding.bound_used > 10
