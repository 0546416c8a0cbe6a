"""A user's way to one farm, its units and its past runs."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Self

from msgspec.structs import replace

from farm.client.run_filter import RunFilter
from farm.client.sweeps import Sweeps
from farm.config.farm_url import address_of
from farm.config.options import Options
from farm.config.plans import RunPlan, plan_of
from farm.history import History, retention, totals
from farm.history.flakes import Flake
from farm.history.trends import Night
from farm.local.machine import discover, usable_units
from farm.model.records import Run
from farm.model.scoreboard import Score, Scoreboard, is_running, status_name, status_of
from farm.model.targets import check_selectors, chosen, matching
from farm.model.verdicts import Status
from farm.remote.orders import Orders
from farm.remote.queries import ListFlakes, ListNights, ListRuns, PruneRuns
from farm.reports.result_files import ResultFiles
from farm.runs.lookup import RunLookup
from kernels.errors import InputError
from workers.protocol import Heartbeat, Unit
from workers.transport.address import Address
from workers.transport.roster import Member, Roster
from workers.transport.server import Server

if TYPE_CHECKING:
    from farm.triage.groups import Group

_CANCEL_SECONDS = 15.0
_SEARCHED = 5000  # Runs, for a filter.
_SUMMARY_SECONDS = 300.0  # The first time, it may have to read every result.
_PRUNE_SECONDS = 3600.0
_log = logging.getLogger(__name__)


class Client:
    """Without a URL, the farm is this machine. A client opens only what is used, and is for one thread."""

    result_files = ResultFiles.checked

    def __init__(self, url: str | None) -> None:
        self.url = url

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "history" in vars(self):
            self.history.db.close()

    @cached_property
    def address(self) -> Address | None:
        return address_of(self.url)

    @cached_property
    def history(self) -> History:
        return History()

    @cached_property
    def lookup(self) -> RunLookup:
        return RunLookup(self.history, self.address)

    @cached_property
    def server(self) -> Server | None:
        return Server(self.address) if self.address else None

    @cached_property
    def sweeps(self) -> Sweeps:
        return Sweeps(self.require_server("a schedule"), self.history)

    def require_server(self, needed_by: str) -> Server:
        if not self.server:
            raise InputError(f"{needed_by} needs a farm: give --farm URL, or set CLFARM_URL")
        return self.server

    def plan(self, options: Options) -> RunPlan:
        plan = plan_of(options)
        if self.url:
            plan.whole.check_fits_shared_farm()
        return plan

    def units(self, selectors: Sequence[str] = ()) -> dict[Unit, Heartbeat | None]:
        """Return the units that the selectors mean, or else all. Only those of a farm have heartbeats."""
        if self.server:
            units: dict[Unit, Heartbeat | None] = dict(Roster(self.server).members())
            if not units and (retired := Roster(self.server).units()):
                _log.warning("%s is retired; `clfarm restore` brings it back", retired[0].id)
        else:
            units = dict.fromkeys(usable_units(discover().result()))
        check_selectors(list(units), selectors)
        return {unit: units[unit] for unit in chosen(list(units), selectors)} if selectors else units

    def named_members(self, selectors: Sequence[str], retired: bool) -> tuple[Roster, list[Member]]:
        """Here a worker's whole name means that worker alone, so that retiring lab1 spares lab10."""
        roster = Roster(self.require_server("this command"))
        members, named = roster.members(retired), set[Unit]()
        check_selectors(units := [member.unit for member in members], selectors, option="")
        for selector in selectors:
            own = [unit for unit in units if unit.worker.casefold() == selector.casefold()]
            named.update(own or matching(units, selector))
        return roster, [member for member in members if member.unit in named]

    def runs(self, limit: int, wanted: RunFilter | None = None) -> list[tuple[Run, Score]]:
        """List the runs, the newest first."""
        if not (wanted and any(wanted)):
            return self._scored(ListRuns(limit, scored=True))
        candidates = filter(wanted.may_keep, self.lookup.recent(_SEARCHED, wanted.schedule))
        scored = (pair for run in candidates for pair in self._scored(ListRuns(1, run.id, scored=True)))
        return list(islice((pair for pair in scored if wanted.status in (None, status_name(*pair))), limit))

    def _scored(self, query: ListRuns) -> list[tuple[Run, Score]]:
        if not (farm_history := self.lookup.farm_history):
            runs = self.history.runs(query.limit, query.prefix)
            return [(run, totals.score_of(run, self.history)) for run in runs]
        listed = farm_history.listing(query)
        runs = farm_history.as_seen([entry.run for entry in listed])
        return [(run, entry.score or Score()) for run, entry in zip(runs, listed, strict=True)]

    def nights(self, query: ListNights) -> list[Night]:
        """`clfarm serve` works them out, which spares copying its sweeps."""
        if not (farm_history := self.lookup.farm_history):
            return query.answer(self.history)
        nights: list[Night] = max(farm_history.ask_daemons(query, list[Night], _SUMMARY_SECONDS), key=len)
        runs = farm_history.as_seen([night.run for night in nights])
        return [replace(night, run=run) for night, run in zip(nights, runs, strict=True)]

    def flakes(self, query: ListFlakes) -> list[Flake]:
        if not (farm_history := self.lookup.farm_history):
            return query.answer(self.history)
        flakes: list[Flake] = max(farm_history.ask_daemons(query, list[Flake], _SUMMARY_SECONDS), key=len)
        return flakes

    def triage(self, name: str | None) -> "tuple[Run, list[Group]]":
        from farm.triage.origins import traced_groups

        run = self.find_for_report(name)
        return run, traced_groups(run, self.lookup)

    def find_for_report(self, name: str | None) -> Run:
        """Find a run, and warn if it lacks results."""
        run = self.lookup.find(name)
        if missing := run.expected - self.history.done(run):
            _log.warning("run %s lacks %s of its %s results", run.id, f"{missing:,}", f"{run.expected:,}")
        return run

    def wait(self, run: Run) -> Status:
        for latest, _, _ in self.lookup.poll(run):
            run = latest
        return status_of(run, totals.score_of(run, self.history))

    @contextmanager
    def scoreboard(self, run: Run) -> Iterator[Scoreboard]:
        """Inside the block, history shows just the results that the scoreboard has counted."""
        with self.history.snapshot():
            yield (board := totals.board_of(run, self.history))
        totals.keep(board, self.history)

    def cancel(self, run: Run) -> bool:
        """Ask the run's coordinator to stop, and return whether it has done so after a short wait."""
        if not is_running(run):
            return True
        if self.lookup.farm_history:
            Orders(self.lookup.farm_history.server).set_cancelled(run.id, True)
        else:
            self.history.cancel(run)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while is_running(run := self.lookup.refreshed(run)) and time.monotonic() < deadline:
            time.sleep(0.1)
        return not is_running(run)

    def prune(self, before: float, keep: int, dry_run: bool) -> list[str]:
        """Remove the runs that started `before` a time, except the newest `keep`, and return their ids."""
        if farm_history := self.lookup.farm_history:
            answers = farm_history.ask_daemons(PruneRuns(before, keep, dry_run), list[str], _PRUNE_SECONDS)
            return sorted({run for answer in answers for run in answer})
        old = retention.prunable(self.history.runs(), before, keep)
        retention.prune(self.history, [] if dry_run else old)
        return [run.id for run in reversed(old)]
