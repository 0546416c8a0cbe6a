"""What a unit's skip lists make of a trial."""

from collections.abc import Callable

from msgspec.structs import replace

from suites.model.case import Finding, Outcome
from suites.model.context import Context
from suites.model.expectations import Expected
from suites.model.skips import Skipper, lists_for
from workers.protocol import Report, Trial, Unit

PlaceOf = Callable[[str], str | None]  # From a case's id to the file and line that skip it.


def skipper_for(unit: Unit, context: Context) -> PlaceOf:
    skipper = Skipper(lists_for(context.skips, unit.platform, unit.backends))
    expected = Expected(context.expectations, unit.facts)
    return lambda case_id: skipper.place_of(case_id) or expected.skipped_at(case_id)


def skipped(trial: Trial, place: str) -> Report:
    return Report(trial.number, Finding(Outcome.SKIPPED, f"by {place}", listed_at=place), 0.0)


def unless_skipped(trial: Trial, place_of: PlaceOf, check: bool, run: Callable[[], Report]) -> Report:
    """With `check`, a listed case runs too, and stays `skipped` unless it passes."""
    if not (place := place_of(trial.case)):
        return run()
    if not check:
        return skipped(trial, place)
    report = run()
    finding = replace(report.finding, listed_at=place)
    if finding.outcome is not Outcome.PASS:
        finding = replace(
            finding,
            outcome=Outcome.SKIPPED,
            message=f"by {place}; still {finding.outcome}: {finding.message}",
        )
    return replace(report, finding=finding)
