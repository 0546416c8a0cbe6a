"""A unit's executors. With several, one case has the device while others are filled and checked."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from suites.model.case import Phase
from workers.device.supervisor import Supervisor
from workers.progress import Progress
from workers.protocol import DeviceLocation, Heartbeat, UnitState
from workers.transport.lease import Lease

if TYPE_CHECKING:
    from workers.builds.installed_build import InstalledBuild

_MOST_THREADS = 4  # For each executor, so that a run does not wait for its largest case.
_UNUSED_SECONDS = 60.0  # After this long, spare executors are stopped to free their memory.


class ExecutorSlot(Progress):
    """The place of one executor, and the batch that it is working on."""

    def __init__(self, location: DeviceLocation, caches: Path, threads: int) -> None:
        self.supervisor = Supervisor(location, caches, threads, self)
        self._threads = threads
        self._build: InstalledBuild | None = None  # The latest that it ran, which has an executor of its own.
        self._for_build, self._build_used = self.supervisor, 0.0
        self.at_work = self.supervisor
        self.lease: Lease | None = None
        self.is_taken = False
        self.announce("")

    def supervisor_for(self, build: "InstalledBuild | None") -> Supervisor:
        if build and build is not self._build:
            self.drop_build(unused_for=0)
            self._build, self._for_build = (
                build,
                Supervisor(build.location, build.caches, self._threads, self),
            )
        if build:
            self._build_used = time.monotonic()
        self.at_work = self._for_build if build else self.supervisor
        return self.at_work

    def drop_build(self, unused_for: float) -> None:
        if self._build and time.monotonic() - self._build_used >= unused_for:
            self._for_build.stop()
            self._build = None

    def tick(self) -> None:
        if lease := self.lease:
            lease.tick()

    def announce(self, case: str, phase: Phase | None = None) -> None:
        """A `phase` is given for a user's program, which has no executor to report one."""
        self.case, self.phase, self.since = case, phase, time.monotonic()


class ExecutorPool:
    def __init__(self, count: int, location: DeviceLocation, caches: Path) -> None:
        self.all = [ExecutorSlot(location, caches, min(count, _MOST_THREADS)) for _ in range(count)]
        self._freed = threading.Condition()
        self._exclusive_waiters = 0

    def _free(self, width: int) -> ExecutorSlot | None:
        """Find a free slot. A slot without an executor counts only while fewer than `width` are taken."""
        if self._exclusive_waiters:
            return None
        free = [slot for slot in self.all if not slot.is_taken]
        ready = next((slot for slot in free if slot.at_work.has_executor or slot is self.all[0]), None)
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
        """Take every slot, so that no other batch runs, and give the first."""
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
        """Remove a slot, as when a driver limits its contexts. The first stays, and False is returned."""
        with self._freed:
            if slot is self.all[0]:
                return False
            self.all = [other for other in self.all if other is not slot]
            return True

    def stop_spares(self, unused_for: float = _UNUSED_SECONDS) -> None:
        with self._freed:
            for slot in (slot for slot in self.all if not slot.is_taken):
                slot.drop_build(unused_for)
                if slot is not self.all[0] and time.monotonic() - slot.since >= unused_for:
                    slot.supervisor.stop()

    def heartbeat(self) -> Heartbeat:
        """Return a heartbeat that describes the case that has run longest."""
        now, slots = time.monotonic(), self.all
        busy = min((slot for slot in slots if slot.case), key=lambda slot: slot.since, default=None)
        if not busy:
            return Heartbeat(UnitState.IDLE, now - max(slot.since for slot in slots))
        phase = busy.phase or busy.at_work.step.phase
        return Heartbeat(UnitState.BUSY, now - busy.since, busy.case, phase)
