"""Runs the browser's rerun and shrink in a process of their own, since a coordinator handles signals.

It reads a `BrowserAction` from standard input, and prints the fields of an `ActionUpdate` on each line.
"""

import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farm.cli.messages import log_to_standard_error, note
from farm.client import Client
from farm.config.farm_url import address_of
from farm.console.triage import minimal_case_lines
from farm.history import History
from farm.model.records import PlannedCase, Result, Run
from farm.model.request import Spread
from farm.runs.launcher import Launcher
from farm.runs.scratch import run_cases, scratch_farm
from farm.scheduler.workload import failures_of
from farm.triage.failing_case import failing_case_in
from farm.triage.minimal_case import minimize, sized_case
from kernels.errors import ClfarmError, InputError
from suites.model.ordinals import without_ordinal

_MESSAGE_LINES = 4


class BrowserAction(Struct, frozen=True):
    action: Literal["rerun", "shrink"]
    run: str
    farm: str | None
    places: list[tuple[int, int]]  # The keys of red results.


def _tell(*fields: object) -> None:
    print(msgspec.json.encode(fields).decode())


def _rerun(run: Run, results: Sequence[Result], history: History, launcher: Launcher) -> None:
    """Rerun each result on the unit where it was red. Packs are read afresh, as `clfarm rerun` does."""
    earlier = {(result.case.number, result.unit.id): result for result in results}
    units, tally = sorted({unit for _, unit in earlier}), Counter[str]()
    for workload in failures_of(run, history):
        batches: defaultdict[tuple[str, bytes | None], list[PlannedCase]] = defaultdict(list)
        for case in workload.cases.numbered(Counter()):
            for unit in (unit for unit in units if (case.number, unit) in earlier):
                batches[unit, case.data].append(case)
        for (unit, data), cases in batches.items():
            request = replace(workload.request, devices=(unit,), within=(), spread=Spread.UNIT)
            _, again = run_cases(launcher, request, workload.context, [case.id for case in cases], data)
            for case, result in zip(cases, again, strict=True):
                word = result.label if result.verdict.is_red else result.finding.outcome
                tally[word] += 1
                place = (case.number, earlier[case.number, unit].target)
                _tell(f"{word} {case.id} on {unit}", place, word, result.verdict.is_red)
                for line in result.finding.message.splitlines()[:_MESSAGE_LINES]:
                    _tell(f"  {line}")
    _tell(", ".join(f"{count:,} {word}" for word, count in tally.items()))


def _shrink(run: Run, result: Result, history: History, launcher: Launcher) -> None:
    if not (failing := failing_case_in(run, without_ordinal(result.case.id), history, [result.unit.id])):
        raise InputError(f"{result.case.id} did not fail, so there is nothing to shrink")
    for line in minimal_case_lines(minimize(failing, launcher)):
        _tell(line.plain)


def perform(action: BrowserAction) -> None:
    with Client(action.farm) as client:
        history = client.history
        run, places = history.find(action.run), set(action.places)
        results = [result for result in history.results(run, red_only=True) if result.key in places]
        if action.action == "shrink":
            sized_case(without_ordinal(results[0].case.id))  # Before a farm is started for nothing.
        request = replace(run.request, devices=tuple({result.unit.id for result in results}))
        address = address_of(action.farm or run.farm) if run.farm else None
        with scratch_farm(request, address) as launcher:
            if action.action == "shrink":
                _shrink(run, results[0], history, launcher)
            else:
                _rerun(run, results, history, launcher)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    log_to_standard_error()
    try:
        with suppress(KeyboardInterrupt):
            perform(msgspec.json.decode(sys.stdin.buffer.read(), type=BrowserAction))
    except ClfarmError as error:
        note(f"error: {error}")
