"""Lets one executor time a kernel while no other on its host disturbs it.

They agree through lock files, so that this holds across workers and runs, and a killed holder lets go.
"""

import fcntl
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from workers.locks.files import lock_file, try_lock
from workers.progress import WaitObserver
from workers.protocol import DeviceLocation

WAIT_SECONDS = 120.0


class _ReadWriteLock:
    """Many processes may share it, or one may hold it alone. A waiting writer keeps new readers out."""

    def __init__(self, name: str) -> None:
        self._gate, self._lock = (lock_file(f"{name}.{part}") for part in ("gate", "lock"))

    def take(self, how: int, observer: WaitObserver) -> bool:
        """Return False if the lock stayed taken for too long. The work then goes on without it."""
        deadline = time.monotonic() + WAIT_SECONDS
        try:
            passed = _lock(self._gate, fcntl.LOCK_EX, deadline, observer)
            return passed and _lock(self._lock, how, deadline, observer)
        finally:
            fcntl.flock(self._gate, fcntl.LOCK_UN)

    def release(self) -> None:
        fcntl.flock(self._lock, fcntl.LOCK_UN)


def _lock(descriptor: int, how: int, deadline: float, observer: WaitObserver, pause: float = 0.002) -> bool:
    is_new = True
    while time.monotonic() < deadline:
        if try_lock(descriptor, how):
            return True
        observer.on_wait(is_new)
        is_new = False
        time.sleep(pause)
    return False


class DeviceLock:
    def __init__(self, device: DeviceLocation, observer: WaitObserver) -> None:
        self._observer = observer
        # Every case takes the cores, for its reference if not for its kernels.
        own = [device.lock_name] if device.lock_name else []
        self._resources = [_ReadWriteLock(name) for name in (*own, "cores")]
        self._launches, self._is_launching = lock_file(f"{own[0]}.launches") if own else None, False

    def launching(self, is_launching: bool) -> None:
        """A GPU runs one executor's launches at a time, so that their times and deadlines are their own."""
        if self._launches is None or is_launching == self._is_launching:
            return
        if is_launching:
            _lock(self._launches, fcntl.LOCK_EX, time.monotonic() + WAIT_SECONDS, self._observer, 0.0002)
        else:
            fcntl.flock(self._launches, fcntl.LOCK_UN)
        self._is_launching = is_launching

    @contextmanager
    def sharing(self) -> Iterator[None]:
        """Hold this around each trial, to keep out of the way of a kernel that is being timed."""
        with ExitStack() as stack:
            for resource in self._resources:
                resource.take(fcntl.LOCK_SH, self._observer)
                stack.callback(resource.release)
            stack.callback(self.launching, False)
            yield

    @contextmanager
    def alone(self) -> Iterator[bool]:
        """Hold this at the end of a trial, to time a kernel. It gives whether we really are alone."""
        self.launching(False)
        for resource in self._resources:
            resource.release()
        try:
            yield self._resources[0].take(fcntl.LOCK_EX, self._observer)
        finally:
            self._resources[0].release()
