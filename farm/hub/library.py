"""The farm's history as any client sees it: what the desks have, copied into its own on demand."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from farm.history import History
from farm.history.copying import Mark, Parcel, mark_of, unpack
from farm.history.pruning import was_pruned
from farm.hub.orders import Orders
from farm.hub.presence import Presence, present
from farm.hub.questions import Asker, Fetch, Listed, Listing, Question, Stock, Unanswered
from farm.naming import find_run
from farm.records import Run
from farm.scoreboard import Score
from kernels.errors import FarmError
from workers.server import Server

NO_SERVE = "no `clfarm serve` is running on the farm"

_HAND_OVER_SECONDS = 15.0  # Without progress.
_REPORT_SECONDS = 60.0

_log = logging.getLogger(__name__)


class Library:
    def __init__(self, server: Server, history: History) -> None:
        self.server, self._history, self._asker = server, history, Asker(server)

    def serves(self) -> list[Presence]:
        return [one for one in present(self.server) if one.run is None]

    def ask_serves(self, question: Question, kind: Any, seconds: float = 20.0) -> list[Any]:
        """The answers of those that gave one. Raises if none did."""
        answers, problem = [], NO_SERVE
        for serve in self.serves():
            try:
                answers.append(self._asker.ask(serve, question, kind, seconds))
            except Unanswered as error:
                problem = str(error)
        if not answers:
            raise Unanswered(problem)
        return answers

    def listing(self, question: Listing) -> list[Listed]:
        """The latest state of each run that `clfarm serve`, a coordinator or this machine has."""
        history, found = self._history, list[Listed]()
        for run in history.runs(-1, question.prefix, question.schedule):
            if run.farm == str(self.server.address) and len(found) < question.limit:
                score = Score.of(history.counts(run)) if question.scored else None
                found.append(Listed(run, mark_of(history, run.id), score))
        try:
            found += [one for answer in self.ask_serves(question, list[Listed]) for one in answer]
        except Unanswered as error:
            if question.schedule:  # An older sweep must not pass for last night's.
                raise FarmError(
                    f"{error}, so its sweeps cannot be looked up; name the run by its id"
                ) from None
            if not question.prefix:
                _log.warning("%s, so only this machine's runs and those that go on are known", error)
        for coordinator in present(self.server):
            with suppress(Unanswered):
                found += self._asker.ask(coordinator, question, list[Listed]) if coordinator.run else []
        latest = {one.run.id: one for one in sorted(found, key=lambda one: one.mark)}
        return sorted(latest.values(), key=lambda one: -one.run.started)[: question.limit]

    def find(self, name: str | None) -> Run:
        """Our copy of it, which `fetch` brings up to date."""

        def runs(limit: int, prefix: str, schedule: str | None) -> list[Run]:
            found = [one.run for one in self.listing(Listing(limit, prefix, schedule))]
            return found or (self._history.runs(limit, prefix) if prefix else [])

        run_id = find_run(name, runs).id
        if not (run := self._history.get(run_id) or self.fetch(run_id)):
            raise FarmError(f"whoever had run {run_id} has gone; try again")
        return run

    def fetch(self, run_id: str) -> Run | None:
        desks = present(self.server)
        own = [desk for desk in desks if desk.run == run_id]
        if not any(self.copy(desk, run_id) for desk in own):
            for desk in desks:
                if desk not in own:
                    self.copy(desk, run_id)
        return self._history.get(run_id)

    def copy(self, desk: Presence, run_id: str) -> bool:
        """Whether ours is now as late as that desk's."""
        with suppress(Unanswered):
            while True:
                question = Fetch(run_id, mark_of(self._history, run_id))
                parcel: Parcel | None = self._asker.ask(desk, question, Parcel | None)
                if parcel is None or parcel.run.id != run_id:
                    break
                # The coordinator's URL for the farm may be of no use here, and must not get our password.
                unpack(self._history, replace(parcel, run=replace(parcel.run, farm=str(self.server.address))))
                if parcel.is_last:
                    return True
        return False

    def copy_all(self, desk: Presence) -> None:
        for run_id, mark in self._asker.ask(desk, Stock(), dict[str, Mark]).items():
            if mark > mark_of(self._history, run_id) and not was_pruned(self._history, run_id):
                self.copy(desk, run_id)

    def hand_over(self, run: Run) -> bool:
        """Wait until a `clfarm serve` has all that we have of it. Our desk must be open."""
        own, best, since = mark_of(self._history, run.id), Mark(), time.monotonic()
        while time.monotonic() - since < _HAND_OVER_SECONDS:
            for stock in self.ask_serves(Stock(run.id), dict[str, Mark]):
                if (mark := stock.get(run.id, Mark())) > best:
                    best, since = mark, time.monotonic()
            if best >= own:
                return True
            time.sleep(0.05)
        return False

    def is_ordered(self, name: str) -> bool:
        """Of a run or a schedule. It waits for the deputy of a finished run, which has only to report."""
        deadline = time.monotonic() + _REPORT_SECONDS
        while order := next((one for one in Orders(self.server).all() if name in (one.run, one.field)), None):
            listed = self.listing(Listing(1, order.run))
            if not (listed and listed[0].run.finished) or time.monotonic() > deadline:
                return True
            time.sleep(0.1)
        return False

    def as_seen(self, runs: Sequence[Run], alive: set[str | None] | None = None) -> list[Run]:
        """So that `is_running` is right about coordinators on other machines."""
        alive = self.alive() if alive is None else alive
        return [run if run.finished or not run.farm else _located(run, alive) for run in runs]

    def alive(self) -> set[str | None]:
        """The runs that have a coordinator, or that `clfarm serve` will find one for."""
        return {one.run for one in present(self.server)} | {order.run for order in Orders(self.server).all()}


def _located(run: Run, alive: Iterable[str | None]) -> Run:
    return replace(run, host="") if run.id in alive else replace(run, pid=0)
