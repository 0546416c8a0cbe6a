"""Reads and writes the history file."""

import hashlib
import itertools
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import msgspec

from farm.history import schema
from farm.records import Attempt, PlannedCase, Result, Run, Verdict
from kernels.errors import FarmError, InputError
from suites.case import Finding, Outcome
from suites.context import Context, digest
from workers.protocol import Evidence, Unit

_BUSY_SECONDS = 30
_CHUNK = 10_000  # Cases to a transaction, so that planning a large run locks nobody out.

_ADVICE = {
    "SQLITE_BUSY": "another program holds its lock; close that and try again",
    "SQLITE_FULL": "free some space on its disk; what it holds is safe",
    "SQLITE_CORRUPT": "move it aside to start a new one; `sqlite3 FILE .recover` may save its runs",
    "SQLITE_NOTADB": "move it aside to start a new one",
}
_ELSEWHERE = "CLFARM_HOME moves it"

_decode_finding = msgspec.json.Decoder(Finding).decode


def _text(record: object) -> str:
    return msgspec.json.encode(record, order="deterministic").decode()


class History:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._unit_keys: dict[Unit, int] = {}
        with self._guard():
            path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS)
            schema.upgrade(self._db, path)
            # So that readers never block a run. Where two switch at once, one is refused at no cost.
            with suppress(sqlite3.OperationalError):
                self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = NORMAL")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            raise FarmError(f"the history {self._path}: {error}; {_ADVICE.get(name, _ELSEWHERE)}") from None
        except msgspec.DecodeError as error:
            raise FarmError(f"the history {self._path} holds a record that cannot be read: {error}") from None
        except OSError as error:
            raise FarmError(f"the history {self._path}: {error.strerror}; {_ELSEWHERE}") from None

    def _key(self, run: Run) -> int:
        key: int = self._db.execute("SELECT key FROM runs WHERE id = ?", [run.id]).fetchone()[0]
        return key

    def _unit_key(self, unit: Unit) -> int:
        if unit not in self._unit_keys:
            record = [_text(unit)]
            with self._db:
                self._db.execute("INSERT OR IGNORE INTO units (record) VALUES (?)", record)
            self._unit_keys[unit] = self._db.execute(
                "SELECT key FROM units WHERE record = ?", record
            ).fetchone()[0]
        return self._unit_keys[unit]

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """All reads inside see the same state, though a run goes on."""
        with self._guard():
            self._db.execute("BEGIN")
        try:
            yield
        finally:
            self._db.rollback()

    def begin(self, run: Run, context: Context, cases: Iterable[PlannedCase]) -> Run:
        """Store a new run. Returns it with its cases counted."""
        suites: Counter[str] = Counter()
        encoded = context.encoded()
        run = msgspec.structs.replace(run, context=digest(encoded))
        with self._guard():
            with self._db:
                self._db.execute(
                    "INSERT OR IGNORE INTO contexts VALUES (?, ?)", [run.context, encoded.decode()]
                )
                self._db.execute("INSERT INTO runs (id, record) VALUES (?, ?)", [run.id, _text(run)])
            key, remaining = self._key(run), iter(cases)
            while chunk := list(itertools.islice(remaining, _CHUNK)):
                suites.update(case.suite for case in chunk)
                hashes = [case.data and hashlib.sha256(case.data).digest() for case in chunk]
                pairs = list(zip(chunk, hashes, strict=True))
                rows = [(key, c.number, c.id, c.suite, c.allow_unimplemented, name) for c, name in pairs]
                with self._db:
                    self._db.executemany("INSERT INTO cases VALUES (?, ?, ?, ?, ?, ?)", rows)
                    payloads = [(name, case.data) for case, name in pairs if name]
                    self._db.executemany("INSERT OR IGNORE INTO payloads VALUES (?, ?)", payloads)
        return self.update(msgspec.structs.replace(run, suites=dict(sorted(suites.items()))))

    def update(self, run: Run) -> Run:
        with self._guard(), self._db:
            self._db.execute("UPDATE runs SET record = ? WHERE id = ?", [_text(run), run.id])
        return run

    def context(self, run: Run) -> bytes:
        """Encoded as it was when the run began, so that it has the same hash."""
        with self._guard():
            record: str = self._db.execute(
                "SELECT record FROM contexts WHERE hash = ?", [run.context]
            ).fetchone()[0]
        return record.encode()

    def cases(self, run: Run, first: int, count: int) -> list[PlannedCase]:
        query = """
            SELECT number, id, suite, allow_unimplemented, data
            FROM cases LEFT JOIN payloads ON payload = hash
            WHERE run = ? AND number >= ? ORDER BY number LIMIT ?
        """
        with self._guard():
            return [_case(row, row[4]) for row in self._db.execute(query, [self._key(run), first, count])]

    def data_of(self, case_id: str) -> bytes | None:
        """From the latest run that had the case."""
        query = """
            SELECT data FROM cases JOIN payloads ON payload = hash
            WHERE id = ? AND payload IS NOT NULL ORDER BY run DESC LIMIT 1
        """
        with self._guard():
            return next((data for (data,) in self._db.execute(query, [case_id])), None)

    def add(self, run: Run, results: Sequence[Result]) -> None:
        if not results:
            return
        with self._guard():
            key = self._key(run)
            attempts = [
                (
                    *(key, result.case.number, result.target, index, self._unit_key(attempt.unit)),
                    *(_text(attempt.finding), attempt.seconds, attempt.evidence and _text(attempt.evidence)),
                )
                for result in results
                for index, attempt in enumerate(result.attempts)
            ]
            rows = [(key, r.case.number, r.target, r.finding.outcome, r.verdict, r.decisive) for r in results]
            with self._db:
                self._db.executemany("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?)", attempts)
                self._db.executemany("INSERT INTO results VALUES (?, ?, ?, ?, ?, ?)", rows)

    def results(self, run: Run, red_only: bool = False, target: int | None = None) -> Iterator[Result]:
        """In the order of the sources."""
        verdicts = ", ".join(f"'{verdict}'" for verdict in Verdict if verdict.is_red or not red_only)
        query = f"""
            SELECT number, id, suite, allow_unimplemented, target, verdict, decisive,
                (SELECT record FROM units WHERE key = unit), finding, seconds, evidence
            FROM results JOIN cases USING (run, number) JOIN attempts USING (run, number, target)
            WHERE run = ? AND verdict IN ({verdicts}) AND target = coalesce(?, target)
            ORDER BY number, target, attempt
        """
        units: dict[str, Unit] = {}

        def attempt(unit: str, finding: str, seconds: float, evidence: str | None) -> Attempt:
            if unit not in units:
                units[unit] = msgspec.json.decode(unit, type=Unit)
            left = msgspec.json.decode(evidence, type=Evidence) if evidence else None
            return Attempt(units[unit], _decode_finding(finding), seconds, left)

        with self._guard():
            found = self._db.execute(query, [self._key(run), target])
            for head, rows in itertools.groupby(found, lambda row: row[:7]):
                attempts = tuple(attempt(*row[7:]) for row in rows)
                yield Result(_case(head), head[4], Verdict(head[5]), attempts, head[6])

    def counts(self, run: Run) -> dict[tuple[Outcome, Verdict], int]:
        query = "SELECT outcome, verdict, count(*) FROM results WHERE run = ? GROUP BY outcome, verdict"
        with self._guard():
            return {
                (Outcome(o), Verdict(v)): count for o, v, count in self._db.execute(query, [self._key(run)])
            }

    def runs(self, limit: int, prefix: str = "") -> list[Run]:
        """The newest first."""
        query = "SELECT record FROM runs WHERE substr(id, 1, ?) = ? ORDER BY key DESC LIMIT ?"
        with self._guard():
            rows = self._db.execute(query, [len(prefix), prefix, limit])
            return [msgspec.json.decode(record, type=Run) for (record,) in rows]

    def find(self, name: str | None) -> Run:
        """By its id or a unique start of it. Without a name, the latest."""
        runs = self.runs(2 if name else 1, name or "")
        if len(runs) > 1:
            raise InputError(f"several runs start with {name}, such as {runs[0].id} and {runs[1].id}")
        if not runs:
            raise InputError(
                f"no run is named {name}; `clfarm runs` lists them" if name else "there is no run yet"
            )
        return runs[0]


def _case(row: Sequence[Any], data: bytes | None = None) -> PlannedCase:
    return PlannedCase(row[0], row[1], row[2], bool(row[3]), data)
