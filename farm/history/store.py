"""Reads and writes runs, their cases and their results."""

import hashlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from operator import itemgetter

import msgspec
from msgspec.structs import replace

from farm.history.database import Database, as_text
from farm.model.records import RED_VERDICTS, Attempt, Part, PlannedCase, Result, Run, Verdict
from farm.model.run_names import find_run
from kernels.errors import FarmError
from suites.model.case import Finding, Outcome
from suites.model.context import Context, digest
from suites.model.ordinals import without_ordinal
from workers.protocol import Evidence, Unit

_CHUNK = 10_000  # Cases to a transaction, so that planning a large run locks nobody out.
_ATTEMPT = "unit, finding, seconds, evidence, void, finished"

_encode = msgspec.json.Encoder().encode
_decode_finding = msgspec.json.Decoder(Finding).decode
_VERDICTS = {verdict.value: verdict for verdict in Verdict}

Attempts = Mapping[tuple[int, int], Sequence[Attempt]]  # By case and target.


class Superseded(FarmError):
    def __init__(self, run_id: str) -> None:
        super().__init__(
            f"another coordinator has taken over run {run_id}; `clfarm watch {run_id}` follows it"
        )


class History(Database):
    def begin(self, run: Run, workloads: Iterable[tuple[Context, Iterable[PlannedCase]]]) -> Run:
        """Store a new run, given each part's context and cases. Returns it with its cases counted."""
        with self.writing():
            self.put_run(replace(run, parts=()))
        parts, numbers = [], itertools.count()
        first = 0
        for part, (context, cases) in zip(run.parts, workloads, strict=True):
            suites: Counter[str] = Counter()
            remaining = (replace(case, number=next(numbers)) for case in cases)
            with self.writing():
                name = self.put_context(context.encoded())
            while chunk := list(itertools.islice(remaining, _CHUNK)):
                suites.update([case.suite for case in chunk])
                with self.writing():
                    self.put_cases(run, chunk)
            parts.append(replace(part, first=first, suites=dict(sorted(suites.items())), context=name))
            first += suites.total()
        return self.update(replace(run, parts=tuple(parts)))

    def update(self, run: Run) -> Run:
        with self.writing():
            self._fence(run)
            self.put_run(run)
        return run

    def take_over(self, run: Run, from_epoch: int) -> Run:
        """Store a run in its new epoch. Of several who take it over from one epoch, only the first does."""
        with self.writing():
            self._fence(replace(run, epoch=from_epoch))
            self.put_run(run)
        return run

    def add(self, run: Run, results: Sequence[Result], unfinished: Attempts | None = None) -> None:
        """`unfinished` holds attempts that have no result yet, so that a resumed run forgets no failure."""
        if results or unfinished:
            with self.writing():
                self._fence(run)
                self._put_attempts(run, unfinished or {})
                self.put_results(run, results)

    def _fence(self, run: Run) -> None:
        if self.db.execute("SELECT 1 FROM runs WHERE id = ? AND epoch > ?", [run.id, run.epoch]).fetchone():
            raise Superseded(run.id)

    # The steps of a transaction.

    def put_run(self, run: Run) -> None:
        self.db.execute(
            """
            INSERT INTO runs (id, started, schedule, epoch, record) VALUES (?, ?, ?, ?, ?)
            ON CONFLICT (id) DO UPDATE SET
                cancelled = cancelled AND epoch = excluded.epoch,
                epoch = excluded.epoch, record = excluded.record
            """,
            [run.id, run.started, run.schedule, run.epoch, as_text(run)],
        )

    def put_context(self, encoded: bytes) -> str:
        self.db.execute("INSERT OR IGNORE INTO contexts VALUES (?, ?)", [digest(encoded), encoded.decode()])
        return digest(encoded)

    def put_cases(self, run: Run, cases: Sequence[PlannedCase]) -> None:
        key = self.key(run.id)
        pairs = [(case, case.data and hashlib.sha256(case.data).digest()) for case in cases]
        rows = [(key, c.number, c.id, c.suite, int(c.allow_unimplemented), name or "") for c, name in pairs]
        self.insert("INSERT INTO cases", "(?, ?, ?, ?, ?, nullif(?, ''))", rows)
        payloads = [(name, case.data) for case, name in pairs if name]
        self.db.executemany("INSERT OR IGNORE INTO payloads VALUES (?, ?)", payloads)

    def put_results(self, run: Run, results: Sequence[Result]) -> None:
        key = self.key(run.id)
        self._put_attempts(run, {result.key: result.attempts for result in results})
        rows = [
            (key, r.case.number, r.target, str(r.finding.outcome), str(r.verdict), r.decisive, serial)
            for serial, r in enumerate(results, self.done(run) + 1)
        ]
        rows.sort()  # As the table is, so that neighbours find their page at hand.
        self.insert("INSERT INTO results", "(?, ?, ?, ?, ?, ?, ?)", rows)

    def _put_attempts(self, run: Run, attempts: Attempts) -> None:
        key, units = self.key(run.id), {}
        for unit in {attempt.unit for some in attempts.values() for attempt in some}:
            record = [as_text(unit)]
            self.db.execute("INSERT OR IGNORE INTO units (record) VALUES (?)", record)
            units[unit] = self.db.execute("SELECT key FROM units WHERE record = ?", record).fetchone()[0]
        rows = [
            (
                key,
                number,
                target,
                index,
                units[attempt.unit],
                _encode(attempt.finding).decode(),
                attempt.seconds,
                as_text(attempt.evidence) if attempt.evidence else "",
                attempt.void,
                attempt.finished,
            )
            for (number, target), some in sorted(attempts.items(), key=itemgetter(0))
            for index, attempt in enumerate(some)
        ]
        self.insert("INSERT OR REPLACE INTO attempts", "(?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?)", rows)

    # Reading.

    def context(self, name: str) -> bytes:
        """Return a context exactly as it was encoded when its run began, so that its hash holds."""
        record: str = self.value("SELECT record FROM contexts WHERE hash = ?", name)
        return record.encode()

    def context_of(self, part: Part) -> Context:
        return msgspec.json.decode(self.context(part.context), type=Context)

    def cases(self, run: Run, numbers: range, undone_on: int = -1) -> Iterator[PlannedCase]:
        """Yield the cases with these numbers. `undone_on` keeps those without a result on that target."""
        query = """
            SELECT number, id, suite, allow_unimplemented, data
            FROM cases LEFT JOIN payloads ON payload = hash
            WHERE run = ?1 AND number >= ?2 AND number < ?3 AND (?4 < 0 OR NOT EXISTS (
                SELECT 1 FROM results WHERE run = ?1 AND number = cases.number AND target = ?4
            )) ORDER BY number
        """
        for row in self.rows(query, self.key(run.id), numbers.start, numbers.stop, undone_on):
            yield PlannedCase(row[0], row[1], row[2], bool(row[3]), row[4])

    def data_of(self, case_id: str) -> bytes | None:
        """Return the data that defines a case, from the latest run that had it."""
        query = """
            SELECT data FROM cases JOIN payloads ON payload = hash
            WHERE id = ? AND payload IS NOT NULL ORDER BY run DESC LIMIT 1
        """
        return next((data for (data,) in self.rows(query, case_id)), None)

    def results(self, run: Run, red_only: bool = False, target: int | None = None) -> Iterator[Result]:
        """Yield the run's results in the order of its sources."""
        if red_only:
            return self.results_with(run, RED_VERDICTS, target)
        return self.results_where(run, "target = coalesce(?, target) ORDER BY number, target", target)

    def results_with(
        self, run: Run, verdicts: Iterable[Verdict], target: int | None = None
    ) -> Iterator[Result]:
        """The same, for some verdicts other than `ok`. An index finds them."""
        words = ", ".join(f"'{verdict}'" for verdict in verdicts)
        keys = (
            f"SELECT number, target FROM results WHERE run = ?1 AND verdict != 'ok' AND verdict IN ({words})"
        )
        condition = f"(number, target) IN ({keys}) AND target = coalesce(?2, target) ORDER BY number, target"
        return self.results_where(run, condition, target)

    def results_after(self, run: Run, seen: int) -> Iterator[Result]:
        """Yield the results in the order in which they arrived, skipping the first `seen`."""
        return self.results_where(run, "serial > ? ORDER BY serial", seen)

    def results_of(self, run: Run, number: int) -> Iterator[Result]:
        """Yield the results of one case on each target."""
        return self.results_where(run, "number = ? ORDER BY target", number)

    def results_of_cases(self, run: Run, case_ids: Iterable[str]) -> list[Result]:
        """Return the results of a few cases, whatever their ordinals, without reading the whole run."""
        condition = """
            number IN (
                SELECT number FROM cases WHERE run = ?1
                AND substr(id, 1, instr(id || '#', '#') - 1) IN (SELECT value FROM json_each(?2))
            ) ORDER BY number, target
        """
        return list(self.results_where(run, condition, as_text(list(case_ids))))

    def results_numbered(self, run: Run, cases: Mapping[int, str]) -> list[Result]:
        """The same, for cases that may well have these numbers, as in another sweep of one plan."""
        wanted, numbers = "number IN (SELECT value FROM json_each(?2))", as_text(list(cases))
        query = f"SELECT number, id FROM cases WHERE run = ?1 AND {wanted}"
        if dict(self.rows(query, self.key(run.id), numbers)) == cases:
            return list(self.results_where(run, f"{wanted} ORDER BY number, target", numbers))
        return self.results_of_cases(run, set(map(without_ordinal, cases.values())))

    def results_where(self, run: Run, condition: str, parameter: int | str | None) -> Iterator[Result]:
        query = f"""
            SELECT number, id, suite, allow_unimplemented, target, verdict, decisive, {_ATTEMPT}
            FROM results CROSS JOIN cases USING (run, number) CROSS JOIN attempts USING (run, number, target)
            WHERE run = ? AND {condition}, attempt
        """
        with self.guard():
            found = self.db.execute(query, [self.key(run.id), parameter])
            for head, rows in itertools.groupby(found, lambda row: row[:7]):
                attempts = tuple([self._attempt(*row[7:]) for row in rows])
                case = PlannedCase(head[0], head[1], head[2], bool(head[3]))
                yield Result(case, head[4], _VERDICTS[head[5]], attempts, head[6])

    def unfinished(self, run: Run) -> dict[int, dict[int, list[Attempt]]]:
        """Return the attempts of cases that have no result yet, by target and case."""
        query = f"""
            SELECT target, number, {_ATTEMPT} FROM attempts LEFT JOIN results USING (run, number, target)
            WHERE run = ? AND serial IS NULL ORDER BY number, target, attempt
        """
        found: defaultdict[int, dict[int, list[Attempt]]] = defaultdict(dict)
        with self.guard():
            for target, number, *row in self.db.execute(query, [self.key(run.id)]):
                found[target].setdefault(number, []).append(self._attempt(*row))
        return found

    @cached_property
    def _units(self) -> dict[int, Unit]:
        return {}

    def unit(self, key: int) -> Unit:
        if key not in self._units:
            record = self.value("SELECT record FROM units WHERE key = ?", key)
            with self.guard():
                self._units[key] = msgspec.json.decode(record, type=Unit)
        return self._units[key]

    def _attempt(
        self, unit: int, finding: str, seconds: float, evidence: str | None, void: str, finished: float
    ) -> Attempt:
        left = msgspec.json.decode(evidence, type=Evidence) if evidence else None
        return Attempt(self.unit(unit), _decode_finding(finding), seconds, left, void, finished)

    def done(self, run: Run) -> int:
        return int(self.value("SELECT coalesce(max(serial), 0) FROM results WHERE run = ?", self.key(run.id)))

    def case_count(self, run: Run) -> int:
        query = "SELECT coalesce(max(number) + 1, 0) FROM cases WHERE run = ?"
        return int(self.value(query, self.key(run.id)))

    def has_digests(self, run: Run) -> bool:
        query = """SELECT 1 FROM attempts WHERE run = ? AND instr(finding, '"digest":') LIMIT 1"""
        return bool(self.value(query, self.key(run.id)))

    def done_on(self, run: Run, numbers: range) -> Counter[int]:
        """Count the results of these cases for each target."""
        query = "SELECT target, count(*) FROM results WHERE run = ? AND number >= ? AND number < ? GROUP BY 1"
        return Counter(dict(self.rows(query, self.key(run.id), numbers.start, numbers.stop)))

    def counts(self, run: Run) -> dict[tuple[Outcome, Verdict], int]:
        query = "SELECT outcome, verdict, count(*) FROM results WHERE run = ? GROUP BY outcome, verdict"
        return {(Outcome(o), Verdict(v)): n for o, v, n in self.rows(query, self.key(run.id))}

    def runs(self, limit: int = -1, prefix: str = "", schedule: str | None = None) -> list[Run]:
        """List runs, the newest first."""
        query = """
            SELECT record FROM runs WHERE substr(id, 1, ?1) = ?2 AND (?3 IS NULL OR schedule = ?3)
            ORDER BY started DESC, key DESC LIMIT ?4
        """
        with self.guard():
            rows = self.db.execute(query, [len(prefix), prefix, schedule, limit])
            return [msgspec.json.decode(record, type=Run) for (record,) in rows]

    def get(self, run_id: str) -> Run | None:
        with self.guard():
            row = self.db.execute("SELECT record FROM runs WHERE id = ?", [run_id]).fetchone()
            return msgspec.json.decode(row[0], type=Run) if row else None

    def find(self, name: str | None) -> Run:
        return find_run(name, self.runs)

    # How `cancel` reaches the coordinator of a local run. A process id could be another's by now.

    def cancel(self, run: Run) -> None:
        with self.writing():
            self.db.execute("UPDATE runs SET cancelled = 1 WHERE id = ?", [run.id])

    def is_cancelled(self, run: Run) -> bool:
        return bool(self.value("SELECT cancelled FROM runs WHERE id = ?", run.id))
