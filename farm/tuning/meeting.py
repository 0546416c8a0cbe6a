"""Runs the races of many cases on a farm, a round of heats at a time, and stores what they find."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm import launch
from farm.history import History
from farm.records import PlannedCase, Target
from farm.request import Request, Spread
from farm.targets import targets_of
from farm.tuning.race import Race, Runner
from farm.tuning.store import store_of
from farm.workload import Known, Load
from kernels.descriptors.tensor import Operation
from kernels.errors import FarmError, Invalid, Unimplemented
from kernels.selection.tunings import problem_of
from suites.catalog import parse_case, with_ordinal
from suites.model.case import Lowered, without_ordinal
from suites.model.context import Context
from suites.tuning.case import Heat
from workers.address import Address
from workers.protocol import FAILURES, Unit

_CASES_AT_A_TIME = 8  # Their tunings are stored together, so an interruption loses no more.


class Placing(NamedTuple):
    """Of one case on one model and driver."""

    case: str
    unit: Unit  # One of the twins.
    race: Race | None
    refusal: str = ""  # Why nothing ran.

    @property
    def is_red(self) -> bool:
        """Whether candidates went wrong, and none was right."""
        race = self.race
        return bool(race and not race.winner and any(one.outcome in FAILURES for one in race.runners))

    @property
    def message(self) -> str:
        """Why there is no winner."""
        if not self.race or self.race.winner:
            return self.refusal
        return "no candidate was right" if self.is_red else self.race.runners[0].message


class _Subject(NamedTuple):
    case: PlannedCase
    number: int  # Of the operation, among the case's.
    operation: Operation


class _Event(NamedTuple):
    subject: _Subject
    target: Target
    race: Race


class Meeting:
    def __init__(
        self,
        request: Request,
        context: Context,
        address: Address | None,
        premises: tuple[launch.Site, History],
        display_for: launch.DisplayFor,
        note: Callable[[str], None],
    ) -> None:
        self._request = replace(request, spread=Spread.MODEL, retries=0, require={})
        self._context, self._address = replace(context, tunings=()), address
        self._site, self._history = premises
        self._display_for, self._note = display_for, note
        self._store = store_of(self._site.server if address else None)
        run = launch.with_parts(launch.new_run(request, address), [Load(request, context, Known([]))])
        run, units = launch.staffed(run, self._site, lambda message: note(f"warning: {message}"))
        self._crews = {t: list(filter(t.takes, units)) for t in targets_of(units, Spread.MODEL)}
        self._races: dict[tuple[str, Target], Race] = {}
        self.gaps = list(run.gaps)  # Why some targets are not tuned.

    def placings(self, cases: Iterable[PlannedCase], most: int) -> Iterator[Placing]:
        """`most` caps each kernel's candidates. Cases that are the same problem share a race."""
        remaining = iter(cases)
        while some := list(itertools.islice(remaining, _CASES_AT_A_TIME)):
            subjects = [self._subject(case) for case in some]
            events = []
            for subject, (target, crew) in itertools.product(subjects, self._crews.items()):
                if (
                    isinstance(subject, _Subject)
                    and (key := (problem_of(subject.operation), target)) not in self._races
                ):
                    self._races[key] = Race(subject.operation, crew[0].facts, self._context, most)
                    events.append(_Event(subject, target, self._races[key]))
            while self._round([event for event in events if event.target in self._crews]):
                pass
            finished, now = [event for event in events if event.target in self._crews], time.time()
            self._store.change(
                add=[t for e in finished for t in e.race.tunings(without_ordinal(e.subject.case.id), now)]
            )
            for case, subject in zip(some, subjects, strict=True):
                yield from (self._placing(case, subject, target) for target in self._crews)

    def _subject(self, case: PlannedCase) -> _Subject | str:
        """The case's largest operation that has tunables, or else why there is none."""
        lowered = parse_case(case.id, case.data)
        try:
            operations = lowered.operations() if isinstance(lowered, Lowered) else []
        except (Invalid, Unimplemented) as error:
            return f"it is {type(error).__name__.lower()}: {error}"
        tunable = {kernel.operation for kernel in self._context.kernels() if kernel.tuner}
        subjects = [_Subject(case, *pair) for pair in enumerate(operations)]
        if not subjects:
            return "it gives the selector no operation"
        return max(subjects, key=lambda one: (one.operation.name in tunable, one.operation.flops))

    def _placing(self, case: PlannedCase, subject: _Subject | str, target: Target) -> Placing:
        unit = self._crews[target][0]
        if isinstance(subject, str):
            return Placing(case.id, unit, None, subject)
        race = self._races[problem_of(subject.operation), target]
        return Placing(case.id, unit, race) if race.runners else Placing(case.id, unit, None, race.refusal)

    def _round(self, events: Sequence[_Event]) -> bool:
        """Whether there was a heat to run."""
        heats: list[tuple[_Event, list[Runner]]] = []
        loads, seen = [], Counter[str]()
        for event in events:
            if own := event.race.next_heats():
                heats += [(event, runners) for runners in own]
                loads.append(self._load(event, own, seen))
        if not heats:
            return False
        self._note(
            f"{len(heats):,} heat{'s' * (len(heats) > 1)} of {len(loads):,} race{'s' * (len(loads) > 1)}"
        )
        run = launch.begin(
            launch.new_run(self._request, self._address), loads, self._site, self._history, lambda _: None
        )
        run = launch.conduct(run, self._site, self._history, self._display_for).run
        if stop := next((gap for gap in run.gaps if gap.startswith("it was stopped")), None):
            raise FarmError(f"{stop}; the cases above are tuned, and no others")
        findings = {result.case.number: result.finding for result in self._history.results(run)}
        for number, (event, runners) in enumerate(heats):
            if number in findings:
                event.race.record(runners, findings[number])
            elif self._crews.pop(event.target, None):
                why, case = "; ".join(run.gaps), event.subject.case.id
                self.gaps.append(f"{event.target.title} is not tuned from {case} on: {why}")
        return True

    def _load(self, event: _Event, heats: Sequence[Sequence[Runner]], seen: Counter[str]) -> Load:
        (case, number, _), target, race = event
        cases = []
        for runners in heats:
            entrants = tuple(runner.entrant for runner in runners)
            heat = Heat(without_ordinal(case.id), case.data, number, entrants, race.hopeless_us)
            seen[heat.id] += 1
            cases.append(
                PlannedCase(0, with_ordinal(heat.id, seen[heat.id]), heat.suite, True, heat.encoded())
            )
        within = tuple(unit.id for unit in self._crews[target])
        request = replace(self._request, within=within, timeout=self._request.timeout or race.timeout)
        return Load(request, self._context, Known(cases))
