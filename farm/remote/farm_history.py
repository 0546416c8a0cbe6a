"""Reads a shared farm's history, by asking its peers and copying runs into the local history."""

import logging
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from farm.history import History
from farm.history.replication import CopyPosition, RunChunk, position_of, write_chunk
from farm.history.retention import was_pruned
from farm.history.totals import score_of
from farm.model.records import Run
from farm.model.run_names import find_run
from farm.remote.orders import Orders
from farm.remote.presence import Peer, list_peers
from farm.remote.queries import FetchRun, ListedRun, ListPositions, ListRuns, Query, QueryClient, Unanswered
from kernels.errors import FarmError
from workers.transport.server import Server

NO_SERVE = "no `clfarm serve` is running on the farm"

_HAND_OVER_SECONDS = 15.0  # Without progress.
_REPORT_SECONDS = 60.0

_log = logging.getLogger(__name__)


class FarmHistory:
    def __init__(self, server: Server, history: History) -> None:
        self.server, self._history, self._client = server, history, QueryClient(server)

    def daemons(self) -> list[Peer]:
        return [peer for peer in list_peers(self.server) if peer.run is None]

    def ask_daemons(self, query: Query, kind: Any, seconds: float = 20.0) -> list[Any]:
        """Ask every `clfarm serve`, and return the answers that came. Raises if none came."""
        answers, problem = [], NO_SERVE
        for serve in self.daemons():
            try:
                answers.append(self._client.ask(serve, query, kind, seconds))
            except Unanswered as error:
                problem = str(error)
        if not answers:
            raise Unanswered(problem)
        return answers

    def listing(self, query: ListRuns) -> list[ListedRun]:
        """List the latest state of each run that `clfarm serve`, a coordinator or this machine has."""
        history, found = self._history, list[ListedRun]()
        for run in history.runs(-1, query.prefix, query.schedule):
            if run.farm == str(self.server.address) and len(found) < query.limit:
                score = score_of(run, history) if query.scored else None
                found.append(ListedRun(run, position_of(history, run.id), score))
        try:
            found += [listed for answer in self.ask_daemons(query, list[ListedRun]) for listed in answer]
        except Unanswered as error:
            if query.schedule:  # An older sweep must not pass for last night's.
                raise FarmError(
                    f"{error}, so its sweeps cannot be looked up; name the run by its id"
                ) from None
            if not query.prefix:
                _log.warning("%s, so only this machine's runs and those that go on are known", error)
        for coordinator in list_peers(self.server):
            with suppress(Unanswered):
                found += self._client.ask(coordinator, query, list[ListedRun]) if coordinator.run else []
        latest = {listed.run.id: listed for listed in sorted(found, key=lambda listed: listed.position)}
        return sorted(latest.values(), key=lambda listed: -listed.run.started)[: query.limit]

    def find(self, name: str | None) -> Run:
        """Find a run by name and return the local copy, which `fetch` brings up to date."""

        def runs(limit: int, prefix: str, schedule: str | None) -> list[Run]:
            found = [listed.run for listed in self.listing(ListRuns(limit, prefix, schedule))]
            return found or (self._history.runs(limit, prefix) if prefix else [])

        run_id = find_run(name, runs).id
        if not (run := self._history.get(run_id) or self.fetch(run_id)):
            raise FarmError(f"whoever had run {run_id} has gone; try again")
        return run

    def fetch(self, run_id: str) -> Run | None:
        peers = list_peers(self.server)
        own = [peer for peer in peers if peer.run == run_id]
        if not any(self.copy(peer, run_id) for peer in own):
            for peer in peers:
                if peer not in own:
                    self.copy(peer, run_id)
        return self._history.get(run_id)

    def copy(self, peer: Peer, run_id: str) -> bool:
        """Copy a run from a peer. Return whether the local copy is now as late as the peer's."""
        with suppress(Unanswered):
            while True:
                query = FetchRun(run_id, position_of(self._history, run_id))
                chunk: RunChunk | None = self._client.ask(peer, query, RunChunk | None)
                if chunk is None or chunk.run.id != run_id:
                    break
                # The coordinator's URL for the farm may be of no use here, and must not get our password.
                run = replace(chunk.run, farm=str(self.server.address))
                write_chunk(self._history, replace(chunk, run=run))
                if chunk.is_last:
                    return True
        return False

    def catch_up(self, peer: Peer, everything: bool) -> None:
        """Copy the run that the peer coordinates and, with `everything`, all else that is newer there."""
        if peer.run:
            self.copy(peer, peer.run)
        positions = self._client.ask(peer, ListPositions(), dict[str, CopyPosition]) if everything else {}
        for run_id, position in positions.items():
            if position > position_of(self._history, run_id) and not was_pruned(self._history, run_id):
                self.copy(peer, run_id)

    def hand_over(self, run: Run) -> bool:
        """Wait until a `clfarm serve` has copied the run. It reads from our query server, so start that."""
        own, best, since = position_of(self._history, run.id), CopyPosition(), time.monotonic()
        while time.monotonic() - since < _HAND_OVER_SECONDS:
            for stock in self.ask_daemons(ListPositions(run.id), dict[str, CopyPosition]):
                if (position := stock.get(run.id, CopyPosition())) > best:
                    best, since = position, time.monotonic()
            if best >= own:
                return True
            time.sleep(0.05)
        return False

    def is_ordered(self, name: str) -> bool:
        """Whether a run or a schedule has an order. It waits for the report of a run that has finished."""
        deadline = time.monotonic() + _REPORT_SECONDS
        while order := next(
            (placed for placed in Orders(self.server).all() if name in (placed.run, placed.field)), None
        ):
            listed = self.listing(ListRuns(1, order.run))
            if not (listed and listed[0].run.finished) or time.monotonic() > deadline:
                return True
            time.sleep(0.1)
        return False

    def as_seen(self, runs: Sequence[Run], alive: set[str | None] | None = None) -> list[Run]:
        """Mark runs so that `is_running` is right about coordinators on other machines."""
        alive = self.alive() if alive is None else alive
        return [run if run.finished or not run.farm else _located(run, alive) for run in runs]

    def alive(self) -> set[str | None]:
        """Return the runs that have a coordinator, or for which `clfarm serve` will start one."""
        coordinated = {peer.run for peer in list_peers(self.server)}
        return coordinated | {order.run for order in Orders(self.server).all()}


def _located(run: Run, alive: Iterable[str | None]) -> Run:
    return replace(run, host="") if run.id in alive else replace(run, pid=0)
