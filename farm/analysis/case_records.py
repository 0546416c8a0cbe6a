"""What recent runs say of each case: how long it takes, which kernel it gets, and whether it has failed."""

from collections.abc import Iterable
from dataclasses import dataclass

from farm.history import History
from farm.history.columns import Columns
from farm.model.records import Run, Verdict
from suites.model.ordinals import without_ordinal


@dataclass(slots=True)
class CaseRecord:
    seconds: float  # The least that it took on its slowest model. A first run also compiles.
    kernels: set[str]
    has_failed: bool = False


def case_records(history: History, runs: Iterable[Run]) -> dict[str, CaseRecord]:
    """By the cases' ids, without their ordinals."""
    records: dict[str, CaseRecord] = {}
    for run in runs:
        for case, seconds, kernels in Columns(history, run).costs():
            record = records.setdefault(without_ordinal(case), CaseRecord(seconds, set()))
            record.seconds = min(record.seconds, seconds)
            record.kernels.update(kernels)
        for result in history.results_with(run, Verdict):
            records[without_ordinal(result.case.id)].has_failed = True
    return records
