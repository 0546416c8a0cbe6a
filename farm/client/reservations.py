"""Gets units of a shared farm to oneself: by a reservation, or by waiting for a drain to take hold."""

import logging
import time
from collections.abc import Sequence

from farm.client.client import Client
from farm.config.durations import seconds_in
from farm.config.user import user_name
from kernels.errors import InputError
from workers.protocol import Reservation, Unit
from workers.transport.roster import Member, Roster

_QUIET_SECONDS = 2.0  # A coordinator may not have heard of the drain yet, nor the roster of a new batch.
_log = logging.getLogger(__name__)


def reserve(
    client: Client, selectors: Sequence[str], duration: str, reason: str
) -> tuple[list[Unit], Reservation]:
    """If another user has one of the units, none is reserved."""
    if not (seconds := seconds_in(duration, "--for")):
        raise InputError(f"--for {duration} is no time at all; `clfarm release` ends a reservation")
    roster, members = client.named_members(selectors, retired=False)
    _refuse_those_of_others(members)
    until = client.require_server("a reservation").time() + seconds
    reservation = Reservation(holder=user_name(), until=until, reason=reason)
    for unit, _ in members:
        if not roster.reserve(unit, reservation, seconds):
            raise InputError(f"someone has just reserved {unit.id}; `clfarm devices` says who")
    return [unit for unit, _ in members], reservation


def release(client: Client, selectors: Sequence[str], force: bool) -> list[Unit]:
    roster, members = client.named_members(selectors, retired=True)
    held = {unit: heartbeat.reservation.holder for unit, heartbeat in members if heartbeat.reservation}
    if not (units := [unit for unit, holder in held.items() if force or holder == user_name()]):
        _refuse_those_of_others(members)
    for unit in units:
        roster.release(unit)
    return units


def _refuse_those_of_others(members: Sequence[Member]) -> None:
    for unit, heartbeat in members:
        if (reservation := heartbeat.reservation) and reservation.holder != user_name():
            raise InputError(f"{unit.id} is reserved: {reservation}; `clfarm release --force` ends that")


def wait_until_idle(roster: Roster, units: Sequence[Unit]) -> None:
    quiet_since, named = time.monotonic(), set[Unit]()
    while time.monotonic() - quiet_since < _QUIET_SECONDS:
        for unit in roster.at_work(units):
            quiet_since = time.monotonic()
            if unit not in named:
                _log.info("waiting for %s to finish", unit.id)
                named.add(unit)
        time.sleep(0.1)
    _log.info("no batch is running there any more")
