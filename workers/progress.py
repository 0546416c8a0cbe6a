"""How slow work tells its caller that it is still going."""

from typing import Protocol

from suites.model.case import Phase

TICK_SECONDS = 0.2


class WaitObserver(Protocol):
    def on_wait(self, is_new: bool) -> None:
        """Called repeatedly while a lock is held by another process. `is_new` starts the time limit anew."""


class Progress(WaitObserver):
    """Receives the progress of a batch. This base class ignores it."""

    def tick(self) -> None:
        """Called every `TICK_SECONDS` at least, to renew the lease. If it raises, the work is abandoned."""

    def announce(self, case: str, phase: Phase | None = None) -> None:
        """Called when a case begins."""

    def on_wait(self, is_new: bool) -> None:
        self.tick()
