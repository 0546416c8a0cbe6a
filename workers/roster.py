"""Who belongs to a farm, and who of them is alive."""

import logging
import os
import socket
from collections.abc import Iterable
from typing import NamedTuple

import msgspec

from workers.protocol import VERSION, Pulse, State, Unit
from workers.server import PREFIX, Server

PULSE_SECONDS = 6  # How long a sign of life counts.

_UNITS = f"{PREFIX}units"
_log = logging.getLogger(__name__)


class Member(NamedTuple):
    unit: Unit
    pulse: Pulse


class Roster:
    def __init__(self, server: Server) -> None:
        self._server = server
        self._known: dict[bytes, Unit | None] = {}

    def members(self) -> list[Member]:
        with self._server.client() as client:
            units = sorted(filter(None, map(self._unit, client.hvals(_UNITS))), key=lambda unit: unit.id)
            pulses = client.mget([_pulse_key(unit) for unit in units]) if units else []
        return [Member(unit, _pulse(unit, pulse)) for unit, pulse in zip(units, pulses, strict=True)]

    def _unit(self, record: bytes) -> Unit | None:
        if record not in self._known:
            try:
                self._known[record] = msgspec.json.decode(record, type=Unit)
            except msgspec.DecodeError as error:
                _log.warning("ignored a malformed entry of the roster: %s", error)
                self._known[record] = None
        return self._known[record]

    def beat(self, unit: Unit, pulse: Pulse, seconds: int = PULSE_SECONDS) -> None:
        """The unit's record goes along, so that a server that lost its data fills up again."""
        with self._server.client() as client:
            pipeline = client.pipeline(transaction=False).hset(_UNITS, unit.id, msgspec.json.encode(unit))
            pipeline.set(_pulse_key(unit), msgspec.json.encode(pulse), ex=seconds).execute()

    def take_name(self, worker: str) -> str | None:
        """Take or keep a worker's name for this process. If another has it, says which."""
        key, host = _name_key(worker), socket.gethostname()
        mine = f"process {os.getpid()} on {host}"
        with self._server.client() as client:
            if client.set(key, mine, nx=True, ex=PULSE_SECONDS):
                return None
            holder: str = (client.get(key) or mine.encode()).decode()
            if holder != mine and not (holder.endswith(f" on {host}") and _is_dead(holder.split()[1])):
                return holder
            client.set(key, mine, ex=PULSE_SECONDS)
            return None

    def leave(self, worker: str, units: Iterable[Unit]) -> None:
        """The units stay on the roster, as absent."""
        with self._server.client() as client:
            client.delete(_name_key(worker), *map(_pulse_key, units))


def _pulse_key(unit: Unit) -> str:
    return f"{PREFIX}pulse:{unit.id}"


def _name_key(worker: str) -> str:
    return f"{PREFIX}worker:{worker}"


def _pulse(unit: Unit, record: bytes | None) -> Pulse:
    if record is None:
        return Pulse(State.ABSENT)
    if unit.protocol != VERSION:
        problem = f"its clfarm {unit.release} speaks protocol {unit.protocol}, and this one speaks {VERSION}"
        return Pulse(State.FAULTY, problem=problem)
    try:
        return msgspec.json.decode(record, type=Pulse)
    except msgspec.DecodeError as error:
        return Pulse(State.FAULTY, problem=f"its pulse is malformed: {error}")


def _is_dead(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except ProcessLookupError:
        return True
    except (PermissionError, ValueError):
        pass
    return False
