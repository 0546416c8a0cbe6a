"""Reads one aspect of many results at once. A million whole results take too long to decode."""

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
_FINDINGS = 1000  # Likewise, where whole findings are read.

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


_decode_executions = msgspec.json.Decoder(list[AttemptSummary]).decode


class Columns:
    """Of one run."""

    def __init__(self, history: History, run: Run) -> None:
        self.run, self._history = run, history
        with history.guard():
            self._key = history.key(run.id)
            rows = history.db.execute("SELECT key, record FROM units")
            self._units = {key: msgspec.json.decode(record, type=Unit) for key, record in rows}
            query = "SELECT coalesce(max(number) + 1, 0) FROM cases WHERE run = ?"
            self.size: int = history.db.execute(query, [self._key]).fetchone()[0]

    def _chunks(self, table: str, *columns: str) -> Iterator[Iterator[tuple[Any, ...]]]:
        """A row costs far more on its way to Python than inside a JSON array."""
        arrays = ", ".join(f"json_group_array({column})" for column in columns)
        query = f"SELECT {arrays} FROM {table} WHERE run = ? AND number >= ? AND number < ?"
        step = 1 + _CHUNK // max(1, len(self.run.targets))
        with self._history.guard():
            for first in range(0, self.size, step):
                row = self._history.db.execute(query, [self._key, first, first + step]).fetchone()
                yield zip(*map(msgspec.json.decode, row), strict=True)

    def ids(self, stride: int = 1) -> dict[int, str]:
        """By number, of one case in `stride`."""
        found: dict[int, str] = {}
        for chunk in self._chunks(f"(SELECT * FROM cases WHERE number % {stride:d} = 0)", "number", "id"):
            found.update(chunk)
        return found

    def has_cases_of(self, other: "Columns") -> bool:
        """Just those, and under the same numbers."""
        query = """
            SELECT 1 FROM cases AS a CROSS JOIN cases AS b ON b.run = ?2 AND b.number = a.number
            WHERE a.run = ?1 AND a.id != b.id
        """
        keys = [self._key, other._key]
        with self._history.guard():
            return self.size == other.size and not self._history.db.execute(query, keys).fetchone()

    def states(self) -> list[list[ResultState | None]]:
        """By target and case."""
        usual, table = None, "results"
        if self._history.done(self.run) == self.size * len(self.run.targets):
            # None is missing, so only the few that are no plain pass need be read.
            usual, table = _PLAIN_PASS, "(SELECT * FROM results WHERE outcome != 'pass' OR verdict != 'ok')"
        found: list[list[ResultState | None]] = [[usual] * self.size for _ in self.run.targets]
        for chunk in self._chunks(table, "target", "number", "outcome || verdict"):
            for target, number, state in chunk:
                found[target][number] = _STATES[state]
        return found

    def units(self) -> list[list[Unit]]:
        """Those that worked, by target."""
        query = "SELECT DISTINCT target, unit FROM attempts WHERE run = ?"
        found: list[list[Unit]] = [[] for _ in self.run.targets]
        with self._history.guard():
            for target, unit in self._history.db.execute(query, [self._key]):
                found[target].append(self._units[unit])
        return found

    def ids_of(self, numbers: Sequence[int]) -> list[str]:
        query = "SELECT cases.id FROM json_each(?) CROSS JOIN cases ON run = ? AND number = value"
        with self._history.guard():
            return [case for (case,) in self._history.db.execute(query, [as_text(numbers), self._key])]

    def executions(self) -> Iterator[tuple[Unit, AttemptSummary, list[int]]]:
        """Of all attempts, each with the numbers of the cases that went so."""
        query = """
            SELECT json_group_array(number), json_group_array(unit), group_concat(finding)
            FROM attempts WHERE run = ? AND number >= ? AND number < ?
        """
        found: defaultdict[tuple[int, AttemptSummary], list[int]] = defaultdict(list)
        step = 1 + _FINDINGS // max(1, len(self.run.targets))
        with self._history.guard():
            for first in range(0, self.size, step):
                *arrays, texts = self._history.db.execute(query, [self._key, first, first + step]).fetchone()
                numbers, units = map(msgspec.json.decode, arrays)
                keys = zip(units, _decode_executions(f"[{texts or ''}]"), strict=True)
                for key, number in zip(keys, numbers, strict=True):
                    found[key].append(number)
        return ((self._units[unit], execution, numbers) for (unit, execution), numbers in found.items())

    def findings(self, target: int, numbers: Sequence[int]) -> Iterator[tuple[int, Unit, Finding]]:
        """The decisive ones, of those of `numbers` that have a result, and in their order."""
        query = """
            SELECT r.number, unit, finding FROM json_each(?3) AS wanted
            CROSS JOIN results AS r ON r.run = ?1 AND r.number = wanted.value AND r.target = ?2
            CROSS JOIN attempts AS a
                ON a.run = ?1 AND a.number = r.number AND a.target = ?2 AND attempt = decisive
        """
        with self._history.guard():
            rows = self._history.db.execute(query, [self._key, target, as_text(numbers)])
            for number, unit, finding in rows:
                yield number, self._units[unit], _decode_finding(finding)


def results_of_case(history: History, runs: Sequence[Run], case_id: str) -> Iterator[tuple[Run, Result]]:
    """Ids have no index, but a case mostly has the number that it had in the run before."""
    query, number = "SELECT number FROM cases WHERE run = ? AND id = ?", 0
    for run in runs:
        with history.guard():
            wanted = [history.key(run.id), case_id]
            row = history.db.execute(f"{query} AND number = ?", [*wanted, number]).fetchone()
            row = row or history.db.execute(query, wanted).fetchone()
        if row:
            number = row[0]
            yield from ((run, result) for result in history.results_of(run, number))
