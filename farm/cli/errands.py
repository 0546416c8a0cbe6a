"""The browser's rerun and shrink, as a program: a coordinator needs its process's signals to itself.

It reads an `Errand` from standard input, and prints the fields of a `News` on each line.
"""

import signal
import sys
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farm.cli import options
from farm.cli.past import open_history
from farm.cli.talk import note, warn
from farm.console.cells import label
from farm.console.triaging import reduction_lines
from farm.history import History
from farm.records import PlannedCase, Result, Run
from farm.request import Spread
from farm.triage.laboratory import Trying, laboratory
from farm.triage.reducing import reduce, sized_case
from farm.triage.subject import subject_in
from farm.workload import failures_of
from kernels.errors import ClfarmError, InputError
from suites.model.case import without_ordinal

_MESSAGE_LINES = 4


class Errand(Struct, frozen=True):
    action: Literal["rerun", "shrink"]
    run: str
    farm: str | None
    places: list[tuple[int, int]]  # Of red results: case and target.


def _tell(*fields: object) -> None:
    print(msgspec.json.encode(fields).decode())


def _rerun(run: Run, results: Sequence[Result], history: History, attempt: Trying) -> None:
    """Each on the unit where it was red, and as `clfarm rerun` does, with packs read afresh."""
    earlier = {(result.case.number, result.unit.id): result for result in results}
    units, tally = sorted({unit for _, unit in earlier}), Counter[str]()
    for load in failures_of(run, history, warn):
        batches: defaultdict[tuple[str, bytes | None], list[PlannedCase]] = defaultdict(list)
        for case in load.cases.numbered(Counter()):
            for unit in (unit for unit in units if (case.number, unit) in earlier):
                batches[unit, case.data].append(case)
        for (unit, data), cases in batches.items():
            request = replace(load.request, devices=(unit,), within=(), spread=Spread.UNIT)
            for case, result in zip(
                cases, attempt(request, load.context, [c.id for c in cases], data)[1], strict=True
            ):
                word = label(result).plain if result.verdict.is_red else result.finding.outcome
                tally[word] += 1
                place = (case.number, earlier[case.number, unit].target)
                _tell(f"{word} {case.id} on {unit}", place, word, result.verdict.is_red)
                for line in result.finding.message.splitlines()[:_MESSAGE_LINES]:
                    _tell(f"  {line}")
    _tell(", ".join(f"{count:,} {word}" for word, count in tally.items()))


def _shrink(run: Run, result: Result, history: History, attempt: Trying) -> None:
    if not (subject := subject_in(run, without_ordinal(result.case.id), history, [result.unit.id])):
        raise InputError(f"{result.case.id} did not fail, so there is nothing to shrink")
    for line in reduction_lines(reduce(subject, attempt)):
        _tell(line.plain)


def carry_out(errand: Errand) -> None:
    with open_history() as history:
        run, places = history.find(errand.run), set(errand.places)
        results = [
            one for one in history.results(run, red_only=True) if (one.case.number, one.target) in places
        ]
        if errand.action == "shrink":
            sized_case(without_ordinal(results[0].case.id))  # Before a farm is started for nothing.
        request = replace(run.request, devices=tuple({result.unit.id for result in results}))
        address = options.address_of(errand.farm or run.farm) if run.farm else None
        with laboratory(request, address, warn) as attempt:
            if errand.action == "shrink":
                _shrink(run, results[0], history, attempt)
            else:
                _rerun(run, results, history, attempt)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        carry_out(msgspec.json.decode(sys.stdin.buffer.read(), type=Errand))
    except ClfarmError as error:
        note(f"error: {error}")
    except KeyboardInterrupt:
        pass
