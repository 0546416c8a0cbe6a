"""Puts a run's cases in the order that makes the most of a budget, and estimates how long they take."""

import itertools
import math
import statistics
import time
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm.analysis.case_records import case_records
from farm.model.records import PlannedCase, Run
from farm.runs.changed_kernels import changed_brought, changed_built_in, picks_of
from farm.runs.lookup import RunLookup
from farm.scheduler.case_list import DigestCounter
from farm.scheduler.workload import FixedCases, Workload
from suites.kernel_tests.case import file_in
from suites.model.ordinals import without_ordinal
from workers.protocol import Unit

_RUNS, _SEARCHED = 8, 200  # Of history.
_MOST_RESULTS = 200_000  # Once so many have been read, no older run is.
_UNKNOWN_SECONDS = 0.05  # For a case, where history has none at all.
_SHARE_OF_FAILURES, _SHARE_OF_CHANGES = 1 / 3, 1 / 2  # Of the budget, so that neither crowds out the rest.
_SHARE_OF_SELECTION = 1 / 20
_ROUNDS = 8  # In which the parts of a plan take turns.


class _Ranked(NamedTuple):
    part: int
    case: PlannedCase
    seconds: float
    kernels: frozenset[str]  # With its suite, which stands for a Python test.
    has_failed: bool


class Forecast:
    """What history says of a new run's cases."""

    def __init__(
        self, run: Run, workloads: Sequence[Workload], units: Sequence[Unit], lookup: RunLookup
    ) -> None:
        self._run, self._workloads, self._units, self._history = run, workloads, units, lookup.history
        seen = DigestCounter()
        self._cases = [list(workload.cases.numbered(seen)) for workload in workloads]
        self._earlier = _like_runs(run, {case.suite for cases in self._cases for case in cases}, lookup)
        self._records = case_records(lookup.history, self._earlier)
        times = [record.seconds for record in self._records.values()]
        self._usual = statistics.median(times) if times else _UNKNOWN_SECONDS

    @property
    def unknown(self) -> int:
        """How many cases history lacks."""
        return sum(without_ordinal(case.id) not in self._records for cases in self._cases for case in cases)

    @property
    def seconds(self) -> float:
        """Until the slowest target has run them all."""
        run, times = self._run, defaultdict[int, float](float)
        for part, cases in zip(run.parts, self._cases, strict=True):
            work = sum(map(self._seconds_of, cases)) * part.request.repeat
            for target in part.targets:
                own = (unit for unit in self._units if run.targets[target].takes(unit))
                times[target] += work / max(1, sum(map(part.request.executors_of, own)))
        return max(times.values(), default=0.0)

    def _seconds_of(self, case: PlannedCase) -> float:
        record = self._records.get(without_ordinal(case.id))
        return record.seconds if record else self._usual

    def ordered(self) -> tuple[Run, list[Workload]]:
        """The run with its changed kernels, and a workload for each of its new parts."""
        changed = self._changed()
        # Asking the selector takes time. That is limited if history has some case of each changed kernel.
        tried = {name for record in self._records.values() for name in record.kernels}
        is_limited = all(name in tried or name.startswith("python/") for name in changed)
        until = (
            time.monotonic() + _SHARE_OF_SELECTION * (self._run.gate.budget or 0) if is_limited else math.inf
        )
        ranked = [each for part in range(len(self._cases)) for each in self._ranked(part, changed, until)]
        reached = {name for each in ranked for name in each.kernels}
        built_in = {kernel.name for kernel in self._workloads[0].context.kernels() if not kernel.origin}
        changed -= built_in - reached  # A run need not test all of clfarm's own.
        # The budget, in seconds of one executor.
        room = (self._run.gate.budget or 0) * sum(each.seconds for each in ranked) / max(self.seconds, 1e-9)
        order = _by_priority(ranked, changed, room)
        parts, workloads = [], []
        for some in _in_rounds(order, room) if self._cases[1:] else [order]:
            for number, workload in enumerate(self._workloads):
                cases = [each.case for each in some if each.part == number]
                if cases or (
                    not self._cases[number] and self._run.parts[number] not in parts
                ):  # For its gap.
                    parts.append(self._run.parts[number])
                    workloads.append(workload._replace(cases=FixedCases(cases)))
        gate = replace(self._run.gate, changed=tuple(sorted(changed)))
        return replace(self._run, parts=tuple(parts), gate=gate), workloads

    def _changed(self) -> set[str]:
        """Only a run without a budget has tested what it had, and `--against` names the one that counts."""
        against, history = self._run.gate.against, self._history
        tested = [run for run in self._earlier if (run.id == against if against else not run.gate.budget)]
        earlier = [history.context_of(part) for run in tested for part in run.parts]
        changed = set[str]()
        for workload in self._workloads:
            changed |= changed_brought(workload.context, earlier)
        if tested and not all(workload.context.program for workload in self._workloads):
            changed |= changed_built_in(self._workloads[0].context, history, tested[0])
        # A file of Python tests stands for those of its tests that the run has.
        files = {name for name in changed if name.startswith("python/")}
        cases = (case for cases in self._cases for case in cases) if files else ()
        return changed - files | {case.suite for case in cases if f"python/{file_in(case.id)}" in files}

    def _ranked(self, part: int, changed: set[str], until: float) -> Iterator[_Ranked]:
        """A changed kernel of a pack may take other cases than it did, so the selector is then asked anew."""
        context = self._workloads[part].context
        devices = list({unit.twin_key: unit.facts for unit in self._units}.values())
        has_changed_pack = any(kernel.origin and kernel.name in changed for kernel in context.kernels())
        for case in self._cases[part]:
            record = self._records.get(without_ordinal(case.id))
            kernels = record.kernels if record else set()
            if (has_changed_pack or (changed and not record)) and time.monotonic() < until:
                kernels = {pick.kernel.name for pick in picks_of(case, context, devices)} or kernels
            has_failed = bool(record and record.has_failed)
            yield _Ranked(part, case, self._seconds_of(case), frozenset({case.suite, *kernels}), has_failed)


def _like_runs(run: Run, suites: set[str], lookup: RunLookup) -> list[Run]:
    """That of `--against`, and the latest that have some of these suites. They are copied here."""
    against = lookup.history.get(run.gate.against or "")
    runs, results = [against] if against else [], against.expected if against else 0
    for other in lookup.recent(_SEARCHED):
        is_like = other.finished and other.id != run.gate.against and not suites.isdisjoint(other.suites)
        if is_like and len(runs) < _RUNS and results < _MOST_RESULTS:
            runs += lookup.copied([other])
            results += other.expected - other.left_out
    return runs


def _by_priority(ranked: Sequence[_Ranked], changed: set[str], room: float) -> list[_Ranked]:
    """A case of each changed kernel, what failed lately, more of the changed kernels, and then breadth."""
    broad = _by_breadth(ranked)
    firsts: dict[str, _Ranked] = {}
    for each in sorted(broad, key=lambda each: each.has_failed):
        for name in each.kernels & changed:
            firsts.setdefault(name, each)
    failed = _within([each for each in broad if each.has_failed], _SHARE_OF_FAILURES * room)
    of_changed = _within([each for each in broad if each.kernels & changed], _SHARE_OF_CHANGES * room)
    unique = {(each.part, each.case.id): each for each in (*firsts.values(), *failed, *of_changed, *broad)}
    return list(unique.values())


def _within(ranked: Sequence[_Ranked], seconds: float) -> list[_Ranked]:
    spent = itertools.accumulate((each.seconds for each in ranked), initial=0.0)
    return [each for each, before in zip(ranked, spent, strict=False) if before < seconds]


def _by_breadth(ranked: Iterable[_Ranked]) -> list[_Ranked]:
    """Each kernel of each suite gets an equal share of the time, and each set of options one of that."""

    def by_cost(each: _Ranked) -> tuple[int, int]:  # Among cases of about one cost, sizes come in no order.
        return math.ceil(math.log(max(each.seconds, 1e-3), 4)), zlib.crc32(each.case.id.encode())

    def options(each: _Ranked) -> Hashable:
        return each.kernels, each.case.id.partition("/name=")[0].rpartition("/")[0]

    return _in_turns(_in_turns(sorted(ranked, key=by_cost), options), lambda each: each.kernels)


def _in_turns(ranked: Sequence[_Ranked], group_of: Callable[[_Ranked], Hashable]) -> list[_Ranked]:
    """The group that has had the least time goes next."""
    spent = defaultdict[Hashable, float](float)

    def ends_at(each: _Ranked) -> float:
        spent[group_of(each)] += each.seconds
        return spent[group_of(each)]

    return sorted(ranked, key=ends_at)


def _in_rounds(order: Sequence[_Ranked], room: float) -> list[list[_Ranked]]:
    """A unit works through one part after another, so each is cut into several. Later rounds are longer."""
    rounds, spent = [list[_Ranked]() for _ in range(_ROUNDS)], 0.0
    for each in order:
        spent += each.seconds
        rounds[min(_ROUNDS - 1, int(math.log2(1 + 16 * spent / max(room, 1e-9))))].append(each)
    return rounds
