"""What `clfarm serve` has been asked to do. It is kept on the server, so that any of several can do it."""

import logging
from datetime import datetime
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farm.config.durations import seconds_in
from farm.model.records import Gate, Run
from farm.model.run_names import run_id
from farm.remote.schedules import FORMAT, PAUSED_FORMAT, Schedule, slots, zone_of
from workers.protocol import MALFORMED
from workers.transport.server import PREFIX, Server

SCHEDULES_KEY = f"{PREFIX}schedules"
FIRED_KEY = f"{PREFIX}fired"  # Each schedule's latest slot.
ORDERS_KEY = f"{PREFIX}orders"  # By schedule, so that each has one at most; else by run.
_CANCEL_SECONDS = 86400
# Of an order for a run with a program. A `serve` that knows of none would run the kernels in its place.
_PROGRAM_FORMAT = 2
_GATE_FORMAT = 3  # Likewise, with labels, variables or a gate.

_FIRE = """
local fired = redis.call('HGET', KEYS[1], ARGV[1])
if not fired or tonumber(fired) >= tonumber(ARGV[2]) then return 0 end
if redis.call('HSETNX', KEYS[2], ARGV[1], ARGV[3]) == 0 then return 0 end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
return 1
"""
_CLOSE = """
local order = redis.call('HGET', KEYS[1], ARGV[1])
if order and cjson.decode(order).run == ARGV[2] then redis.call('HDEL', KEYS[1], ARGV[1]) end
"""

_log = logging.getLogger(__name__)


class Order(Struct, frozen=True, kw_only=True):
    """A run that must have a coordinator until it has finished."""

    format: int = FORMAT
    run: str
    schedule: Schedule | None = None
    deadline: float | None = None
    labels: dict[str, str] = {}  # For a sweep, beside those of its plan.

    @property
    def field(self) -> str:
        return self.schedule.name if self.schedule else self.run


Stored = TypeVar("Stored", Order, Schedule)


def order_for(run: Run) -> Order:
    if run.gate != Gate() or any(part.request.brings_build for part in run.parts):
        return Order(format=_GATE_FORMAT, run=run.id)
    has_program = any(part.request.program for part in run.parts)
    return Order(format=_PROGRAM_FORMAT if has_program else FORMAT, run=run.id)


def sweep_order(schedule: Schedule, now: float, slot: float | None = None) -> Order:
    """A slot always gives the same id, so that a server that forgot firing it does no harm."""
    seed = f"{schedule.name} {slot}" if slot else ""
    name = run_id(datetime.fromtimestamp(slot or now, zone_of(schedule)), seed)
    deadline = now + seconds_in(schedule.deadline, "--deadline") if schedule.deadline else None
    return Order(run=name, schedule=schedule, deadline=deadline)


def with_labels(order: Order, labels: dict[str, str]) -> Order:
    return replace(order, format=_GATE_FORMAT, labels=labels) if labels else order


class Orders:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._ignored: set[bytes] = set()

    def _read(self, key: str, kind: type[Stored]) -> list[Stored]:
        with self._server.client() as client:
            records = client.hgetall(key)
        found, newest = [], _GATE_FORMAT if kind is Order else PAUSED_FORMAT
        for name, record in sorted(records.items()):
            try:
                if (stored := msgspec.json.decode(record, type=kind)).format > newest:
                    raise ValueError(f"it has format {stored.format}, and this clfarm reads up to {newest}")
                found.append(stored)
            except MALFORMED as error:
                if record not in self._ignored:
                    self._ignored.add(record)
                    _log.warning("ignored the %s %.80r: %.200s", kind.__name__.lower(), name, error)
        return found

    def schedules(self) -> list[Schedule]:
        return self._read(SCHEDULES_KEY, Schedule)

    def add_schedule(self, schedule: Schedule, now: float) -> bool:
        """Store a schedule, and return whether it replaced one. No slot before `now` will fire."""
        with self._server.client() as client:
            pipeline = client.pipeline().hset(SCHEDULES_KEY, schedule.name, msgspec.json.encode(schedule))
            return not pipeline.hset(FIRED_KEY, schedule.name, now).execute()[0]

    def remove_schedule(self, name: str) -> bool:
        with self._server.client() as client:
            return bool(client.pipeline().hdel(SCHEDULES_KEY, name).hdel(FIRED_KEY, name).execute()[0])

    def fired(self, schedule: Schedule) -> float:
        with self._server.client() as client:
            return float(client.hget(FIRED_KEY, schedule.name) or self._server.time())

    def next_slot(self, schedule: Schedule) -> datetime | None:
        slot = None if schedule.paused else next(slots(schedule, self.fired(schedule)), None)
        return datetime.fromtimestamp(slot, zone_of(schedule)) if slot else None

    def fire(self, order: Order, slot: float) -> bool:
        """Place a slot's order, unless the slot has fired or the schedule's last sweep is still running."""
        with self._server.client() as client:
            record = msgspec.json.encode(order)
            return bool(client.eval(_FIRE, 2, FIRED_KEY, ORDERS_KEY, order.field, slot, record))

    def place(self, order: Order) -> bool:
        with self._server.client() as client:
            return bool(client.hsetnx(ORDERS_KEY, order.field, msgspec.json.encode(order)))

    def all(self) -> list[Order]:
        return self._read(ORDERS_KEY, Order)

    def close(self, order: Order) -> None:
        with self._server.client() as client:
            client.eval(_CLOSE, 1, ORDERS_KEY, order.field, order.run)

    def set_cancelled(self, run: str, cancelled: bool) -> None:
        with self._server.client() as client:
            client.set(f"{PREFIX}cancel:{run}", int(cancelled), ex=_CANCEL_SECONDS)

    def is_cancelled(self, run: str) -> bool:
        with self._server.client() as client:
            return bool(client.get(f"{PREFIX}cancel:{run}") == b"1")
