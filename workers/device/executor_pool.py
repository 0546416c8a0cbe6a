"""A unit's executors. With several, one case has the device while others are filled and checked."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from suites.model.case import Phase
from workers.device.supervisor import Supervisor
from workers.protocol import Heartbeat, UnitState

if TYPE_CHECKING:
    from workers.transport.lease import Lease

_UNUSED_SECONDS = 60.0  # After which all but the first give their memory back.


@dataclass(slots=True, eq=False)
class ExecutorSlot:
    """The place of one executor."""

    supervisor: Supervisor
    lease: "Lease | None" = None
    case: str = ""
    phase: Phase | None = None  # Where it is not the executor's.
    since: float = field(default_factory=time.monotonic)
    is_taken: bool = False

    def announce(self, case: str, phase: Phase | None = None) -> None:
        self.case, self.phase, self.since = case, phase, time.monotonic()


class ExecutorPool:
    def __init__(self, count: int, supervisor: Callable[[], Supervisor]) -> None:
        self.all = [ExecutorSlot(supervisor()) for _ in range(count)]
        self._freed = threading.Condition()
        self._exclusive_waiters = 0

    def _free(self, width: int) -> ExecutorSlot | None:
        """One without an executor counts only while fewer than `width` are taken."""
        if self._exclusive_waiters:
            return None
        free = [slot for slot in self.all if not slot.is_taken]
        ready = next((slot for slot in free if slot.supervisor.has_executor or slot is self.all[0]), None)
        return ready or (free[0] if free and len(self.all) - len(free) < width else None)

    @contextmanager
    def acquire(self, width: int) -> Iterator[ExecutorSlot]:
        with self._freed:
            slot = self._freed.wait_for(lambda: self._free(width))
            assert slot
            slot.is_taken = True
        try:
            yield slot
        finally:
            self._release([slot])

    @contextmanager
    def acquire_all(self) -> Iterator[ExecutorSlot]:
        """The first, while no other is in use."""
        with self._freed:
            self._exclusive_waiters += 1
            self._freed.wait_for(lambda: not any(slot.is_taken for slot in self.all))
            self._exclusive_waiters -= 1
            for slot in (taken := list(self.all)):
                slot.is_taken = True
        try:
            yield taken[0]
        finally:
            self._release(taken)

    def _release(self, slots: list[ExecutorSlot]) -> None:
        with self._freed:
            for slot in slots:
                slot.is_taken, slot.lease = False, None
                slot.announce("")
            self._freed.notify_all()

    def close(self, slot: ExecutorSlot) -> bool:
        """For good, as where a driver allows only so many contexts. The first stays, and gives False."""
        with self._freed:
            if slot is self.all[0]:
                return False
            self.all = [acquire for acquire in self.all if acquire is not slot]
            return True

    def stop_spares(self, unused_for: float = _UNUSED_SECONDS) -> None:
        with self._freed:
            for slot in self.all[1:]:
                if not slot.is_taken and time.monotonic() - slot.since >= unused_for:
                    slot.supervisor.stop()

    def heartbeat(self) -> Heartbeat:
        """Of the case that has run longest."""
        now, slots = time.monotonic(), self.all
        if not (
            busy := min((slot for slot in slots if slot.case), key=lambda slot: slot.since, default=None)
        ):
            return Heartbeat(UnitState.IDLE, now - max(slot.since for slot in slots))
        return Heartbeat(
            UnitState.BUSY, now - busy.since, busy.case, busy.phase or busy.supervisor.step.phase
        )
