"""Memory that the executors of a host share, across workers and runs. A killed holder gives its part back."""

import fcntl
import math
import time

from workers.locks.files import lock_file, try_lock
from workers.progress import WaitObserver

_SHARES = 64
_USABLE = 0.75  # The rest is for the processes themselves, and for cases too small to be counted.
_SMALLEST = 1 / 8  # A case that needs less than this part of a share is not counted.


class MemoryBudget:
    """Each share is a lock file. A waiting process keeps newcomers out, so large cases are not starved."""

    def __init__(self, name: str, total: int, observer: WaitObserver) -> None:
        self._name, self._share, self._observer = f"memory.{name}", _USABLE * total / _SHARES, observer
        self._files: list[int] = []
        self._held: list[int] = []

    def _shares(self, size: int) -> int:
        """A case that needs more than there is runs alone."""
        return min(_SHARES, math.ceil(size / self._share)) if size >= _SMALLEST * self._share else 0

    def covers(self, size: int) -> bool:
        return self._shares(size) <= len(self._held)

    def take(self, size: int) -> None:
        """Release all of this budget first, or two processes that need more would wait for each other."""
        if not (wanted := self._shares(size)):
            return
        self._files = self._files or [lock_file(f"{self._name}.{part}") for part in ("gate", *range(_SHARES))]
        gate, *shares = self._files
        try:
            while not (try_lock(gate) and self._gather(shares, wanted)):
                self._observer.on_wait(is_new=True)  # A large case may rightly wait for long.
                time.sleep(0.02)
        finally:
            fcntl.flock(gate, fcntl.LOCK_UN)

    def _gather(self, shares: list[int], wanted: int) -> bool:
        for share in shares:
            if len(self._held) < wanted and share not in self._held and try_lock(share):
                self._held.append(share)
        return len(self._held) == wanted

    def release(self) -> None:
        while self._held:
            fcntl.flock(self._held.pop(), fcntl.LOCK_UN)
