"""A worker's hold on one batch."""

import secrets
import time
from contextlib import suppress

from msgspec.structs import replace

from workers.protocol import Report
from workers.transport.batch_tracker import BatchTracker
from workers.transport.server import ServerError

_COMMIT_SECONDS = 0.1
_RENEW_SECONDS = 1.0
_OUTAGE_SECONDS = 20.0
_LONGEST_MESSAGE = 1 << 16  # A build log has no limit, and an event has one.


class LeaseLost(Exception):
    """Another worker holds the batch now, or its run is over."""


class Lease:
    """Collects reports and commits them several times a second. It survives a short loss of the server."""

    def __init__(self, tracker: BatchTracker, batch: int) -> None:
        self._tracker, self._batch, self._token = tracker, batch, secrets.token_hex(8)
        self._reports: list[Report] = []
        self._tried = self._confirmed = time.monotonic()

    def add(self, report: Report) -> None:
        if len(message := report.finding.message) > _LONGEST_MESSAGE:
            cut = f"{message[:_LONGEST_MESSAGE]}\nand {len(message) - _LONGEST_MESSAGE:,} more characters"
            report = replace(report, finding=replace(report.finding, message=cut))
        self._reports.append(report)
        self.tick()

    def tick(self) -> None:
        if time.monotonic() - self._tried >= (_COMMIT_SECONDS if self._reports else _RENEW_SECONDS):
            self._try()

    def confirm(self) -> None:
        """Return only when the batch tracker has our claim and all our reports."""
        while not self._try():
            time.sleep(0.2)

    def hand_back(self, refusal: str = "") -> None:
        """Give the rest of the batch back, without waiting for the lease to run out."""
        with suppress(ServerError):
            self._tracker.hold(self._batch, self._token, self._reports)
            self._tracker.hand_back(self._batch, self._token, refusal)

    def _try(self) -> bool:
        try:
            held = self._tracker.hold(self._batch, self._token, self._reports)
        except ServerError:
            self._tried = time.monotonic()
            if self._tried - self._confirmed > _OUTAGE_SECONDS:
                raise LeaseLost from None
            return False
        if not held:
            raise LeaseLost
        self._reports = []
        self._tried = self._confirmed = time.monotonic()
        return True
