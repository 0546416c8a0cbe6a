"""Reads a run's gate from its options, and says when the gate ends the run and what it then lacks."""

import logging
import re
import time
from collections.abc import Iterator

from farm.analysis.noise import is_timed
from farm.config.durations import seconds_in
from farm.config.options import Options
from farm.history import History
from farm.model.records import Gate, Run
from farm.model.run_names import SCHEDULE_NAME, SEARCHED_FOR_A_LABEL, find_run
from farm.model.scoreboard import Scoreboard
from farm.printable import counted
from farm.runs.lookup import RunLookup
from kernels.errors import InputError

BUDGET_SPENT = "its budget was spent"
HANG_SECONDS = 10.0  # A case that has had its device for so long when the budget ends may never have ended.
_ENDING_SECONDS = 2.0  # For stopping, and for the summary.
_OVERRUN_SECONDS = 10.0  # For a run that has no verdict yet, as when starting took all of a short budget.
_SWEEPS = 10  # Among which one that is whole is looked for.
_log = logging.getLogger(__name__)


def gate_of(options: Options, lookup: RunLookup) -> Gate:
    against = _reference(options["against"], lookup) if options.get("against") else None
    if against and options.get("fail_on") and not is_timed(against):
        raise InputError(
            f"--fail-on slower needs times to compare with, and run {against.id} was not --mode perf"
        )
    return Gate(
        against=against.id if against else None,
        budget=seconds_in(options["budget"], "--budget") if "budget" in options else None,
        max_fail=options.get("max_fail"),
        fails_on_slower=options.get("fail_on") == "slower",
    )


class NoReference(InputError):
    """No run of that name has results to hold another against."""


def _reference(name: str, lookup: RunLookup) -> Run:
    """A label never means another gate, or one that is run twice would excuse its own failures."""
    lookup, history = RunLookup(lookup.history, lookup.address), lookup.history
    if re.fullmatch(SCHEDULE_NAME, name):
        return _sweep_of(name, lookup)
    if "=" in name:
        recent = lookup.recent(SEARCHED_FOR_A_LABEL, allow_stale=False)
        others = [run for run in recent if run.schedule or not run.gate.against]
        name = find_run(name, lambda *_: others).id
    if (run := lookup.find(name)).finished is None:
        raise InputError(f"--against {name}: run {run.id} has not finished")
    if not history.done(run):
        raise NoReference(f"--against {name}: run {run.id} has no results")
    return run


def _sweep_of(schedule: str, lookup: RunLookup) -> Run:
    sweeps = lookup.recent(_SWEEPS, schedule, allow_stale=False)
    if not (run := _latest_whole(sweeps, lookup)):
        raise NoReference(f"--against {schedule}: no sweep of that name has ended with results")
    if run.id != sweeps[0].id:
        _log.warning("sweep %s lacks results, so --against takes %s", sweeps[0].id, run.id)
    return run


def _latest_whole(sweeps: list[Run], lookup: RunLookup) -> Run | None:
    """One that goes on or broke off is passed over. If all broke off, the latest with results will do."""
    ended = (sweep for sweep in sweeps if sweep.finished and sweep.expected)
    copies = (copy for sweep in ended for copy in lookup.copied([sweep]))  # No more than are needed.
    latest_with_results = None
    for run in copies:
        done = lookup.history.done(run)
        if done == run.expected:
            return run
        if done and not latest_with_results:
            latest_with_results = run
    return latest_with_results


def untested_kernels(run: Run, history: History) -> list[str]:
    """A remark, if the run of `--against` brought kernels that this one does not."""
    against = history.get(run.gate.against or "")
    if not against or not (missing := sorted(set(against.brought) - set(run.brought))):
        return []
    return [f"run {against.id} tested {', '.join(missing)}, which this run does not bring"]


def reason_to_end(board: Scoreboard) -> str:
    run, gate = board.run, board.run.gate
    if gate.max_fail and board.total.red >= gate.max_fail:
        return f"--max-fail stopped it after {counted(board.total.red, 'red result')}"
    if not gate.budget:
        return ""
    overtime = time.time() - (run.started + gate.budget - min(_ENDING_SECONDS, gate.budget / 5))
    may_overrun = overtime > 0 and not board.total.red and any(unproven(board))
    return BUDGET_SPENT if overtime > (_OVERRUN_SECONDS if may_overrun else 0) else ""


def unproven(board: Scoreboard) -> Iterator[str]:
    """Under a budget: the targets and the changed kernels that passed no case."""
    run = board.run
    for target in run.targets:
        if not board.targets[target.number].passed:
            yield f"{target.title} passed no case within the budget"
    passed = board.passed_kernels | {suite for (suite, _), score in board.cells.items() if score.passed}
    for name in run.gate.changed:
        if name not in passed:
            yield f"{name} has changed, and passed no case within the budget"
