"""Applies a unit's skip lists to trials."""

from msgspec.structs import replace

from suites.model.case import Finding, Outcome
from suites.model.context import Context
from suites.model.expectations import Expected
from suites.model.skips import Skipper, lists_for
from workers.protocol import Report, Trial, Unit


class UnitSkips:
    def __init__(self, unit: Unit, context: Context) -> None:
        self._skipper = Skipper(lists_for(context.skips, unit.platform, unit.backends))
        self.expected = Expected(context.expectations, unit.facts)

    def place_of(self, case_id: str) -> str | None:
        """Return the file and line that skip the case, if any do."""
        return self._skipper.place_of(case_id) or self.expected.skipped_at(case_id)


def skipped(trial: Trial, place: str) -> Report:
    return Report(trial.number, Finding(Outcome.SKIPPED, f"by {place}", listed_at=place), 0.0)


def with_skip(report: Report, place: str | None) -> Report:
    """Under `--check-skips` a listed case runs too. It stays `skipped` unless it passes."""
    if not place:
        return report
    finding = replace(report.finding, listed_at=place)
    if finding.outcome is not Outcome.PASS:
        message = f"by {place}; still {finding.outcome}: {finding.message}"
        finding = replace(finding, outcome=Outcome.SKIPPED, message=message)
    return replace(report, finding=finding)
