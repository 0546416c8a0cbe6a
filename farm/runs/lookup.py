"""Finds a run that another process coordinates or has finished, and follows it."""

import itertools
import logging
import time
from collections.abc import Iterable, Iterator

from farm.config.farm_url import address_of
from farm.history import History
from farm.model.records import Result, Run
from farm.model.scoreboard import Scoreboard, is_running
from farm.remote.farm_history import FarmHistory
from farm.remote.queries import ListRuns
from farm.runs.display import DisplayFactory
from kernels.errors import ClfarmError, FarmError
from workers.transport.address import Address
from workers.transport.roster import Member, Roster
from workers.transport.server import Server

_POLL_SECONDS = 0.25
_MOST_RESULTS = 50_000  # Results are read in pieces of this size.
_ONLY_LOCAL = "%s; only the runs that this machine has are looked at"
_log = logging.getLogger(__name__)


class RunLookup:
    """Reads runs from this machine's history, and brings its copies of a farm's runs up to date."""

    def __init__(self, history: History, address: Address | None) -> None:
        self.history, self.address = history, address
        self.farm_history = FarmHistory(Server(address), history) if address else None

    def find(self, name: str | None, allow_stale: bool = True) -> Run:
        """From now on this lookup uses the farm of the run that it has found.

        With `allow_stale`, the local copy will do if the farm is away and the name can mean no other run.
        """
        run = self.history.get(name or "") if self.farm_history else self.history.find(name)
        # Whatever sweep this machine saw last, the farm may have a later one.
        is_settled = run is not None and run.id.startswith(name or "")
        try:
            if run and not self.farm_history:
                self.address = address_of(run.farm)
                if self.address and not (allow_stale and run.finished and is_settled):
                    self.farm_history = FarmHistory(Server(self.address), self.history)
            if self.farm_history:
                run = self.refreshed(run if run and is_settled else self.farm_history.find(name))
        except ClfarmError as error:
            if not (run and allow_stale and is_settled):
                raise
            _log.warning("%s; this is the run as this machine last saw it", error)
        assert run
        if not run.farm:
            self.address = self.farm_history = None
        return run

    def refreshed(self, run: Run) -> Run:
        if not (self.farm_history and run.farm):
            return self.history.get(run.id) or run
        # This comes first, or a run that finishes in between would seem to have lost its coordinator.
        alive = self.farm_history.alive()
        return self.farm_history.as_seen([self.farm_history.fetch(run.id) or run], alive)[0]

    def recent(self, limit: int, schedule: str | None = None, allow_stale: bool = True) -> list[Run]:
        """List runs, the newest first. This does not copy the results of a farm's runs."""
        if self.farm_history:
            try:
                return [listed.run for listed in self.farm_history.listing(ListRuns(limit, "", schedule))]
            except FarmError as error:
                if not allow_stale:
                    raise
                _log.warning(_ONLY_LOCAL, error)
        return self.history.runs(limit, schedule=schedule)

    def copied(self, runs: Iterable[Run]) -> list[Run]:
        """Copy the runs to this machine, and return those that it then has."""
        farm_history, found = self.farm_history, []
        for run in runs:
            own = self.history.get(run.id)
            if farm_history and run.farm and not (own and own.finished and own.epoch == run.epoch):
                try:
                    own = farm_history.fetch(run.id)
                except FarmError as error:
                    _log.warning(_ONLY_LOCAL, error)
                    farm_history = None
            found += [own] if own else []
        return found

    def poll(self, run: Run) -> Iterator[tuple[Run, list[Member], str]]:
        """Yield the run, its units and any trouble with the server, until the run has no coordinator."""
        answered = time.monotonic()
        while is_running(run):
            time.sleep(_POLL_SECONDS)
            try:
                members = Roster(self.farm_history.server).members(user=run.user) if self.farm_history else []
                run, trouble, answered = self.refreshed(run), "", time.monotonic()
            except FarmError as error:
                if time.monotonic() - answered > run.request.patience:
                    raise
                members, trouble = [], str(error)
            yield run, [m for m in members if any(target.takes(m.unit) for target in run.targets)], trouble

    def watch(self, run: Run, display_for: DisplayFactory) -> Run:
        """Show the run until it has ended, and return its last state."""
        updates = self.poll(run)
        while is_running(run):
            board = Scoreboard(run)
            with display_for(board) as display:
                for run, members, trouble in updates:
                    if (run.epoch, run.parts) != (board.run.epoch, board.run.parts):
                        break  # A new coordinator may have new targets, and fewer results.
                    board.add_all(results := self._next_results(run, board.total.done))
                    if display:
                        display.show(results, members, trouble)
        return run

    def follow(self, run: Run) -> Iterator[tuple[Run, list[Result]]]:
        """Yield the run's results as they arrive, each once, until the run has ended."""
        count, epoch, seen = 0, run.epoch, set[tuple[int, int]]()
        for latest in itertools.chain([run], (update[0] for update in self.poll(run))):
            if latest.epoch != epoch:  # A new coordinator may have its results in another order.
                count, epoch = 0, latest.epoch
            while results := self._next_results(latest, count):
                count += len(results)
                yield latest, [result for result in results if result.key not in seen]
                seen.update(result.key for result in results)

    def _next_results(self, run: Run, count: int) -> list[Result]:
        return list(itertools.islice(self.history.results_after(run, count), _MOST_RESULTS))
