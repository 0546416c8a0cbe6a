"""What a unit's skip lists make of a trial."""

from collections.abc import Callable

from msgspec.structs import replace

from suites.case import Finding, Outcome
from suites.context import Context
from suites.skips import Skipper, lists_for
from workers.protocol import Report, Trial, Unit


def skipper_for(unit: Unit, context: Context) -> Skipper:
    return Skipper(lists_for(context.skips, unit.platform, unit.backends))


def unless_skipped(trial: Trial, skipper: Skipper, check: bool, run: Callable[[], Report]) -> Report:
    """With `check`, a listed case runs too, and stays `skipped` unless it passes."""
    if not (place := skipper.place_of(trial.case)):
        return run()
    if not check:
        return Report(trial.number, Finding(Outcome.SKIPPED, f"by {place}", listed_at=place), 0.0)
    report = run()
    finding = replace(report.finding, listed_at=place)
    if finding.outcome is not Outcome.PASS:
        finding = replace(
            finding,
            outcome=Outcome.SKIPPED,
            message=f"by {place}; still {finding.outcome}: {finding.message}",
        )
    return replace(report, finding=finding)
