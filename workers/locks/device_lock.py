"""Lets one executor time a kernel while no other on its host disturbs it.

They agree through lock files, so that this holds across workers and runs, and a killed holder lets go.
"""

import fcntl
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from workers.locks.files import lock_file, try_lock
from workers.protocol import DeviceLocation

WAIT_SECONDS = 120.0


class _ReadWriteLock:
    """Many may share it, or one may have it alone. Whoever waits to be alone stops newcomers at a gate."""

    def __init__(self, name: str) -> None:
        self._gate, self._lock = (lock_file(f"{name}.{part}") for part in ("gate", "lock"))

    def take(self, how: int, waiting: Callable[[bool], None]) -> bool:
        """False if it stayed taken for too long. The work then goes on without it."""
        deadline = time.monotonic() + WAIT_SECONDS
        try:
            passed = _lock(self._gate, fcntl.LOCK_EX, deadline, waiting)
            return passed and _lock(self._lock, how, deadline, waiting)
        finally:
            fcntl.flock(self._gate, fcntl.LOCK_UN)

    def release(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)


def _lock(
    descriptor: int, how: int, deadline: float, waiting: Callable[[bool], None], pause: float = 0.002
) -> bool:
    told = False
    while time.monotonic() < deadline:
        if try_lock(descriptor, how):
            return True
        waiting(told)
        told = True
        time.sleep(pause)
    return False


class DeviceLock:
    def __init__(
        self, device: DeviceLocation, waiting: Callable[[], None], tick: Callable[[], None] = lambda: None
    ) -> None:
        """`waiting` is called as a wait begins, and `tick` all through it."""
        self._waiting = lambda told: tick() if told else waiting()
        # Every case takes the cores, for its reference if not for its kernels.
        own = [] if device.facts.kind == "cpu" else [f"{device.facts.model}.{device.index}"]
        self._resources = [_ReadWriteLock(name) for name in (*own, "cores")]
        self._launches, self._is_launching = lock_file(f"{own[0]}.launches") if own else None, False

    def launching(self, is_launching: bool) -> None:
        """A GPU runs one executor's launches at a time, so that their times and deadlines are their own."""
        if self._launches is None or is_launching == self._is_launching:
            return
        if is_launching:
            _lock(self._launches, fcntl.LOCK_EX, time.monotonic() + WAIT_SECONDS, self._waiting, 0.0002)
        else:
            fcntl.flock(self._launches, fcntl.LOCK_UN)
        self._is_launching = is_launching

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Around each trial."""
        with ExitStack() as stack:
            for resource in self._resources:
                resource.take(fcntl.LOCK_SH, self._waiting)
                stack.callback(resource.release)
            stack.callback(self.launching, False)
            yield

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Inside a trial, and at its end. Gives whether we really are alone on the device."""
        self.launching(False)
        for resource in self._resources:
            resource.release()
        try:
            yield self._resources[0].take(fcntl.LOCK_EX, self._waiting)
        finally:
            self._resources[0].release()
