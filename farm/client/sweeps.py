"""Adds, lists, fires and removes the schedules of a shared farm."""

import logging
import time
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import msgspec

from farm.config.plans import key_values
from farm.history import History
from farm.remote.farm_history import NO_SERVE, FarmHistory
from farm.remote.orders import Orders, sweep_order, with_labels
from farm.remote.presence import list_peers
from farm.remote.queries import CheckPlan, ListRuns
from farm.remote.schedules import Schedule, check, plan_to_sweep, slots, zone_of
from kernels.errors import FarmError, InputError
from workers.transport.server import Server

_NOTHING_FIRES = f"{NO_SERVE}, and nothing fires until one is"
_UNKNOWN = "no schedule is named {}; `clfarm schedule list` lists them"
_log = logging.getLogger(__name__)


class Sweeps:
    def __init__(self, server: Server, history: History) -> None:
        self._server, self._orders, self._farm_history = server, Orders(server), FarmHistory(server, history)

    def add(self, schedule: Schedule) -> tuple[bool, datetime]:
        """Return whether it replaced another schedule, and when it first fires."""
        from farm.scheduler.workload import workloads_of

        check(schedule, time.time())
        daemons = self._farm_history.daemons()
        if Path(schedule.plan).exists() or not daemons:
            plan = plan_to_sweep(schedule.plan)
            if not plan.options.get("prepare"):  # Else its files may not be there yet.
                workloads_of(plan.parts)
        if daemons:
            try:
                self._farm_history.ask_daemons(CheckPlan(schedule.plan), None)
            except FarmError as error:
                raise InputError(f"{error}. A sweep reads its plan on that machine") from None
        else:
            _log.warning(_NOTHING_FIRES)
        if any(stored.paused for stored in self._orders.schedules() if stored.name == schedule.name):
            _log.warning("%s stays paused until `clfarm schedule resume %s`", schedule.name, schedule.name)
            schedule = schedule.with_pause(True)
        replaced = self._orders.add_schedule(schedule, now := self._server.time())
        return replaced, datetime.fromtimestamp(next(slots(schedule, now)), zone_of(schedule))

    def rows(self) -> list[dict[str, object]]:
        """Return each schedule's fields, with its next slot and the sweep that is running."""
        rows, running = [], {order.field: order.run for order in self._orders.all()}
        for schedule in self._orders.schedules():
            slot = self._orders.next_slot(schedule)
            state = {"next": slot and slot.isoformat(), "running": running.get(schedule.name)}
            rows.append(msgspec.structs.asdict(schedule) | state)
        if rows and all(peer.run for peer in list_peers(self._server)):
            _log.warning(_NOTHING_FIRES)
        return rows

    def run_now(self, name: str, labels: Iterable[str] = ()) -> str:
        """Start a sweep, and return its id."""
        orders, farm_history, schedule = self._orders, self._farm_history, self._named(name)
        if not farm_history.daemons():
            raise FarmError(f"{NO_SERVE} to run it")
        order = with_labels(sweep_order(schedule, self._server.time()), key_values(labels, "--label"))
        if farm_history.is_ordered(name) or not orders.place(order):
            raise InputError(f"a sweep of {name} is running already; `clfarm watch {name}` follows it")
        # Wait for it, so that the next command of a script finds it under the schedule's name.
        while order in orders.all() and not farm_history.listing(ListRuns(1, order.run, name)):
            time.sleep(0.2)
        return order.run

    def set_paused(self, name: str, paused: bool) -> None:
        """The slots that pass meanwhile are not made up for."""
        if (schedule := self._named(name)).paused != paused:
            self._orders.add_schedule(schedule.with_pause(paused), self._server.time())

    def _named(self, name: str) -> Schedule:
        if not (schedule := next((each for each in self._orders.schedules() if each.name == name), None)):
            raise InputError(_UNKNOWN.format(name))
        return schedule

    def remove(self, name: str) -> None:
        if not self._orders.remove_schedule(name):
            raise InputError(_UNKNOWN.format(name))
