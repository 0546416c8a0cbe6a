"""What became of each case in the run that `--against` names."""

from collections import defaultdict
from functools import cached_property

from farm.history.columns import Columns
from farm.history.database import HistoryError
from farm.history.store import History
from farm.model.records import Result, Verdict
from suites.model.case import Outcome
from suites.model.ordinals import without_ordinal


class EarlierRun:
    """A repeat of a case counts as that case, and every driver of a model as that model."""

    def __init__(self, history: History, run_id: str) -> None:
        if not (run := history.get(run_id)):
            raise HistoryError(
                f"the history {history.path} no longer has run {run_id}, which --against names"
            )
        self._history, self._run = history, run
        self._failures: defaultdict[tuple[str, str], list[Result]] = defaultdict(list)
        for result in history.results_with(run, Verdict):
            self._failures[without_ordinal(result.case.id), result.unit.facts.model].append(result)

    def failures(self, case_id: str, model: str) -> list[Result]:
        """Its results that were red or excused."""
        return self._failures.get((without_ordinal(case_id), model), [])

    def passed(self, case_id: str, model: str) -> bool:
        return (without_ordinal(case_id), model) in self._passes

    @cached_property
    def _passes(self) -> set[tuple[str, str]]:
        ids = (columns := Columns(self._history, self._run)).ids()
        return {
            (without_ordinal(ids[number]), unit.facts.model)
            for unit, attempt, numbers in columns.executions()
            if attempt.outcome is Outcome.PASS
            for number in numbers
        }
