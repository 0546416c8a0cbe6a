"""Runs the races of many cases on a farm, a round of heats at a time, and stores what they find."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm.history import History
from farm.history.tuning_store import store_of
from farm.model.records import PlannedCase, Target
from farm.model.request import Request, Spread
from farm.model.targets import targets_of
from farm.printable import counted
from farm.runs import lifecycle
from farm.scheduler.workload import FixedCases, Workload
from farm.tuning.search import Search, TuningCandidate
from kernels.descriptors.operation import Operation
from kernels.errors import FarmError, Invalid, Unimplemented
from kernels.selection.tunings import problem_of
from suites.catalog import parse_case, with_ordinal
from suites.model.case import Lowered, without_ordinal
from suites.model.context import Context
from suites.tuning.request import Measurement
from workers.protocol import FAILURES, Unit
from workers.transport.address import Address

_CASES_AT_A_TIME = 8  # Their tunings are stored together, so an interruption loses no more.


class TuningResult(NamedTuple):
    """Of one case on one model and driver."""

    case: str
    unit: Unit  # One of the twins.
    search: Search | None
    refusal: str = ""  # Why nothing ran.

    @property
    def is_red(self) -> bool:
        """Whether candidates went wrong, and none was right."""
        search = self.search
        return bool(
            search
            and not search.winner
            and any(candidate.outcome in FAILURES for candidate in search.candidates)
        )

    @property
    def message(self) -> str:
        """Why there is no winner."""
        if not self.search or self.search.winner:
            return self.refusal
        return "no candidate was right" if self.is_red else self.search.candidates[0].message


class _TunedOperation(NamedTuple):
    case: PlannedCase
    number: int  # Of the operation, among the case's.
    operation: Operation


class _TargetSearch(NamedTuple):
    tuned: _TunedOperation
    target: Target
    search: Search


class TuningRounds:
    def __init__(
        self,
        request: Request,
        context: Context,
        address: Address | None,
        scratch: tuple[lifecycle.FarmConnection, History],
        display_for: lifecycle.DisplayFor,
        note: Callable[[str], None],
    ) -> None:
        self._request = replace(request, spread=Spread.MODEL, retries=0, require={})
        self._context, self._address = replace(context, tunings=()), address
        self._connection, self._history = scratch
        self._display_for, self._note = display_for, note
        self._store = store_of(self._connection.server if address else None)
        run = lifecycle.with_parts(
            lifecycle.new_run(request, address), [Workload(request, context, FixedCases([]))]
        )
        run, units = lifecycle.assign_targets(
            run, self._connection, lambda message: note(f"warning: {message}")
        )
        self._units_of = {t: list(filter(t.takes, units)) for t in targets_of(units, Spread.MODEL)}
        self._searches: dict[tuple[str, Target], Search] = {}
        self.gaps = list(run.gaps)  # Why some targets are not tuned.

    def results(self, cases: Iterable[PlannedCase], most: int) -> Iterator[TuningResult]:
        """`most` caps each kernel's candidates. Cases that are the same problem share a race."""
        remaining = iter(cases)
        while some := list(itertools.islice(remaining, _CASES_AT_A_TIME)):
            choices = [self._operation_of(case) for case in some]
            searches = []
            for tuned, (target, units) in itertools.product(choices, self._units_of.items()):
                if (
                    isinstance(tuned, _TunedOperation)
                    and (key := (problem_of(tuned.operation), target)) not in self._searches
                ):
                    self._searches[key] = Search(tuned.operation, units[0].facts, self._context, most)
                    searches.append(_TargetSearch(tuned, target, self._searches[key]))
            while self._round([search_on for search_on in searches if search_on.target in self._units_of]):
                pass
            finished, now = (
                [search_on for search_on in searches if search_on.target in self._units_of],
                time.time(),
            )
            self._store.change(
                add=[t for e in finished for t in e.search.tunings(without_ordinal(e.tuned.case.id), now)]
            )
            for case, tuned in zip(some, choices, strict=True):
                yield from (self._result_of(case, tuned, target) for target in self._units_of)

    def _operation_of(self, case: PlannedCase) -> _TunedOperation | str:
        """The case's largest operation that has tunables, or else why there is none."""
        lowered = parse_case(case.id, case.data)
        try:
            operations = lowered.operations() if isinstance(lowered, Lowered) else []
        except (Invalid, Unimplemented) as error:
            return f"it is {type(error).__name__.lower()}: {error}"
        tunable = {
            kernel.operation for kernel in self._context.kernels() if kernel.space or kernel.is_reserved
        }
        choices = [_TunedOperation(case, *pair) for pair in enumerate(operations)]
        if not choices:
            return "it gives the selector no operation"
        return max(choices, key=lambda tuned: (type(tuned.operation) in tunable, tuned.operation.flops))

    def _result_of(self, case: PlannedCase, tuned: _TunedOperation | str, target: Target) -> TuningResult:
        unit = self._units_of[target][0]
        if isinstance(tuned, str):
            return TuningResult(case.id, unit, None, tuned)
        search = self._searches[problem_of(tuned.operation), target]
        return (
            TuningResult(case.id, unit, search)
            if search.candidates
            else TuningResult(case.id, unit, None, search.refusal)
        )

    def _round(self, searches: Sequence[_TargetSearch]) -> bool:
        """Whether there was a heat to run."""
        measurements: list[tuple[_TargetSearch, list[TuningCandidate]]] = []
        workloads, seen = [], Counter[str]()
        for search_on in searches:
            if own := search_on.search.next_measurements():
                measurements += [(search_on, candidates) for candidates in own]
                workloads.append(self._load(search_on, own, seen))
        if not measurements:
            return False
        self._note(f"{counted(len(measurements), 'measurement')} for {counted(len(workloads), 'problem')}")
        run = lifecycle.begin(
            lifecycle.new_run(self._request, self._address),
            workloads,
            self._connection,
            self._history,
            lambda _: None,
        )
        run = lifecycle.coordinate(run, self._connection, self._history, self._display_for).run
        if stop := next((gap for gap in run.gaps if gap.startswith("it was stopped")), None):
            raise FarmError(f"{stop}; the cases above are tuned, and no others")
        findings = {result.case.number: result.finding for result in self._history.results(run)}
        for number, (search_on, candidates) in enumerate(measurements):
            if number in findings:
                search_on.search.record(candidates, findings[number])
            elif self._units_of.pop(search_on.target, None):
                why, case = "; ".join(run.gaps), search_on.tuned.case.id
                self.gaps.append(f"{search_on.target.title} is not tuned from {case} on: {why}")
        return True

    def _load(
        self, search_on: _TargetSearch, measurements: Sequence[Sequence[TuningCandidate]], seen: Counter[str]
    ) -> Workload:
        (case, number, _), target, search = search_on
        cases = []
        for candidates in measurements:
            entrants = tuple(candidate.entrant for candidate in candidates)
            measurement = Measurement(
                without_ordinal(case.id), case.data, number, entrants, search.hopeless_us
            )
            seen[measurement.id] += 1
            cases.append(
                PlannedCase(
                    0,
                    with_ordinal(measurement.id, seen[measurement.id]),
                    measurement.suite,
                    True,
                    measurement.encoded(),
                )
            )
        within = tuple(unit.id for unit in self._units_of[target])
        request = replace(self._request, within=within, timeout=self._request.timeout or search.timeout)
        return Workload(request, self._context, FixedCases(cases))
