"""Removes old runs from history."""

import shutil
from collections.abc import Sequence

from farm import folders
from farm.history.store import History
from farm.model.records import Run
from farm.model.scoreboard import is_running


def prunable(runs: Sequence[Run], before: float, keep: int) -> list[Run]:
    """Choose among `runs`, newest first. Each schedule keeps its latest finished sweep for comparison."""
    latest = {run.schedule: run.id for run in reversed(runs) if run.schedule and run.finished}
    old = [run for run in runs[keep:] if run.started < before and run.id not in latest.values()]
    return [run for run in old if not is_running(run)]


def prune(history: History, runs: Sequence[Run]) -> None:
    for run in runs:
        with history.writing():
            forget(history, run)
            history.db.execute("INSERT OR IGNORE INTO pruned VALUES (?)", [run.id])
        if run.schedule:
            shutil.rmtree(folders.reports() / run.id, ignore_errors=True)
    if not runs:
        return
    with history.writing():
        used = {part.context for run in history.runs() for part in run.parts}
        unused = [row for row in history.db.execute("SELECT hash FROM contexts") if row[0] not in used]
        # A run that is being planned has not named its contexts yet.
        if all(run.parts or not is_running(run) for run in history.runs()):
            history.db.executemany("DELETE FROM contexts WHERE hash = ?", unused)
        history.db.execute(
            "DELETE FROM payloads WHERE hash NOT IN (SELECT payload FROM cases WHERE payload IS NOT NULL)"
        )
    # This locks the file for long. Beside a run, the freed pages are left for later runs to fill.
    if not any(map(is_running, history.runs())):
        with history.guard():
            history.db.execute("VACUUM")
            history.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def forget(history: History, run: Run) -> None:
    """Delete a run. Call this inside a transaction."""
    for table in ("totals", "results", "attempts", "cases"):
        history.db.execute(f"DELETE FROM {table} WHERE run = (SELECT key FROM runs WHERE id = ?)", [run.id])
    history.db.execute("DELETE FROM runs WHERE id = ?", [run.id])


def was_pruned(history: History, run_id: str) -> bool:
    """Return whether a run was pruned. Such a run must not be copied back from another history."""
    return bool(history.value("SELECT 1 FROM pruned WHERE id = ?", run_id))
