"""Generated tests on a real device, against their goldens."""

from pathlib import Path

import pytest

from kernels.errors import Invalid, Unimplemented
from suites.catalog import open_source
from suites.model.case import Outcome
from suites.model.source import Reading

SPECS = Path(__file__).with_name("specs")


def cases_of(name):
    return [entry.case for source in open_source(str(name), Reading()) for entry in source]


@pytest.fixture
def case(tmp_path):
    def made(operation="EXP", golden="[math.exp(1), 1]", shape="{2}", more=""):
        lines = ['x = Input("x", "TENSOR_FLOAT32", "{2}")', f'y = Output("y", "TENSOR_FLOAT32", "{shape}")']
        lines += [f'Model().Operation("{operation}", x).To(y)', f"Example({{x: [1, 0], y: {golden}}}){more}"]
        (tmp_path / "a.mod.py").write_text("\n".join(lines))
        return cases_of(tmp_path / "a.mod.py")[-1]

    return made


@pytest.mark.parametrize("spec", sorted(SPECS.iterdir()), ids=lambda path: path.name)
def test_device_and_reference_meet_our_own_goldens(harness, spec):
    findings = {case.id: case.run(harness) for case in cases_of(spec)}
    assert {
        name: found.message for name, found in findings.items() if found.outcome is not Outcome.PASS
    } == {}
    assert not [note for found in findings.values() for note in found.notes if "misses" in note]


def test_a_failure_says_whether_the_reference_misses_too(harness, case):
    wrong_golden = case(golden="[2.7183, 1]").run(harness)
    assert (wrong_golden.outcome, wrong_golden.kernel) == (Outcome.FAIL, "eltwise_general")
    assert "y: 1 of 2 elements wrong, the worst at [0]" in wrong_golden.message
    assert "The reference misses the golden too" in wrong_golden.message
    [wrong_device] = harness.run_with_fault([case()], "case EXP: return exp(x);", "case EXP: return exp2(x);")
    assert (wrong_device.outcome, "The reference meets the golden" in wrong_device.message) == (
        Outcome.FAIL,
        True,
    )


def test_a_relaxed_model_gets_the_loose_tolerance_and_no_more(harness, case):
    outcomes = [case(golden=f"[{e}, 1]", more=".AddRelaxed()").run(harness).outcome for e in (2.73, 2.74)]
    assert outcomes == [Outcome.PASS, Outcome.FAIL]


def test_shapes_must_match_and_an_expected_rejection_must_come(harness, case):
    assert "the shape is [2], and the spec has [1, 2]" in case(shape="{1, 2}").run(harness).message
    assert "expects a rejection" in case(more=".ExpectFailure()").run(harness).message


def test_what_cannot_run_says_why(harness, case):
    with pytest.raises(Unimplemented, match="no operation FOURIER"):
        case("FOURIER").run(harness)
    with pytest.raises(Invalid, match="RESHAPE: input 1 is missing"):
        case("RESHAPE").run(harness)


@pytest.mark.parametrize(
    ("wrong", "says"), [("length - skipped - 1", "never written"), ("length - skipped + 1", "past the end")]
)
def test_memory_is_guarded_in_every_step(harness, case, wrong, says):
    [finding] = harness.run_with_fault([case()], "min(RUN, length - skipped)", f"min(RUN, {wrong})")
    assert (finding.outcome, says in finding.message) == (Outcome.FAIL, True)


def test_the_layers_suite_passes(harness):
    assert {case.run(harness).outcome for case in cases_of("layers")} == {Outcome.PASS}


@pytest.mark.parametrize(
    ("right", "wrong", "caught_by"),
    [
        ("return round(x)", "return rint(x)", "/ties/"),
        ("return round(x)", "return floor(x + 0.5f)", "qasymm8/ties/"),
        ("case LINEAR: return alpha * x + beta", "case LINEAR: return pown(sqrt(x) + beta, 2)", "/eps/"),
        ("convert_short_sat(value)", "(int)value", "qsymm16/saturation/"),
    ],
)
def test_a_wrong_encoder_or_formula_fails_the_layers_suite_though_the_known_vector_passes(
    harness, right, wrong, caught_by
):
    cases = cases_of("layers")
    outcomes = {
        case.id: found.outcome
        for case, found in zip(cases, harness.run_with_fault(cases, right, wrong), strict=True)
    }
    assert {
        outcome for name, outcome in outcomes.items() if caught_by in name and "f16/ties" not in name
    } == {Outcome.FAIL}
    assert {outcome for name, outcome in outcomes.items() if "/known/" in name} == {Outcome.PASS}
