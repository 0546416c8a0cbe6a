"""Which unit, if any, is blamed for bits that differ."""

import pytest

from farm.analysis.steadiness import of_results
from farm.model.records import Attempt, PlannedCase
from farm.model.verdicts import judge
from suites.model.case import Finding, Outcome
from tests.support import records


def steadiness(*cases, has_atomics=False):
    """A case has a word for each unit, with a letter for each digest. Capitals are of another model."""

    def results():
        for number, case in enumerate(cases):
            for target, word in enumerate(case.split()):
                unit = records.unit("abcde"[target], name="Other" if word.isupper() else "Card")
                findings = (Finding(Outcome.PASS, "", "k", digest=d, has_atomics=has_atomics) for d in word)
                attempts = [Attempt(unit, finding) for finding in findings]
                yield judge(PlannedCase(number, f"case{number}", "s"), target, attempts, False)

    return of_results(results())


@pytest.mark.parametrize(
    ("cases", "blamed"),
    [
        (["x x x", "x x y", "x x x"], "c"),
        (["xx xy"], "b"),
        (["xxy"], "a"),
        (["xxy XX"], "a"),
        (["x x x y z"], "de"),
        (["x x x"], ""),
        (["x Y"], ""),  # Models may round differently.
        (["x y"], ""),  # Either may be right.
        (["xx yy"], ""),
        (["x x y", "y x x"], ""),  # The kernel varies on most of the twins.
        (["xxy XXY"], ""),
    ],
)
def test_a_unit_is_blamed_only_for_a_kernel_that_is_steady_on_the_others(cases, blamed):
    assert "".join(suspect.unit.worker for suspect in steadiness(*cases).suspects()) == blamed


def test_with_atomics_it_takes_many_mismatches_on_one_twin_alone():
    few, many = (steadiness(*["x x y"] * count, has_atomics=True) for count in (7, 8))
    assert few.remarks() == ["the bits of k vary within the bound, and no one unit stands out"]
    assert many.remarks() == [
        "c:vendor-cl-card:0 differs from its twins in 8 of 8 passing results of k, such as case0; "
        "suspect its hardware or its settings"
    ]
    assert not steadiness(*["xxy XX"] * 20, has_atomics=True).suspects()
