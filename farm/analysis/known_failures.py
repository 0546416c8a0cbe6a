"""Lists what baselines and flake lists excuse, with what calls for a second look."""

import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from typing import NamedTuple

from farm.history import History
from farm.history.flakes import Flake
from farm.model.records import Run
from suites.model.expectations import EVERY_MODEL, Expectations, KnownFailure, Line

STABLE_RUNS = 20  # A listed flake that has not shown in so many runs may have been mended.
FLAKE = "Flake"


class Entry(NamedTuple):
    scope: str
    status: str  # That of a baseline, or `FLAKE`.
    line: Line
    quiet_runs: int | None = None  # Of a flake: how many runs have gone by since it last showed.

    @property
    def age_days(self) -> int | None:
        since = self.line.known.since
        return (date.today() - date.fromisoformat(since)).days if since else None

    @property
    def is_stable(self) -> bool:
        return (self.quiet_runs or 0) >= STABLE_RUNS


def runs_that_expect(recent: Sequence[Run]) -> list[Run]:
    """The latest sweep of each schedule that has expectations, or else the latest run that has."""
    runs = [run for run in recent if _expects(run)]
    return list({run.schedule: run for run in reversed(runs) if run.schedule}.values()) or runs[:1]


def _expects(run: Run) -> bool:
    return any(part.request.expect for part in run.parts)


def expectations_of(runs: Iterable[Run], history: History) -> list[Expectations]:
    parts = {part.context: part for run in runs for part in run.parts if part.request.expect}
    return [each for part in parts.values() for each in history.context_of(part).expectations]


def entries_of(
    expectations: Iterable[Expectations], recent: Sequence[Run], flakes: Sequence[Flake]
) -> list[Entry]:
    """The oldest first. Those without a date are older than any that has one."""
    finished = [run for run in recent if run.finished and _expects(run) and not run.left_out]
    found = {
        (each.scope, each.status, each.line.text): each
        for some in expectations
        for each in _entries(some, finished, flakes)
    }
    return sorted(found.values(), key=lambda entry: entry.line.known.since)


def _entries(own: Expectations, finished: Sequence[Run], flakes: Sequence[Flake]) -> Iterator[Entry]:
    yield from (Entry(own.scope, line.status, line) for line in own.fails if line.status != "Pass")
    model = own.scope.partition("@")[0]
    runs = [run for run in finished if model in (EVERY_MODEL, *(target.model for target in run.targets))]
    days = [(run.started, date.fromtimestamp(run.started).isoformat()) for run in runs]
    seen = [flake for flake in flakes if model in (EVERY_MODEL, flake.model)]
    for line in own.flakes:
        matches = re.compile(line.text).search
        last = max((flake.last_started for flake in seen if matches(flake.case)), default=0.0)
        quiet = sum(started > last and day >= line.known.since for started, day in days)
        yield Entry(own.scope, FLAKE, line, quiet)


def alike(entries: Iterable[Entry]) -> list[list[Entry]]:
    """Put together the entries that differ only in their case."""
    groups: dict[tuple[str, str, KnownFailure, bool], list[Entry]] = {}
    for entry in entries:
        groups.setdefault((entry.scope, entry.status, entry.line.known, entry.is_stable), []).append(entry)
    return list(groups.values())
