"""Asks workers for the tests of a gtest program."""

import itertools
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from farm.muster import members_for
from farm.request import Request
from suites.model.case import Outcome
from suites.model.context import Context, digest
from workers.delivery import Sender
from workers.ledger import Ledger, Standing
from workers.protocol import PROGRAM_VERSION, Batch, Closed, Event, State, Unit
from workers.roster import Roster
from workers.server import Server, ServerError

_INSPECT_SECONDS = 1.0
_UNCLAIMED_SECONDS = 3.0
_MOST_TRIES = 8  # Long enough for a station that no longer hears its queue to be replaced.


@dataclass(slots=True)
class Answer:
    unit: Unit
    names: list[str] = field(default_factory=list)
    problem: str = ""
    is_whole: bool = False
    tries: int = 0
    asked: float = 0.0


class Lister:
    """A list comes through the ledger like any batch, in pages that bear the batch's number and count on."""

    _PAGES = 1 << 20  # Between the numbers of two batches.

    def __init__(self, server: Server, name: str, program: str, timeout: float | None) -> None:
        self._server, self._name, self._timeout = server, name, timeout
        self._ledger, self._context = Ledger(server, name), Context(program=program).encoded()
        self._numbers = itertools.count(0, self._PAGES)
        self._open: dict[int, Answer] = {}

    def answers(self, units: Sequence[Unit], tend: Callable[[], None]) -> list[Answer]:
        """From one unit of each worker and model, since a program may choose its tests by the device."""
        answers = [Answer(unit) for unit in {(u.worker, u.facts.model): u for u in units}.values()]
        inspected = time.monotonic()
        with closing(Sender(self._server)) as sender:
            try:
                while wanting := [one for one in answers if not (one.is_whole or one.problem)]:
                    tend()
                    for answer in wanting:
                        if all(answer is not one for one in self._open.values()):
                            self._ask(answer, sender)
                    for event in self._ledger.read(0.1):
                        self._hear(event)
                    if time.monotonic() - inspected > _INSPECT_SECONDS:
                        self._inspect()
                        inspected = time.monotonic()
            finally:
                with suppress(ServerError):
                    self._ledger.discard(self._open)
                    self._ledger.erase()
        return answers

    def _ask(self, answer: Answer, sender: Sender) -> None:
        answer.names, answer.tries, answer.asked = [], answer.tries + 1, time.monotonic()
        if answer.tries > _MOST_TRIES:
            answer.problem = "its worker does not answer"
            return
        number, context = next(self._numbers), digest(self._context)
        self._open[number] = answer
        self._ledger.publish(context, self._context)
        self._ledger.offer(number)
        order = Batch(
            run=self._name,
            number=number,
            trials=(),
            context=context,
            timeout=self._timeout,
            listing=True,
            protocol=PROGRAM_VERSION,
        )
        sender.send(order, answer.unit)

    def _hear(self, event: Event) -> None:
        if isinstance(event, Closed):
            if (answer := self._open.pop(event.batch, None)) and not answer.is_whole:
                answer.problem = event.refusal
        elif answer := self._open.get(event.trial - event.trial % self._PAGES):
            answer.names += event.tests
            answer.is_whole = event.finding.outcome is Outcome.PASS and not event.tests

    def _inspect(self) -> None:
        self._ledger.publish(digest(self._context), self._context)
        pulses = {unit.id: pulse for unit, pulse in Roster(self._server).members()}
        for number, standing in self._ledger.inspect(list(self._open), 0.0).items():
            answer = self._open[number]
            pulse = pulses.get(answer.unit.id)
            is_overdue = time.monotonic() - answer.asked > _UNCLAIMED_SECONDS
            if standing is Standing.OFFERED and is_overdue and not (pulse and pulse.state is State.BUSY):
                self._ledger.withdraw(number)


def tests_of(
    request: Request, server: Server, name: str, tend: Callable[[], None], warn: Callable[[str], None]
) -> tuple[list[str], list[str]]:
    """All that any unit lists, and why some models gave no list. `name` is for the ledger."""
    units = [unit for unit, pulse in members_for(request, Roster(server).members()) if pulse.is_healthy]
    answers = Lister(server, name, str(request.program), request.timeout).answers(units, tend)
    whole, gaps = [one for one in answers if one.is_whole], list[str]()
    covered = {one.unit.facts.model for one in whole}
    for one in answers:
        if not one.is_whole:
            tell = warn if one.unit.facts.model in covered else gaps.append
            tell(f"{one.unit.id} cannot list its tests: {one.problem}")
    return list(dict.fromkeys(test for one in whole for test in one.names)), gaps
