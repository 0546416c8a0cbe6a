"""The `operations` suite: it is whole, it passes, and its bounds leave no room for a coarser kernel."""

import numpy as np
import pytest

from kernels.errors import CheckerError, InputError, Invalid
from suites.builtin.operations.forms import FORMS
from suites.catalog import open_source, parse_case
from suites.model.case import Outcome, Sized
from suites.model.source import Reading
from suites.references.detection import _refined_peak

OWN = [entry.case for entry in open_source("operations", Reading())[0]]


@pytest.mark.parametrize("form", FORMS)
def test_every_case_passes(harness, form):
    findings = {case.id: case.run(harness) for case in OWN if case.form == form}
    assert findings
    assert {name: one.message for name, one in findings.items() if one.outcome is not Outcome.PASS} == {}


def test_an_id_gives_its_case_back_at_any_size():
    for case in OWN:
        assert isinstance(case, Sized)
        larger = case.resized({name: size + 1 for name, size in case.sizes().items()})
        assert (parse_case(case.id), parse_case(larger.id)) == (case, larger)


def test_the_batches_and_the_tuned_cases_are_valid_and_have_ids_that_give_them_back():
    cases = [entry.case for source in open_source("operations", Reading())[1:] for entry in source]
    assert len(cases) > 200
    for case in cases:
        assert parse_case(case.id).operations() == case.operations()


def test_a_small_case_runs_on_the_tuned_kernel_that_it_names(harness):
    finding = parse_case("operations/kernel=conv_tuned/benchdnn/current/conv/FWD_B/f32/ic3ih5oc4kh3").run(
        harness
    )
    assert (finding.outcome, finding.kernel) == (Outcome.PASS, "conv_tuned")


def test_the_smallest_cases_never_fail(harness):
    """Shrinking leads to them."""
    passed = 0
    for case in {(each.form, each.words[:1]): each for each in OWN}.values():
        try:
            finding = case.resized(dict.fromkeys(case.sizes(), 1)).run(harness)
        except (Invalid, CheckerError):
            continue
        assert (finding.outcome, finding.message) == (Outcome.PASS, ""), case.id
        passed += 1
    assert passed > 60


@pytest.mark.parametrize(
    ("tail", "says"),
    [
        ("sort/n3", "unknown operation 'sort'"),
        ("top_k/f32/rows2", "has the form of operations/top_k/f32/rows5width14k4"),
        ("softmax/f32/rows3", "softmax has no cases of that form; `clfarm ops softmax` shows"),
        ("copy/f32/n3", "copy needs the size 'rows'"),
        ("copy/rows3", "it must read operations/copy/TYPE/SIZES"),
        ("top_k", "has the form of"),
        ("top_k/f64/rows2width3k1", "'f64' is none of f32, f16"),
    ],
)
def test_a_bad_id_is_explained(tail, says):
    with pytest.raises(InputError, match=says):
        parse_case(f"operations/{tail}")


@pytest.mark.parametrize(
    ("tail", "right", "wrong"),
    [
        ("elementwise/copy/f32:u8/same/open/a3b5c7", "return round(x)", "return rint(x)"),
        (
            "normalize/softmax/f32/outer3length7inner2radius2",
            "EACH_PAIR(quotient(a, b))",
            "EACH_PAIR(quotient(a, b) * 1.00001f)",
        ),
        ("reduce/sum/s32/d/a3b5c2d7", "result += TERM(k)", "result += (float)TERM(k)"),
    ],
)
def test_a_slight_fault_fails(harness, tail, right, wrong):
    [finding] = harness.run_with_fault([parse_case(f"operations/{tail}")], right, wrong)
    assert finding.outcome is Outcome.FAIL


def test_nan_is_stored_as_zero_whatever_the_zero_point(harness):
    case = parse_case("operations/elementwise/divide/bool:u16/broadcast/open/a1b3c7")
    assert case.run(harness).outcome is Outcome.PASS


def test_a_peak_on_the_limit_of_flatness_is_refined():
    heat = np.array([[-32, 16, 16], [0, 32, 16], [32, 32, -32]]) / 64  # Its determinant is -1/256.
    assert _refined_peak(heat, 1 / 256)[1].tolist() != [1, 1]
    assert _refined_peak(heat, 1 / 255)[1].tolist() == [1, 1]
