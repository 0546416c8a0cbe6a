"""A unit's executors. With several, one case has the device while others are filled and checked."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from suites.model.case import Phase
from workers.protocol import Pulse, State
from workers.supervisor import Supervisor

if TYPE_CHECKING:
    from workers.lease import Lease

_UNUSED_SECONDS = 60.0  # After which all but the first give their memory back.


@dataclass(slots=True, eq=False)
class Bay:
    """The place of one executor."""

    supervisor: Supervisor
    lease: "Lease | None" = None
    case: str = ""
    phase: Phase | None = None  # Where it is not the executor's.
    since: float = field(default_factory=time.monotonic)
    is_taken: bool = False

    def announce(self, case: str, phase: Phase | None = None) -> None:
        self.case, self.phase, self.since = case, phase, time.monotonic()


class Bays:
    def __init__(self, count: int, supervisor: Callable[[], Supervisor]) -> None:
        self.all = [Bay(supervisor()) for _ in range(count)]
        self._freed = threading.Condition()
        self._wanted_whole = 0

    def _free(self, width: int) -> Bay | None:
        """One without an executor counts only while fewer than `width` are taken."""
        if self._wanted_whole:
            return None
        free = [bay for bay in self.all if not bay.is_taken]
        ready = next((bay for bay in free if bay.supervisor.has_executor or bay is self.all[0]), None)
        return ready or (free[0] if free and len(self.all) - len(free) < width else None)

    @contextmanager
    def one(self, width: int) -> Iterator[Bay]:
        with self._freed:
            bay = self._freed.wait_for(lambda: self._free(width))
            assert bay
            bay.is_taken = True
        try:
            yield bay
        finally:
            self._release([bay])

    @contextmanager
    def whole(self) -> Iterator[Bay]:
        """The first, while no other is in use."""
        with self._freed:
            self._wanted_whole += 1
            self._freed.wait_for(lambda: not any(bay.is_taken for bay in self.all))
            self._wanted_whole -= 1
            for bay in (taken := list(self.all)):
                bay.is_taken = True
        try:
            yield taken[0]
        finally:
            self._release(taken)

    def _release(self, bays: list[Bay]) -> None:
        with self._freed:
            for bay in bays:
                bay.is_taken, bay.lease = False, None
                bay.announce("")
            self._freed.notify_all()

    def close(self, bay: Bay) -> bool:
        """For good, as where a driver allows only so many contexts. The first stays, and gives False."""
        with self._freed:
            if bay is self.all[0]:
                return False
            self.all = [one for one in self.all if one is not bay]
            return True

    def stop_spares(self, unused_for: float = _UNUSED_SECONDS) -> None:
        with self._freed:
            for bay in self.all[1:]:
                if not bay.is_taken and time.monotonic() - bay.since >= unused_for:
                    bay.supervisor.stop()

    def pulse(self) -> Pulse:
        """Of the case that has run longest."""
        now, bays = time.monotonic(), self.all
        if not (busy := min((bay for bay in bays if bay.case), key=lambda bay: bay.since, default=None)):
            return Pulse(State.IDLE, now - max(bay.since for bay in bays))
        return Pulse(State.BUSY, now - busy.since, busy.case, busy.phase or busy.supervisor.step.phase)
