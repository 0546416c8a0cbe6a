"""Looks up what became of each case in the previous sweep."""

from collections.abc import Sequence

from farm.history.columns import ResultState
from farm.history.store import History
from farm.model.records import Result, Run, SweepChanges, Target, Verdict
from suites.model.case import Outcome

_FURTHEST = 30  # Sweeps back.
_EXAMPLES = 20


def counterparts(target: Target, earlier: Sequence[Target]) -> list[Target]:
    """Find the earlier targets with the same model and driver, or else those with the same model."""
    alike = [other for other in earlier if (other.model, other.unit) == (target.model, target.unit)]
    return [other for other in alike if other.driver == target.driver] or alike


def _is_broken(verdict: Verdict | None) -> bool:
    """`fixed` is red too, but only because the baseline is out of date."""
    return verdict is not None and verdict.is_red and verdict is not Verdict.FIXED


def _has_broken(before: Verdict | None, now: Result) -> bool:
    is_relapse = before is Verdict.FIXED and now.verdict is Verdict.EXPECTED_FAILURE
    return is_relapse or (_is_broken(now.verdict) and not _is_broken(before))


def _was_fixed(before: Verdict | None, now: Result) -> bool:
    passes = now.finding.outcome is Outcome.PASS and now.verdict in (Verdict.OK, Verdict.FIXED)
    return passes and (_is_broken(before) or before is Verdict.EXPECTED_FAILURE)


class PreviousSweeps:
    """If the previous sweep lacks a result, as when a machine was down, an earlier sweep's is used."""

    def __init__(self, history: History, run: Run) -> None:
        self._history, self._run = history, run
        sweeps = history.runs(schedule=run.schedule) if run.schedule else []
        earlier = [sweep for sweep in sweeps if sweep.started < run.started and sweep.expected]
        self._earlier = earlier[:_FURTHEST]
        if self._earlier:
            with history.guard(), history.db:
                self._gather()

    def _gather(self) -> None:
        db = self._history.db
        db.execute("DROP TABLE IF EXISTS temp.previous")
        db.execute("CREATE TEMP TABLE previous (id, target, outcome, verdict, PRIMARY KEY (id, target))")
        query = """
            INSERT OR IGNORE INTO previous
            SELECT id, ?, outcome, verdict FROM results JOIN cases USING (run, number)
            WHERE run = ? AND target = ?
        """
        for target in self._run.targets:
            for sweep in self._earlier:
                same = counterparts(target, sweep.targets)
                db.executemany(query, [(target.number, self._history.key(sweep.id), t.number) for t in same])
                if same and not sweep.gaps and self._history.done(sweep) == sweep.expected:
                    break

    def _of(self, case_id: str, target: int) -> ResultState | None:
        if not self._earlier:
            return None
        query = "SELECT outcome, verdict FROM previous WHERE id = ? AND target = ?"
        row = next(self._history.rows(query, case_id, target), None)
        return ResultState(Outcome(row[0]), Verdict(row[1])) if row else None

    def passed(self, case_id: str, target: int) -> bool:
        return (before := self._of(case_id, target)) is not None and before.outcome is Outcome.PASS

    def changes(self) -> SweepChanges | None:
        if not self._earlier:
            return None
        counts, examples = [0, 0], (list[str](), list[str]())
        for result in self._history.results(self._run):
            state = self._of(result.case.id, result.target)
            before = state.verdict if state else None
            if (is_fixed := _was_fixed(before, result)) or _has_broken(before, result):
                counts[is_fixed] += 1
                if counts[is_fixed] <= _EXAMPLES:
                    title = self._run.targets[result.target].title
                    examples[is_fixed].append(f"{result.case.id} on {title} ({result.label})")
        return SweepChanges(self._earlier[0].id, counts[0], counts[1], tuple(examples[0]), tuple(examples[1]))
