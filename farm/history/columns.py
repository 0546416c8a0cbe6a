"""Reads one aspect of many results at once. A million whole results take too long to decode."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from farm.history.database import as_text
from farm.history.store import History
from farm.model.records import Result, Run, Verdict
from suites.model.case import Finding, Outcome
from workers.protocol import Unit

_CHUNK = 200_000  # Results to a query, so that no text nears SQLite's limit.
_FINDINGS = 1000  # Results in a query that reads whole findings.

FindingRow = tuple[int, Unit, Finding]  # It starts with the number of the case.
_decode_finding = msgspec.json.Decoder(Finding).decode


class ResultState(NamedTuple):
    outcome: Outcome
    verdict: Verdict


_STATES = {f"{outcome}{verdict}": ResultState(outcome, verdict) for outcome in Outcome for verdict in Verdict}
_PLAIN_PASS = _STATES["passok"]


class AttemptSummary(msgspec.Struct, frozen=True, gc=False):
    """What a finding says of the code that ran."""

    outcome: Outcome
    kernel: str | None = None
    also_passed: tuple[str, ...] = ()
    build: str | None = None
    hard_sets: tuple[str, ...] = ()


_decode_executions = msgspec.json.Decoder(list[AttemptSummary]).decode


class Columns:
    def __init__(self, history: History, run: Run) -> None:
        self.run, self.history = run, history
        self._key, self.size = history.key(run.id), history.case_count(run)

    def _chunks(self, table: str, *columns: str) -> Iterator[Iterator[tuple[Any, ...]]]:
        """Yield rows in chunks. SQLite packs each column as JSON, which is far faster than rows."""
        arrays = ", ".join(f"json_group_array({column})" for column in columns)
        query = f"SELECT {arrays} FROM {table} WHERE run = ? AND number >= ? AND number < ?"
        step = 1 + _CHUNK // max(1, len(self.run.targets))
        for first in range(0, self.size, step):
            for row in self.history.rows(query, self._key, first, first + step):
                yield zip(*map(msgspec.json.decode, row), strict=True)

    def ids(self, stride: int = 1) -> dict[int, str]:
        """Return the id of every `stride`-th case by its number."""
        found: dict[int, str] = {}
        for chunk in self._chunks(f"(SELECT * FROM cases WHERE number % {stride:d} = 0)", "number", "id"):
            found.update(chunk)
        return found

    def has_cases_of(self, other: "Columns") -> bool:
        """Return whether both runs have the same cases under the same numbers."""
        query = """
            SELECT 1 FROM cases AS a CROSS JOIN cases AS b ON b.run = ?2 AND b.number = a.number
            WHERE a.run = ?1 AND a.id != b.id
        """
        return self.size == other.size and not self.history.value(query, self._key, other._key)

    def states(self) -> list[list[ResultState | None]]:
        """Return the state of each result, indexed by target and then by case."""
        usual, table = None, "results"
        if self.history.done(self.run) == self.size * len(self.run.targets):
            # None is missing, so only the few that are no plain pass need be read.
            usual, table = _PLAIN_PASS, "(SELECT * FROM results WHERE outcome != 'pass' OR verdict != 'ok')"
        found: list[list[ResultState | None]] = [[usual] * self.size for _ in self.run.targets]
        for chunk in self._chunks(table, "target", "number", "outcome || verdict"):
            for target, number, state in chunk:
                found[target][number] = _STATES[state]
        return found

    def units(self) -> list[list[Unit]]:
        """Return the units that made attempts for each target."""
        query = "SELECT DISTINCT target, unit FROM attempts WHERE run = ?"
        found: list[list[Unit]] = [[] for _ in self.run.targets]
        for target, unit in self.history.rows(query, self._key):
            found[target].append(self.history.unit(unit))
        return found

    def ids_of(self, numbers: Sequence[int]) -> list[str]:
        query = "SELECT cases.id FROM json_each(?) CROSS JOIN cases ON run = ? AND number = value"
        return [case for (case,) in self.history.rows(query, as_text(numbers), self._key)]

    def executions(self) -> Iterator[tuple[Unit, AttemptSummary, list[int]]]:
        """Group all attempts by unit and summary, and give the case numbers of each group."""
        query = """
            SELECT json_group_array(number), json_group_array(unit), group_concat(finding)
            FROM attempts WHERE run = ? AND number >= ? AND number < ?
        """
        found: defaultdict[tuple[int, AttemptSummary], list[int]] = defaultdict(list)
        step = 1 + _FINDINGS // max(1, len(self.run.targets))
        with self.history.guard():
            for first in range(0, self.size, step):
                *arrays, texts = self.history.db.execute(query, [self._key, first, first + step]).fetchone()
                numbers, units = map(msgspec.json.decode, arrays)
                keys = zip(units, _decode_executions(f"[{texts or ''}]"), strict=True)
                for key, number in zip(keys, numbers, strict=True):
                    found[key].append(number)
        return ((self.history.unit(unit), summary, numbers) for (unit, summary), numbers in found.items())

    def costs(self) -> Iterator[tuple[str, float, list[str]]]:
        """Yield each case that was tried, with the seconds of its longest attempt and its kernels."""
        query = """
            SELECT id, max(seconds), group_concat(DISTINCT json_extract(finding, '$.kernel'))
            FROM attempts JOIN cases USING (run, number) WHERE run = ? GROUP BY number
        """
        for case, seconds, kernels in self.history.rows(query, self._key):
            yield case, seconds, re.split("[,+]", kernels) if kernels else []

    def findings(self, target: int, numbers: Sequence[int]) -> Iterator[FindingRow]:
        """Yield the decisive finding of each of these cases that has a result, in the given order."""
        query = """
            SELECT r.number, unit, finding FROM json_each(?3) AS wanted
            CROSS JOIN results AS r ON r.run = ?1 AND r.number = wanted.value AND r.target = ?2
            CROSS JOIN attempts AS a
                ON a.run = ?1 AND a.number = r.number AND a.target = ?2 AND attempt = decisive
        """
        with self.history.guard():
            rows = self.history.db.execute(query, [self._key, target, as_text(numbers)])
            for number, unit, finding in rows:
                yield number, self.history.unit(unit), _decode_finding(finding)


def results_of_case(history: History, runs: Sequence[Run], case_id: str) -> Iterator[tuple[Run, Result]]:
    """Yield a case's results in these runs. Ids have no index, so its last known number is tried first."""
    query, number = "SELECT number FROM cases WHERE run = ? AND id = ?", 0
    for run in runs:
        wanted = (history.key(run.id), case_id)
        found = history.value(f"{query} AND number = ?", *wanted, number)
        if found is not None or (found := history.value(query, *wanted)) is not None:
            number = found
            yield from ((run, result) for result in history.results_of(run, number))
