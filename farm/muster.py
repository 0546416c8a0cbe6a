"""Who is there at the start of a run, and whether that is enough."""

import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from farm.request import Request, Spread
from farm.targets import check_selectors, chosen, matching
from kernels.errors import FarmError
from workers.protocol import REFUSES_KERNELS, Pulse, State, Unit
from workers.roster import Member, Roster

# A worker that was started just before the run may still be looking for its devices.
_GRACE_SECONDS = 5.0
_PROBE_SECONDS = 130.0


class Muster(NamedTuple):
    units: list[Unit]  # Chosen and healthy.
    absent: dict[str, str]  # Chosen but not healthy, and why.
    gaps: list[str]  # What the request asks for and cannot have.


def why_unfit(pulse: Pulse) -> str:
    if pulse.state is State.FAULTY:
        return pulse.problem
    return "its worker is not running" if pulse.state is State.ABSENT else "it has not finished its probe"


def members_for(request: Request, roster: Roster) -> list[Member]:
    """A unit whose worker would refuse the request counts as faulty."""
    refusal = Pulse(State.FAULTY, problem=REFUSES_KERNELS)
    return [
        Member(
            unit, refusal if request.brings_code and pulse.is_healthy and not unit.accepts_kernels else pulse
        )
        for unit, pulse in roster.members()
    ]


def muster(roster: Roster, request: Request, grace: bool, tick: Callable[[], None]) -> Muster:
    """Waits for units that are still being probed. Raises unless at least one can work."""
    started = time.monotonic()
    while True:
        members = members_for(request, roster)
        found = _count(members, request)
        probing = any(m.pulse.state is State.STARTING and m.unit.id in found.absent for m in members)
        wanting = grace and (found.gaps or not found.units)
        if time.monotonic() - started >= (_PROBE_SECONDS if probing else _GRACE_SECONDS if wanting else 0):
            break
        tick()
        time.sleep(0.02)
    if not members:
        raise FarmError("the farm has no workers; start one with `clfarm worker --farm URL`")
    check_selectors([member.unit for member in members], request.devices)
    if not found.units:
        reasons = "".join(f"\n  {unit}: {reason}" for unit, reason in found.absent.items())
        raise FarmError(f"no device can work{':' + reasons if reasons else '; a simulator must be named'}")
    return found


def _count(members: Sequence[Member], request: Request) -> Muster:
    everyone, pulses = [member.unit for member in members], dict(members)
    wanted = chosen(everyone, request.devices)
    units = [unit for unit in wanted if pulses[unit].is_healthy]
    absent = {unit.id: why_unfit(pulses[unit]) for unit in wanted if not pulses[unit].is_healthy}
    covered = {(unit.facts.model, unit.facts.driver) for unit in units}
    gaps = [
        f"{unit.id} was left out: {REFUSES_KERNELS}"
        for unit in wanted
        if pulses[unit].problem == REFUSES_KERNELS
        and request.spread is not Spread.ANY
        and (request.spread is Spread.UNIT or (unit.facts.model, unit.facts.driver) not in covered)
    ]
    for option, needs in (("--device", dict.fromkeys(request.devices, 1)), ("--require", request.require)):
        for selector, least in needs.items():
            if (have := len(set(matching(everyone, selector)) & set(units))) < least:
                gaps.append(f"{option} {selector} has {have} healthy units, and needs {least}")
    return Muster(units, absent, gaps)
