"""Finds a run that another process coordinates or did, and follows it."""

import itertools
import time
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from farm.history import History
from farm.model.records import Run
from farm.model.scoreboard import Scoreboard, is_running
from farm.runs.lifecycle import DisplayFor
from kernels.errors import ClfarmError, FarmError
from workers.transport.address import Address

if TYPE_CHECKING:
    from farm.remote.farm_history import FarmHistory
    from workers.transport.roster import Member

_POLL_SECONDS = 0.25
_MOST_RESULTS = 50_000  # For a frame, while it catches up.


class RunLookup:
    """A run, as late as this machine can have it."""

    def __init__(self, history: History, address_of: Callable[[str | None], Address | None]) -> None:
        """`address_of` gives the farm that the user named, and else the one whose URL it is given."""
        self._history, self._address_of = history, address_of
        self.address = address_of(None)
        self.farm_history = self._farm_history()

    def _farm_history(self) -> "FarmHistory | None":
        if not self.address:
            return None
        from farm.remote.farm_history import FarmHistory
        from workers.transport.server import Server

        return FarmHistory(Server(self.address), self._history)

    def find(self, name: str | None, warn: Callable[[str], None] | None = None) -> Run:
        """With `warn`, this machine's copy will do where the farm is away and there is no doubt which run."""
        run = self._history.get(name or "") if self.farm_history else self._history.find(name)
        # Whatever sweep this machine saw last, the farm may have a later one.
        is_settled = run is not None and run.id.startswith(name or "")
        try:
            if run and not self.farm_history:
                self.address = self._address_of(run.farm)
                self.farm_history = None if warn and run.finished and is_settled else self._farm_history()
            if self.farm_history:
                run = self.refreshed(run if run and is_settled else self.farm_history.find(name))
        except ClfarmError as error:
            if not (run and warn and is_settled):
                raise
            warn(f"{error}; this is the run as this machine last saw it")
        assert run
        if not run.farm:
            self.address = self.farm_history = None
        return run

    def refreshed(self, run: Run) -> Run:
        if not (self.farm_history and run.farm):
            return self._history.get(run.id) or run
        # First, or a run that finishes in between would seem to have lost its coordinator.
        alive = self.farm_history.alive()
        return self.farm_history.as_seen([self.farm_history.fetch(run.id) or run], alive)[0]

    def recent(self, limit: int, warn: Callable[[str], None]) -> list[Run]:
        """The newest first. The farm's are not copied yet."""
        if self.farm_history:
            from farm.remote.queries import ListRuns

            try:
                return [listed.run for listed in self.farm_history.listing(ListRuns(limit))]
            except FarmError as error:
                warn(f"{error}; only the runs that this machine has are looked at")
        return self._history.runs(limit)

    def copied(self, runs: Iterable[Run], warn: Callable[[str], None]) -> list[Run]:
        """Those of which this machine has a copy, or now gets one."""
        farm_history, found = self.farm_history, []
        for run in runs:
            own = self._history.get(run.id)
            if farm_history and run.farm and not (own and own.finished and own.epoch == run.epoch):
                try:
                    own = farm_history.fetch(run.id)
                except FarmError as error:
                    warn(f"{error}; only the runs that this machine has are looked at")
                    farm_history = None
            found += [own] if own else []
        return found

    def members(self, run: Run) -> "list[Member]":
        if not self.farm_history:
            return []
        from workers.transport.roster import Roster

        return [
            m for m in Roster(self.farm_history.server).members() if any(t.takes(m.unit) for t in run.targets)
        ]


def follow(run: Run, lookup: RunLookup, history: History, display_for: DisplayFor) -> Run:
    """Until it has finished, or has no coordinator and will get none."""
    answered = time.monotonic()
    while is_running(run):
        board = Scoreboard(run)
        with display_for(board) as display:
            # A new coordinator may have new targets, and fewer results.
            while is_running(run) and (run.epoch, run.parts) == (board.run.epoch, board.run.parts):
                results = list(itertools.islice(history.results_after(run, board.total.done), _MOST_RESULTS))
                board.add_all(results)
                time.sleep(_POLL_SECONDS)
                try:
                    members, trouble, run = lookup.members(run), "", lookup.refreshed(run)
                    answered = time.monotonic()
                except FarmError as error:
                    if time.monotonic() - answered > run.request.patience:
                        raise
                    members, trouble = [], str(error)
                if display:
                    display.show(results, members, trouble)
    return run
