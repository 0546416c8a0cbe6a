"""The front page: the sweeps, the queue and the units."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from farm.model.records import Run
from farm.model.scoreboard import Score, is_running
from farm.remote.orders import Order, Orders
from farm.reports.json_lines import device_fields, run_fields
from farm.web.page import Page
from farm.web.reader import Reader
from workers.transport.roster import Member, Roster
from workers.transport.server import Server, ServerError

_NIGHTS, _RUNS = 14, 8


class Sweep(NamedTuple):
    name: str
    nights: list[tuple[Run, Score]]  # The newest first.
    next_slot: datetime | None
    is_paused: bool


class _OnServer(NamedTuple):
    members: list[Member]
    runs_by_unit: dict[str, str]
    orders: list[Order]
    next_slots: dict[str, datetime | None]  # By schedule.
    paused: set[str]

    @classmethod
    def of(cls, server: Server) -> "_OnServer":
        members, orders = Roster(server).members(), Orders(server)
        in_use, schedules = Roster(server).in_use([unit for unit, _ in members]), orders.schedules()
        slots = {schedule.name: orders.next_slot(schedule) for schedule in schedules}
        return cls(members, in_use, orders.all(), slots, {each.name for each in schedules if each.paused})


def farm(reader: Reader, _: Mapping[str, str]) -> Page:
    state = _OnServer([], {}, [], {}, set())
    try:
        state = _OnServer.of(reader.server) if reader.server else state
    except ServerError as error:
        reader.note_outage(error)
    runs = reader.runs()
    sweeps = [
        Sweep(
            name,
            reader.scored([run for run in runs if run.schedule == name][:_NIGHTS]),
            state.next_slots.get(name),
            name in state.paused,
        )
        # A schedule that was removed keeps its page, but leaves this one.
        for name in sorted(
            state.next_slots if reader.server else {run.schedule for run in runs if run.schedule}
        )
    ]
    queue = reader.scored(sorted(filter(is_running, runs), key=lambda run: (-run.priority, run.started)))
    begun = {run.id for run in runs}
    waiting = [order for order in state.orders if order.run not in begun]
    recent = reader.scored([run for run in runs if not is_running(run)][:_RUNS])

    def data() -> object:
        return {
            "units": [
                device_fields(*each) | {"run": state.runs_by_unit.get(each.unit.id)} for each in state.members
            ],
            "queue": [run_fields(*pair) for pair in queue],
            "waiting": [
                {"run": each.run, "schedule": each.schedule and each.schedule.name} for each in waiting
            ],
            "schedules": [
                {
                    "name": name,
                    "next": slot,
                    "paused": paused,
                    "sweeps": [run_fields(*pair) for pair in nights],
                }
                for name, nights, slot, paused in sweeps
            ],
            "runs": [run_fields(*pair) for pair in recent],
            "trouble": reader.trouble or None,
        }

    shown = {
        "sweeps": sweeps,
        "queue": queue,
        "waiting": waiting,
        "recent": recent,
        "has_server": bool(reader.server),
    }
    return Page("farm.html", shown | state._asdict(), data, is_live=True)
