"""Asks units what only they can know ahead of a run: a program's tests, or their device under a build."""

import itertools
import secrets
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field

from farm.scheduler.availability import FarmAccess
from kernels.devices import DeviceFacts
from suites.model.case import Outcome
from suites.model.context import Context, digest
from workers.protocol import PROGRAM_VERSION, BatchClosed, Event, TrialBatch, Unit, UnitState
from workers.transport.batch_tracker import BatchState, BatchTracker
from workers.transport.roster import Roster
from workers.transport.task_queue import BatchSender

_INSPECT_SECONDS = 1.0
_UNCLAIMED_SECONDS = 3.0
_MOST_TRIES = 8  # Long enough for a unit worker that no longer reads its queue to be replaced.


@dataclass(slots=True, eq=False)
class Listing:
    unit: Unit
    names: list[str] = field(default_factory=list)
    device: DeviceFacts | None = None
    problem: str = ""
    is_whole: bool = False
    tries: int = 0
    asked: float = 0.0


class Inquiry:
    """A list is requested like any batch. It arrives in pages, numbered upwards from the batch's number."""

    _PAGES = 1 << 20  # Batches are numbered this far apart, to leave room for their pages.

    def __init__(self, farm: FarmAccess, context: Context, timeout: float | None) -> None:
        self._farm, self._name, self._timeout = farm, f"inquiry.{secrets.token_hex(8)}", timeout
        self._tracker, self._context = BatchTracker(farm.server, self._name), context.encoded()
        self._numbers = itertools.count(0, self._PAGES)
        self._open: dict[int, Listing] = {}

    def listings(self, units: Sequence[Unit]) -> list[Listing]:
        listings, inspected = list(map(Listing, units)), time.monotonic()
        with closing(BatchSender(self._farm.server)) as sender, ExitStack() as stack:
            stack.callback(self._tracker.close, self._open)
            while wanting := [listing for listing in listings if not (listing.is_whole or listing.problem)]:
                self._farm.supervise()
                for listing in wanting:
                    if listing not in self._open.values():
                        self._ask(listing, sender)
                for event in self._tracker.read(0.1):
                    self._handle(event)
                if time.monotonic() - inspected > _INSPECT_SECONDS:
                    self._inspect()
                    inspected = time.monotonic()
        return listings

    def _ask(self, listing: Listing, sender: BatchSender) -> None:
        listing.names, listing.tries, listing.asked = [], listing.tries + 1, time.monotonic()
        if listing.tries > _MOST_TRIES:
            listing.problem = "its worker does not answer"
            return
        number, context = next(self._numbers), digest(self._context)
        self._open[number] = listing
        self._tracker.publish(context, self._context)
        self._tracker.offer(number)
        order = TrialBatch(
            run=self._name,
            number=number,
            trials=(),
            context=context,
            timeout=self._timeout,
            listing=True,
            protocol=PROGRAM_VERSION,
        )
        sender.send([(order, listing.unit)])

    def _handle(self, event: Event) -> None:
        if isinstance(event, BatchClosed):
            if (listing := self._open.pop(event.batch, None)) and not listing.is_whole:
                listing.problem = event.refusal
        elif listing := self._open.get(event.trial - event.trial % self._PAGES):
            listing.names += event.tests
            listing.device = event.device
            listing.is_whole = event.finding.outcome is Outcome.PASS and not event.tests

    def _inspect(self) -> None:
        self._tracker.publish(digest(self._context), self._context)
        members = Roster(self._farm.server).members(user=self._farm.user)
        busy = {unit.id for unit, beat in members if beat.state is UnitState.BUSY}
        for number, state in self._tracker.inspect(list(self._open), 0.0).items():
            listing = self._open[number]
            is_overdue = time.monotonic() - listing.asked > _UNCLAIMED_SECONDS
            if state is BatchState.OFFERED and is_overdue and listing.unit.id not in busy:
                self._tracker.withdraw(number)
