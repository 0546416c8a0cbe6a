"""Copies a run from one history to another, a chunk at a time, also while it goes on."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from farm.history.store import History
from farm.model.records import PlannedCase, Result, Run

_CHUNK_BYTES = 1 << 20

T = TypeVar("T")


class CopyPosition(Struct, frozen=True, order=True):
    """How much of a run a history has. Of two copies, the later has the greater position."""

    epoch: int = -1
    cases: int = 0
    results: int = 0
    finished: bool = False


class RunChunk(Struct, frozen=True, kw_only=True):
    run: Run  # Finished only in the last chunk, so that no copy is green before it is whole.
    after: CopyPosition
    contexts: tuple[bytes, ...]
    cases: list[PlannedCase]
    results: list[Result]
    is_last: bool  # Nothing follows it yet, though the run may go on.


def position_of(history: History, run_id: str) -> CopyPosition:
    if not (run := history.get(run_id)) or not (run.parts or run.finished):
        return CopyPosition()
    return CopyPosition(run.epoch, history.case_count(run), history.done(run), run.finished is not None)


def is_whole(history: History, run: Run) -> bool:
    """Return whether this history has all the run's cases, so that the run can be resumed from it."""
    return bool(run.parts) and position_of(history, run.id).cases == run.parts[-1].numbers.stop


def read_chunk(history: History, run_id: str, after: CopyPosition) -> RunChunk | None:
    """Return the chunk that follows a position, or None if this history's copy is not that far."""
    with history.snapshot():
        own, run = position_of(history, run_id), history.get(run_id)
        if run is None or own == CopyPosition() or own < after:
            return None
        # The coordinator that took over may have had fewer results than the asker.
        seen = after.results if after.epoch == own.epoch else 0
        cases = _up_to_a_chunk(history.cases(run, range(after.cases, own.cases)), _case_size)
        has_cases = after.cases + len(cases) >= own.cases
        results = _up_to_a_chunk(history.results_after(run, seen), _result_size) if has_cases else []
        is_last = has_cases and seen + len(results) == own.results
        names = {part.context for part in run.parts} if after == CopyPosition() else ()
        return RunChunk(
            run=run if is_last else replace(run, finished=None),
            after=after,
            contexts=tuple(map(history.context, names)),
            cases=cases,
            results=results,
            is_last=is_last,
        )


def write_chunk(history: History, chunk: RunChunk) -> None:
    """Store a chunk, unless another process has advanced the copy since the chunk was requested."""
    run = chunk.run
    with history.writing():
        if position_of(history, run.id) != chunk.after:
            return
        history.put_run(run)
        stale = ("totals", "results", "attempts") if run.epoch != chunk.after.epoch else ()
        for table in (*stale, *(["cases"] if chunk.after == CopyPosition() else [])):
            history.db.execute(f"DELETE FROM {table} WHERE run = ?", [history.key(run.id)])
        for context in chunk.contexts:
            history.put_context(context)
        history.put_cases(run, chunk.cases)
        history.put_results(run, chunk.results)


def _up_to_a_chunk(items: Iterable[T], size_of: Callable[[T], int]) -> list[T]:
    taken, size = [], 0
    for item in items:
        taken.append(item)
        if (size := size + size_of(item)) > _CHUNK_BYTES:
            break
    return taken


def _case_size(case: PlannedCase) -> int:
    return 200 + len(case.data or b"")


def _result_size(result: Result) -> int:
    return sum(len(a.finding.message) + (9000 if a.evidence else 1000) for a in result.attempts)
