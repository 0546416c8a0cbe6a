"""Reads a run's gate from its options, and says when the gate ends the run and what it then lacks."""

import logging
import time
from collections.abc import Iterator

from farm.config.durations import seconds_in
from farm.config.options import Options
from farm.model.records import Gate, Run
from farm.model.scoreboard import Scoreboard
from farm.printable import counted
from farm.runs.lookup import RunLookup
from kernels.errors import InputError

BUDGET_SPENT = "its budget was spent"
HANG_SECONDS = 10.0  # A case that has had its device for so long when the budget ends may never have ended.
_ENDING_SECONDS = 2.0  # For stopping, and for the summary.
_OVERRUN_SECONDS = 10.0  # For a run that has no verdict yet, as when starting took all of a short budget.
_log = logging.getLogger(__name__)


def gate_of(options: Options, lookup: RunLookup) -> Gate:
    return Gate(
        against=_finished(options["against"], lookup).id if options.get("against") else None,
        budget=seconds_in(options["budget"], "--budget") if "budget" in options else None,
        max_fail=options.get("max_fail"),
        fails_on_slower=options.get("fail_on") == "slower",
    )


def _finished(name: str, lookup: RunLookup) -> Run:
    """While tonight's sweep goes on, its schedule's name means last night's."""
    run = RunLookup(lookup.history, lookup.address).find(name)
    if run.finished is None and run.schedule == name:
        _log.warning("sweep %s has not finished, so --against takes the one before", run.id)
        return _finished(f"{name}~1", lookup)
    if run.finished is None:
        raise InputError(f"--against {name}: run {run.id} has not finished")
    return run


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
