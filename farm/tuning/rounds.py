"""Runs the searches of many cases on a farm, in rounds of measurements, and stores their tunings."""

import itertools
import logging
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm.history.tuning_store import store_of
from farm.model.records import PlannedCase, Target
from farm.model.request import Spread
from farm.model.targets import targets_of
from farm.printable import counted
from farm.runs.display import DisplayFactory
from farm.runs.launcher import Launcher, new_run
from farm.scheduler.workload import FixedCases, Workload
from farm.tuning.search import Search, TuningCandidate
from kernels.descriptors.operation import Operation
from kernels.devices import DeviceFacts
from kernels.errors import FarmError, Invalid, Unimplemented
from kernels.selection.tunings import problem_of
from suites.catalog import parse_case
from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Lowered
from suites.model.context import Context
from suites.model.data_sets import USUAL
from suites.model.ordinals import with_ordinal, without_ordinal
from suites.tuning.request import Measurement
from workers.protocol import Unit

_log = logging.getLogger(__name__)
_CASES_AT_A_TIME = 8  # Their tunings are stored together, so an interruption loses no more.


class TuningResult(NamedTuple):
    """The result of tuning one case on one model and driver."""

    case: str
    unit: Unit  # One of the twins.
    search: Search | None
    refusal: str = ""  # Why nothing ran.

    @property
    def is_red(self) -> bool:
        """True if some candidates failed and none was correct."""
        return bool(self.search and self.search.failed and not self.search.winner)

    @property
    def message(self) -> str:
        """The reason why there is no winner."""
        if not self.search or self.search.winner:
            return self.refusal
        return "no candidate was right" if self.is_red else self.search.candidates[0].message


class _TunedOperation(NamedTuple):
    case: PlannedCase
    number: int  # The index of the operation in its case.
    operation: Operation | KernelTestCase

    @property
    def problem(self) -> str:
        return (
            self.operation.problem
            if isinstance(self.operation, KernelTestCase)
            else problem_of(self.operation)
        )

    def search(self, device: DeviceFacts, context: Context, most: int) -> Search:
        if isinstance(self.operation, KernelTestCase):
            return Search.of_test(self.operation, device, context, most)
        return Search.of_operation(self.operation, device, context, most)


class _TargetSearch(NamedTuple):
    tuned: _TunedOperation
    target: Target
    search: Search


class TuningRounds:
    def __init__(self, workload: Workload, launcher: Launcher, display_for: DisplayFactory | None) -> None:
        self._request = replace(workload.request, spread=Spread.MODEL, retries=0, require={})
        self._context = replace(workload.context, tunings=(), data=USUAL)
        self._launcher, self._display_for = launcher, display_for
        self._store = store_of(launcher.server if launcher.address else None)
        run, units = launcher.assign_targets(new_run(workload.request, launcher.address, [workload]))
        self._units_of = {t: list(filter(t.takes, units)) for t in targets_of(units, Spread.MODEL)}
        self._searches: dict[tuple[str, Target], Search] = {}
        self.gaps = list(run.gaps)  # Why some targets are not tuned.

    def results(self, cases: Iterable[PlannedCase], most: int) -> Iterator[TuningResult]:
        """Try at most `most` settings of each kernel. Cases with the same problem share one search."""
        remaining = filter(self._has_tunables, cases)
        while some := list(itertools.islice(remaining, _CASES_AT_A_TIME)):
            choices = [self._operation_of(case) for case in some]
            searches = []
            tunable = [choice for choice in choices if isinstance(choice, _TunedOperation)]
            for tuned, (target, units) in itertools.product(tunable, self._units_of.items()):
                if (key := (tuned.problem, target)) not in self._searches:
                    self._searches[key] = tuned.search(units[0].facts, self._context, most)
                    searches.append(_TargetSearch(tuned, target, self._searches[key]))
            while self._round(searches):
                searches = [entry for entry in searches if entry.target in self._units_of]
            now = time.time()
            found = (entry.search.tunings(without_ordinal(entry.tuned.case.id), now) for entry in searches)
            self._store.change(add=list(itertools.chain(*found)))
            for case, choice in zip(some, choices, strict=True):
                yield from (self._result_of(case, choice, target) for target in self._units_of)

    def _has_tunables(self, case: PlannedCase) -> bool:
        """A folder of Python tests may have many without any. Those are passed over."""
        if not isinstance(test := parse_case(case.id, case.data), KernelTestCase):
            return True
        return bool(
            test.test and self._context.kernel in (None, test.test) and test.declared(self._context).space
        )

    def _operation_of(self, case: PlannedCase) -> _TunedOperation | str:
        """Return the case's largest operation that has tunables, or else the reason why there is none."""
        lowered = parse_case(case.id, case.data)
        if isinstance(lowered, KernelTestCase):
            return _TunedOperation(case, 0, lowered)
        try:
            operations = lowered.operations() if isinstance(lowered, Lowered) else []
        except (Invalid, Unimplemented) as error:
            return f"it is {type(error).__name__.lower()}: {error}"
        tunable = {k.operation for k in self._context.kernels() if k.space or k.is_reserved}
        if not operations:
            return "it gives the selector no operation"
        largest = max(enumerate(operations), key=lambda pair: (type(pair[1]) in tunable, pair[1].flops))
        return _TunedOperation(case, *largest)

    def _result_of(self, case: PlannedCase, tuned: _TunedOperation | str, target: Target) -> TuningResult:
        unit = self._units_of[target][0]
        if isinstance(tuned, str):
            return TuningResult(case.id, unit, None, tuned)
        search = self._searches[tuned.problem, target]
        return TuningResult(case.id, unit, search if search.candidates else None, search.refusal)

    def _round(self, searches: Sequence[_TargetSearch]) -> bool:
        """Run the next measurements of all searches. Return False if there were none."""
        measurements: list[tuple[_TargetSearch, list[TuningCandidate]]] = []
        workloads, seen = [], Counter[str]()
        for entry in searches:
            if own := entry.search.next_measurements():
                measurements += [(entry, candidates) for candidates in own]
                workloads.append(self._workload(entry, own, seen))
        if not measurements:
            return False
        _log.info("%s for %s", counted(len(measurements), "measurement"), counted(len(workloads), "problem"))
        run = self._launcher.begin(new_run(self._request, self._launcher.address, workloads), workloads)
        run = self._launcher.coordinate(run, self._display_for).run
        if stop := next((gap for gap in run.gaps if gap.startswith("it was stopped")), None):
            raise FarmError(f"{stop}; the cases above are tuned, and no others")
        findings = {result.case.number: result.finding for result in self._launcher.history.results(run)}
        for number, (entry, candidates) in enumerate(measurements):
            if number in findings:
                entry.search.record(candidates, findings[number])
            elif self._units_of.pop(entry.target, None):
                why, case = "; ".join(run.gaps), entry.tuned.case.id
                self.gaps.append(f"{entry.target.title} is not tuned from {case} on: {why}")
        return True

    def _workload(
        self, entry: _TargetSearch, measurements: Sequence[Sequence[TuningCandidate]], seen: Counter[str]
    ) -> Workload:
        (case, number, _), target, search = entry
        cases, bare_id = [], without_ordinal(case.id)
        for candidates in measurements:
            contenders = tuple(candidate.contender for candidate in candidates)
            measurement = Measurement(bare_id, case.data, number, contenders, search.hopeless_us)
            seen[measurement.id] += 1
            case_id = with_ordinal(measurement.id, seen[measurement.id])
            cases.append(PlannedCase(0, case_id, measurement.suite, True, measurement.encoded()))
        within = tuple(unit.id for unit in self._units_of[target])
        request = replace(self._request, within=within, timeout=self._request.timeout or search.timeout)
        return Workload(request, self._context, FixedCases(cases))
