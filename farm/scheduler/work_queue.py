"""A work queue holds what one part of a run has left to do on one target, and the units that can do it."""

import itertools
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial

from farm.history import History
from farm.model.records import Part, PlannedCase, Run
from farm.scheduler.availability import members_for
from farm.scheduler.backlog import Backlog
from suites.model.expectations import Expectations, Expected
from workers.protocol import Heartbeat, Unit, UnitState
from workers.transport.roster import Member

_UNRESPONSIVE_AFTER = 3
_SUSPENSION_SECONDS = 5.0
_PAGE, _KEPT_PAGES = 32, 128


class Responsiveness:
    """Finds units that send healthy heartbeats, and yet ignore or refuse their batches."""

    def __init__(self) -> None:
        self._misses: Counter[str] = Counter()
        self._latest: dict[str, tuple[float, str]] = {}

    def missed(self, unit: Unit, reason: str) -> None:
        self._misses[unit.id] += 1
        self._latest[unit.id] = time.monotonic(), reason

    def answered(self, unit: Unit) -> None:
        self._misses.pop(unit.id, None)

    def is_suspended(self, unit: Unit) -> bool:
        """An unresponsive unit still gets a batch now and then, to show whether it has recovered."""
        latest, _ = self._latest.get(unit.id, (0.0, ""))
        return self._is_unresponsive(unit) and time.monotonic() - latest < _SUSPENSION_SECONDS

    def _is_unresponsive(self, unit: Unit) -> bool:
        return self._misses[unit.id] >= _UNRESPONSIVE_AFTER

    def judged(self, member: Member) -> Member:
        if member.heartbeat.is_healthy and self._is_unresponsive(member.unit):
            return Member(member.unit, Heartbeat(UnitState.FAULTY, problem=self._latest[member.unit.id][1]))
        return member


@dataclass(slots=True, eq=False)
class WorkQueue:
    part: Part
    backlog: Backlog
    last_served: float = field(default_factory=time.monotonic)  # When it last had a unit.
    usable: list[Member] = field(default_factory=list)  # Those that may be sent a batch.
    has_no_units: bool = False
    problem: str = ""  # Why it has no units.
    is_drained: bool = False  # Some of its units are.
    expectations: tuple[Expectations, ...] = ()
    _expected: dict[tuple[str, str], Expected] = field(default_factory=dict)  # By model and driver.

    def bring_large_forward(self) -> None:
        """Send large cases first. A program's cases stay together, since it starts anew for each batch."""
        if self.backlog.may_reorder and not self.part.request.program:
            executors = sum(self.part.request.executors_of(unit) for unit, _ in self.usable)
            self.backlog.bring_large_forward(executors)

    def expected_of(self, unit: Unit) -> Expected:
        if (scope := unit.twin_key) not in self._expected:
            self._expected[scope] = Expected(self.expectations, unit.facts)
        return self._expected[scope]

    def assign_units(
        self, asked: Sequence[Member], responsiveness: Responsiveness, now: float
    ) -> list[Member]:
        """Choose the usable units among `asked`. Return all members of the target, healthy or not."""
        target = self.backlog.target
        own = [member for member in asked if target.takes(member.unit)]
        self.usable = [m for m in own if m.heartbeat.is_healthy and not responsiveness.is_suspended(m.unit)]
        self.backlog.unpin({member.unit.id for member in self.usable})
        own = list(map(responsiveness.judged, own))
        self.has_no_units = not any(beat.is_healthy or beat.state is UnitState.STARTING for _, beat in own)
        was_drained, self.is_drained = self.is_drained, any(beat.is_drained for _, beat in own)
        if was_drained and not self.is_drained:  # A unit may be restored before its worker is back.
            self.last_served = now
        if self.has_no_units:
            problems = [f"{unit.id}: {heartbeat.why_unavailable}" for unit, heartbeat in own] or [
                f"{unit.id} now has the driver {unit.facts.driver}"
                for unit, _ in asked
                if unit.facts.model == target.model
            ]
            self.problem = f" ({problems[0]})" if problems else ""
        else:
            self.last_served = now
        return own


def assign_units(
    queues: Sequence[WorkQueue], everyone: Sequence[Member], responsiveness: Responsiveness, now: float
) -> list[Member]:
    """Give each queue its units. Return the members of all queues, healthy or not."""
    seen: dict[Unit, Member] = {}
    for _, some in itertools.groupby(queues, lambda queue: queue.part.first):
        own = list(some)
        asked = members_for(own[0].part.request, everyone)
        by_id = {member.unit.id: [member] for member in asked}
        for queue in own:
            unit = queue.backlog.target.unit
            members = queue.assign_units(by_id.get(unit, []) if unit else asked, responsiveness, now)
            seen |= {member.unit: member for member in members}
    return list(seen.values())


def queues_of(run: Run, history: History) -> Iterator[WorkQueue]:
    """Yield a queue for each part and target. Cases that already have a result are left out."""

    @lru_cache(maxsize=_KEPT_PAGES)
    def kept(page: int) -> list[PlannedCase]:
        """Cache a page of cases, unless they bring their own data, which may be megabytes each."""
        cases = list(history.cases(run, range(page * _PAGE, (page + 1) * _PAGE)))
        return [] if any(case.data for case in cases) else cases

    def page(part: Part, undone_on: int, first: int, count: int) -> list[PlannedCase]:
        numbers = range(max(first, part.first), part.numbers.stop)
        if undone_on < 0 and part.targets[1:]:  # They ask for the same cases, at about the same time.
            wanted = numbers[:count]
            if all(pages := [kept(n) for n in range(wanted[0] // _PAGE, wanted[-1] // _PAGE + 1)]):
                return list(itertools.chain(*pages))[wanted[0] % _PAGE :][: len(wanted)]
        return list(itertools.islice(history.cases(run, numbers, undone_on), count))

    unfinished = history.unfinished(run)
    for part in run.parts:
        done = history.done_on(run, part.numbers)
        expectations = history.context_of(part).expectations
        for target in part.targets:
            pages = partial(page, part, target if done[target] else -1)
            backlog = Backlog(run.targets[target], len(part.numbers) - done[target], pages)
            backlog.earlier = unfinished.get(target, {})
            yield WorkQueue(part, backlog, expectations=expectations)
