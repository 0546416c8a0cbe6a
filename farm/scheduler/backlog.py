"""What one target still has to do, and how much of it to send at a time."""

import itertools
import time
from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol, Self

from msgspec import Struct

from farm.model.records import Attempt, PlannedCase, Target
from farm.scheduler.estimates import MOST_ESTIMATED, estimate
from workers.protocol import FAILURES

_BATCH_SECONDS = 1.0
_WORK_FOR_A_START = 4  # A batch takes this many times as long as its program's start.
_WORK_FOR_AN_EXECUTOR = 1.5  # Seconds.
# Cases that need no reference leave more executors than these queueing for the device. Cases that do not
# run have no digests, so such a run may have no more than this share of known ones.
_MOST_FOR_KNOWN, _KNOWN_SHARE = 6, 0.4
_MOST_BYTES = 1 << 20  # Of cases' own data. The case that goes past it is the batch's last.
_FIRST_BATCH, _LARGEST_BATCH = 4, 1000
_SEND_SECONDS = 0.001  # What a batch costs its coordinator.
# A job that was in so many lost batches travels alone, so that the blame falls on the right one.
_SUSPECT_AFTER = 2
_SLOW = 3  # A slow unit takes this many times as long as its twins.
_FRESH_SECONDS = 0.5
_LAST_CASES = 100  # For each executor. The others make up for a large case that starts before these.
_LARGE_SHARE, _LARGE_SECONDS = 1 / 16, 0.1  # A large case exceeds both this share and this time.
_PAGE = 32


class Job(Struct, gc=False):
    """One case on one target, until it has a result."""

    case: PlannedCase
    attempts: list[Attempt] = []
    unit: str | None = None  # Where the next attempt belongs, as long as that unit is there.
    losses: int = 0
    is_large: bool = False  # It travels alone, so that no other waits behind it.

    @property
    def has_failed(self) -> bool:
        return any(attempt.finding.outcome in FAILURES for attempt in self.attempts)

    @property
    def has_counted_failure(self) -> bool:
        return any(attempt.finding.outcome in FAILURES and not attempt.void for attempt in self.attempts)


class CasePager(Protocol):
    def __call__(self, first: int, count: int, /) -> list[PlannedCase]:
        """Return up to `count` unfinished cases, from the number `first` on."""


class Backlog:
    """Pages through the run's cases, so that a run of millions holds few in memory."""

    def __init__(self, target: Target, total: int, page: CasePager) -> None:
        self.target = target
        self.unfinished = total
        self._total, self._page, self._paged = total, page, 0
        self._next = 0
        self.earlier: Mapping[int, list[Attempt]] = {}  # From before the run was resumed, by case.
        self._waiting: deque[Job] = deque()
        self._pinned: dict[str, deque[Job]] = {}
        self._is_reordered = False
        self.large_seconds = 0.0  # The estimate for all that were brought forward.

    @property
    def unsent(self) -> int:
        """The number of jobs that any unit may take."""
        return self._total - self._paged + len(self._waiting)

    def jobs(self) -> Iterable[Job]:
        """Those that it holds in memory, among them all that wait for another attempt."""
        return itertools.chain(self._waiting, *self._pinned.values())

    def put_back(self, jobs: Iterable[Job]) -> None:
        for job in reversed(list(jobs)):
            (self._pinned.setdefault(job.unit, deque()) if job.unit else self._waiting).appendleft(job)

    def unpin(self, present: Collection[str]) -> None:
        for unit in [unit for unit in self._pinned if unit not in present]:
            self._waiting.extendleft(self._pinned.pop(unit))

    @property
    def may_reorder(self) -> bool:
        return not self._is_reordered and self.unsent <= MOST_ESTIMATED

    def bring_large_forward(self, executors: int) -> None:
        """Near the end, move large cases to the front once, so that the run does not wait for them."""
        if not self.may_reorder or executors < 2 or self.unsent > _LAST_CASES * executors:
            return
        self._is_reordered = True
        # A case's own data may be megabytes, and its id tells nothing.
        while self._paged < self._total and not any(case.data for case in self._turn_page(_PAGE)):
            pass
        sized = [(0.0 if job.case.data else estimate(job.case.id), job) for job in self._waiting]
        least = max(_LARGE_SECONDS, _LARGE_SHARE * sum(seconds for seconds, _ in sized) / executors)
        for seconds, job in sized:
            job.is_large = seconds > least
        self.large_seconds = sum(seconds for seconds, job in sized if job.is_large)
        self._waiting = deque(job for _, job in sorted(sized, key=lambda pair: -max(pair[0], least)))

    def _turn_page(self, count: int) -> list[PlannedCase]:
        cases = self._page(self._next, count)
        self._paged, self._next = self._paged + len(cases), cases[-1].number + 1
        self._waiting += [Job(case, self.earlier.get(case.number, [])) for case in cases]
        return cases

    def take(self, unit: str, count: int) -> list[Job]:
        if len(self._waiting) < count and self._paged < self._total:
            self._turn_page(count - len(self._waiting))
        jobs: list[Job] = []
        size = 0
        for queue in (self._pinned.get(unit), self._waiting):
            while queue and len(jobs) < count and size < _MOST_BYTES:
                if queue[0].losses >= _SUSPECT_AFTER or queue[0].is_large:
                    return jobs or [queue.popleft()]
                jobs.append(job := queue.popleft())
                if job.case.data:
                    size += len(job.case.data)
        return jobs


@dataclass(slots=True)
class Pace:
    """A running average of how fast a unit works."""

    seconds: float = 0.0  # For a trial.
    trials: int = 0
    startup: float = 0.0  # Of a user's program, which starts anew for each batch.
    width: int = 1
    last_report: float = 0.0
    sent: int = 0
    known: int = 0  # Of those, the trials that had verified digests.

    def note(self, seconds: float, startup: float = 0.0) -> None:
        self.startup, self.last_report = startup or self.startup, time.monotonic()
        self.trials += 1
        self.seconds += (seconds - self.seconds) / (self.trials if self.trials < 16 else 16)

    def widened(self, unsent: float, executors: int, large_seconds: float = 0.0) -> int:
        """Return how many executors to keep busy. Each must get more work than it costs to start.

        Large cases count by their estimate, since no report gives the pace while they run.
        """
        work = max(unsent * self.seconds, large_seconds)
        executors = min(executors, _MOST_FOR_KNOWN) if self.known > _KNOWN_SHARE * self.sent else executors
        self.width = min(executors, max(self.width, int(work / _WORK_FOR_AN_EXECUTOR)))
        return self.width

    def batch_size(self, unsent: int, units: int) -> int:
        """Aim at a second of work. Send less at first and near the end, so that twins finish together."""
        seconds = max(_BATCH_SECONDS, _WORK_FOR_A_START * self.startup)
        seconds /= min(self.width, 4)  # So that few cases wait behind a large one while executors are free.
        size = min(seconds / max(self.seconds, 1e-6), max(_FIRST_BATCH, 4 * self.trials), _LARGEST_BATCH)
        share = max(unsent / (2 * units), min(unsent / units, self.startup / max(self.seconds, 1e-6)))
        if self.trials:
            # A batch that is done before all twins have been sent theirs brings the end no nearer.
            share = max(share, min(unsent, units * _SEND_SECONDS / max(self.seconds, _SEND_SECONDS)))
        return max(1, int(min(size, share) if units > 1 and unsent else size))


class Throughput(NamedTuple):
    """The speed of the twins that are giving results now. A twin that is in a long case does not count."""

    units: int
    rate: float  # Cases a second, of them all.

    @classmethod
    def of(cls, paces: Iterable[Pace], now: float) -> Self:
        measured = [pace for pace in paces if pace.trials]
        fresh = [pace for pace in measured if now - pace.last_report < _FRESH_SECONDS + pace.seconds]
        return cls(len(fresh), sum(pace.width / max(pace.seconds, _SEND_SECONDS) for pace in fresh))

    def outruns(self, pace: Pace, cases: int, unsent: int) -> bool:
        """Return whether the others would finish all remaining work before a slow unit ends `cases`."""
        seconds = pace.seconds / pace.width
        return seconds * self.rate > _SLOW * self.units and 0 < unsent < cases * seconds * self.rate
