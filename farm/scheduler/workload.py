"""What each part of a new run has to do: from a plan's sources, or from an earlier run's failures."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from farm.config.contexts import context_of
from farm.history import History
from farm.model.records import PlannedCase, Run
from farm.model.request import Request
from farm.scheduler.case_list import CaseList
from kernels.errors import FarmError, InputError
from suites.model.context import Context, Mode
from suites.model.source import MOST_CASES
from suites.programs.case import is_program_test

_log = logging.getLogger(__name__)


class CaseSource(Protocol):
    def numbered(self, seen: Counter[bytes]) -> Iterable[PlannedCase]: ...

    def ids(self) -> Iterator[str]: ...

    def count(self) -> int: ...


class Workload(NamedTuple):
    request: Request
    context: Context
    cases: CaseSource


def workloads_of(requests: Iterable[Request], keep_empty: bool = False) -> list[Workload]:
    """Read all sources, packs and lists, so that every mistake is found before anything runs."""
    read = [(request, context_of(request), cases) for request, cases in case_lists(requests)]
    require_cases([(request, cases) for request, _, cases in read])
    return [
        Workload(request, context, cases)
        for request, context, cases in read
        if keep_empty or not cases.is_empty()
    ]


def case_lists(requests: Iterable[Request]) -> Iterator[tuple[Request, CaseList]]:
    """Read the sources of each part. The limit on cases holds for all parts together."""
    total = 0
    for request in requests:
        cases = _case_list(request)
        if (total := total + cases.unfiltered) > MOST_CASES:
            raise InputError(f"the sources of all parts have more cases than the limit of {MOST_CASES:,}")
        yield replace(request, tests=cases.tests), cases


def _case_list(request: Request) -> CaseList:
    if not request.fuzz and (request.op or request.seed is not None):
        raise InputError("--op and --seed are for fuzzing; give `clfarm fuzz`, or the key fuzz in a plan")
    if request.build and request.program is None:
        raise InputError("--build brings the files of a --program; for a driver's files, give --icd")
    if request.program is not None:
        _check_program(request)
    return CaseList(request.selection, request.program)


def _check_program(request: Request) -> None:
    if not request.program:
        raise InputError("--program needs the name of a program in the workers' configuration")
    if request.brings_code or request.kernel:
        raise InputError(
            "--program runs in place of the kernels, so it takes no packs, kernel or build options"
        )
    if request.fuzz or request.sanitize:
        raise InputError("--program runs in place of the kernels, and only those can be fuzzed or sanitized")
    if not request.has_problems and request.mode is Mode.PERF:
        raise InputError("--mode perf needs a benchdnn program, since no other kind gives device times")
    if request.has_problems and any(map(is_program_test, request.selection.cases)):
        raise InputError("one program cannot run both its own tests and benchdnn's cases")


def require_cases(parts: Sequence[tuple[Request, CaseList]]) -> None:
    empty = [request for request, cases in parts if cases.is_empty()]
    if len(empty) == len(parts):
        unfiltered = sum(cases.unfiltered for _, cases in parts)
        narrowed = f"--match and --fraction keep none of the {unfiltered:,} cases"
        raise FarmError(narrowed if unfiltered else "the sources have no cases")
    for request in empty:
        _log.warning(f"{request.subject} gives no cases")


@dataclass(frozen=True, slots=True)
class FixedCases:
    cases: list[PlannedCase]

    def numbered(self, seen: Counter[bytes]) -> Iterable[PlannedCase]:
        return self.cases

    def ids(self) -> Iterator[str]:
        return (case.id for case in self.cases)

    def count(self) -> int:
        return len(self.cases)


def failures_of(run: Run, history: History) -> list[Workload]:
    """Return each red case, bound to the models or units where it was red, whatever their drivers are now."""
    places: defaultdict[int, set[str]] = defaultdict(set)
    for result in history.results(run, red_only=True):
        target = run.targets[result.target]
        places[result.case.number].add(target.unit or target.model or result.unit.facts.model)
    workloads = []
    for part in run.parts:
        groups: defaultdict[tuple[str, ...], list[PlannedCase]] = defaultdict(list)
        for number in filter(part.numbers.__contains__, places):
            groups[tuple(sorted(places[number]))] += history.cases(run, range(number, number + 1))
        if not groups:
            continue
        request = part.request
        # A rerun is mostly to try a fix, so its files are read afresh where they are at hand.
        paths = (
            *request.kernels,
            *request.tests.values(),
            *request.skip,
            request.expect,
            request.icd,
            request.build,
        )
        if missing := [path for path in paths if path and not Path(path).exists()]:
            _log.warning(f"{missing[0]} is not on this machine, so all files are as they were in {run.id}")
            context = history.context_of(part)
        else:
            context, request = context_of(request), replace(request, under_test=None)
        workloads += [
            Workload(replace(request, within=at, require={}, sanitize=False), context, FixedCases(some))
            for at, some in groups.items()
        ]
    return workloads
