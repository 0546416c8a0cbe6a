"""The roster lists the units that belong to a farm, with their heartbeats."""

import os
import re
import socket
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from workers.processes import is_alive
from workers.protocol import (
    MALFORMED,
    VERSION,
    Heartbeat,
    Priority,
    Reservation,
    Unit,
    UnitState,
    decode_or_warn,
)
from workers.transport.server import PREFIX, Server

HEARTBEAT_SECONDS = 6  # How long a sign of life counts.

_UNITS = f"{PREFIX}units"
_DRAINED = f"{PREFIX}drained"  # Why, by unit.
_RETIRED = f"{PREFIX}retired"  # Units that still have a heartbeat.
_PROTOCOL = f"{PREFIX}protocol"
_IN_USE_SECONDS = 2
_RESERVE = """
local held = redis.call('GET', KEYS[1])
if held and cjson.decode(held).holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return 1
"""


class Member(NamedTuple):
    unit: Unit
    heartbeat: Heartbeat


class Roster:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._known: dict[bytes, Unit | None] = {}

    def members(self, retired: bool = False, user: str = "") -> list[Member]:
        """A reserved unit is healthy only for the `user` who holds it."""
        with self._server.client() as client:
            pipeline = client.pipeline(transaction=False).hvals(_UNITS).hgetall(_DRAINED).smembers(_RETIRED)
            records, drained, gone = pipeline.execute()
            units = [u for u in map(self._unit, records) if u and (retired or u.id.encode() not in gone)]
            units.sort(key=lambda unit: unit.id)
            keys = [*map(_heartbeat_key, units), *map(_reservation_key, units)]
            values = client.mget(keys) if keys else []
        members = []
        for unit, record, reservation in zip(units, values, values[len(units) :], strict=False):
            heartbeat = _unless_drained(_heartbeat(unit, record), drained.get(unit.id.encode()))
            members.append(Member(unit, _unless_reserved(heartbeat, reservation, user)))
        return members

    def units(self) -> list[Unit]:
        """Return every unit, in the order of their ids. Unlike `members`, a worker's login allows this."""
        with self._server.client() as client:
            return sorted(filter(None, map(self._unit, client.hvals(_UNITS))), key=lambda unit: unit.id)

    def _unit(self, record: bytes) -> Unit | None:
        if record not in self._known:
            self._known[record] = decode_or_warn(record, Unit, "entry of the roster")
        return self._known[record]

    def send_heartbeat(self, unit: Unit, heartbeat: Heartbeat, seconds: int = HEARTBEAT_SECONDS) -> None:
        """The unit's record is sent too, so that a server that lost its data fills up again."""
        with self._server.client() as client:
            pipeline = client.pipeline(transaction=False).hset(_UNITS, unit.id, msgspec.json.encode(unit))
            pipeline.set(_heartbeat_key(unit), msgspec.json.encode(heartbeat), ex=seconds).execute()

    def drain(self, unit: Unit, reason: str) -> None:
        with self._server.client() as client:
            client.hset(_DRAINED, unit.id, reason)

    def restore(self, unit: Unit) -> bool:
        """Put a unit back in service. Return whether it was drained or retired."""
        with self._server.client() as client:
            return any(client.pipeline().hdel(_DRAINED, unit.id).srem(_RETIRED, unit.id).execute())

    def retire(self, unit: Unit) -> None:
        """An absent unit is forgotten, and may join again. A live unit stays off until it is restored."""
        with self._server.client() as client:
            pipeline = client.pipeline().hdel(_DRAINED, unit.id)
            if client.exists(_heartbeat_key(unit)):
                pipeline.sadd(_RETIRED, unit.id).execute()
            else:
                pipeline.hdel(_UNITS, unit.id).srem(_RETIRED, unit.id).execute()

    def forget(self, unit: Unit) -> None:
        with self._server.client() as client:
            client.hdel(_UNITS, unit.id)

    def reserve(self, unit: Unit, reservation: Reservation, seconds: float) -> bool:
        """Make or renew a reservation, which lapses by itself. Return False if another user has the unit."""
        arguments = reservation.holder, msgspec.json.encode(reservation), max(1, round(1000 * seconds))
        with self._server.client() as client:
            return bool(client.eval(_RESERVE, 1, _reservation_key(unit), *arguments))

    def release(self, unit: Unit) -> None:
        with self._server.client() as client:
            client.delete(_reservation_key(unit))

    def mark_in_use(self, units: Iterable[Unit], priority: Priority, run_id: str) -> None:
        """Keep work of a lower priority off these units for a moment."""
        with self._server.client() as client:
            pipeline = client.pipeline(transaction=False)
            for unit in units:
                pipeline.set(_in_use_key(unit, priority), run_id, ex=_IN_USE_SECONDS)
            pipeline.execute()

    def in_use(self, units: Sequence[Unit], above: Priority = Priority.SOAK) -> dict[str, str]:
        """Return the run of the highest priority on each unit that has one, by the unit's id."""
        keys = {_in_use_key(unit, each): unit.id for unit in units for each in Priority if each > above}
        with self._server.client() as client:
            marks = client.mget(list(keys)) if keys else []
        pairs = zip(keys.values(), marks, strict=True)
        return {unit: mark.decode(errors="replace") for unit, mark in pairs if mark}

    def at_work(self, units: Sequence[Unit]) -> list[Unit]:
        """Return those that run a batch, or for which a run has one on its way."""
        with self._server.client() as client:
            records = client.mget([_heartbeat_key(unit) for unit in units])
        in_use, pairs = self.in_use(units), zip(units, records, strict=True)
        return [u for u, record in pairs if u.id in in_use or _heartbeat(u, record).state is UnitState.BUSY]

    def declare_protocol(self, release: str) -> None:
        with self._server.client() as client:
            client.set(_PROTOCOL, f"{VERSION} {release}")

    def refusal(self, release: str) -> str | None:
        """Return why this release cannot join, if `clfarm serve` has declared another protocol."""
        with self._server.client() as client:
            protocol, _, theirs = (client.get(_PROTOCOL) or b"").decode(errors="replace").partition(" ")
        if protocol in ("", str(VERSION)):
            return None
        return (
            f"the farm runs clfarm {theirs}, which speaks protocol {protocol}, and this clfarm {release} "
            f"speaks {VERSION}; install the farm's release here"
        )

    def take_name(self, worker: str) -> str | None:
        """Take or keep a worker's name for this process. If another process has it, describe that one."""
        key, host = _name_key(worker), socket.gethostname()
        mine = f"process {os.getpid()} on {host}"
        with self._server.client() as client:
            if client.set(key, mine, nx=True, ex=HEARTBEAT_SECONDS):
                return None
            holder: str = (client.get(key) or mine.encode()).decode()
            local = re.fullmatch(rf"process ([0-9]{{1,9}}) on {re.escape(host)}", holder)
            if holder != mine and (not local or is_alive(int(local[1]))):
                return holder
            client.set(key, mine, ex=HEARTBEAT_SECONDS)
            return None

    def leave(self, worker: str, units: Iterable[Unit]) -> None:
        """Remove a worker's heartbeats. Its units stay on the roster, as absent."""
        with self._server.client() as client:
            client.delete(_name_key(worker), *map(_heartbeat_key, units))


def _heartbeat_key(unit: Unit) -> str:
    return f"{PREFIX}pulse:{unit.id}"


def _reservation_key(unit: Unit) -> str:
    return f"{PREFIX}reservation:{unit.id}"


def _in_use_key(unit: Unit, priority: Priority) -> str:
    return f"{PREFIX}reserved:{unit.id}" if priority is Priority.RUN else f"{PREFIX}swept:{unit.id}"


def _name_key(worker: str) -> str:
    return f"{PREFIX}worker:{worker}"


def _heartbeat(unit: Unit, record: bytes | None) -> Heartbeat:
    if record is None:
        return Heartbeat(UnitState.ABSENT)
    if unit.protocol != VERSION:
        problem = f"its clfarm {unit.release} speaks protocol {unit.protocol}, and this one speaks {VERSION}"
        return Heartbeat(UnitState.FAULTY, problem=problem)
    try:
        return msgspec.json.decode(record, type=Heartbeat)
    except MALFORMED as error:
        return Heartbeat(UnitState.FAULTY, problem=f"its heartbeat is malformed: {error}")


def _unless_drained(heartbeat: Heartbeat, reason: bytes | None) -> Heartbeat:
    """A drained unit still shows its case, so that its owner can see when it has finished."""
    if reason is None:
        return heartbeat
    heartbeat, text = replace(heartbeat, is_drained=True), reason.decode(errors="replace")
    if heartbeat.is_healthy:
        return replace(heartbeat, state=UnitState.DRAINED, problem=text)
    drained = f"drained: {text}" if text else "drained"
    return replace(heartbeat, problem="; ".join(filter(None, (heartbeat.problem, drained))))


def _unless_reserved(heartbeat: Heartbeat, record: bytes | None, user: str) -> Heartbeat:
    if not (reservation := record and decode_or_warn(record, Reservation, "reservation")):
        return heartbeat
    heartbeat = replace(heartbeat, reservation=reservation)
    if heartbeat.is_healthy and reservation.holder != user:
        return replace(heartbeat, state=UnitState.RESERVED, problem=str(reservation))
    return heartbeat
