"""Finds which units are available at the start and at the end of a run, and whether they are enough."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from msgspec.structs import replace

from farm.model.records import Run
from farm.model.request import Request, Spread
from farm.model.targets import asked_for, check_selectors, matching, merge_targets, targets_of
from kernels.errors import FarmError
from workers.protocol import Heartbeat, Unit, UnitState, program_refusal
from workers.transport.roster import Member, Roster
from workers.transport.server import Server

# A worker that was started just before the run may still be looking for its devices.
_GRACE_SECONDS = 5.0
_PROBE_SECONDS = 130.0
_SWEEP_LACKS = "the sweep lacks"
_NO_SIMULATOR = "--sanitize found no Oclgrind; install it, and on a farm give a worker --device oclgrind"


class FarmAccess(Protocol):
    server: Server
    user: str

    def supervise(self) -> None:
        """Keep a local farm's processes running. Whoever waits for workers calls this often."""


class Availability(NamedTuple):
    run: Run  # With its targets, its absent units and its gaps.
    units: list[Unit]  # Chosen and healthy.


def members_for(request: Request, members: Sequence[Member]) -> list[Member]:
    """Return the members that a request selects, as the driver of its build shows them."""
    return [Member(_as_built(unit, request), heartbeat) for unit, heartbeat in _selected(request, members)]


def _as_built(unit: Unit, request: Request) -> Unit:
    facts = request.built_devices and request.built_devices.get(unit.id)
    return unit.under(facts) if facts else unit


def _selected(request: Request, members: Sequence[Member]) -> list[Member]:
    """One whose worker would refuse the request counts as faulty."""
    wanted = set(asked_for([member.unit for member in members], request))
    refusals = {unit: _refusal(unit, request) for unit, heartbeat in members if heartbeat.is_healthy}
    return [
        Member(unit, Heartbeat(UnitState.FAULTY, problem=refusals[unit]) if refusals.get(unit) else heartbeat)
        for unit, heartbeat in members
        if unit in wanted
    ]


def _refusal(unit: Unit, request: Request) -> str:
    refusal = unit.refusal(request.brings_code, bool(request.tests), request.brings_build)
    if not refusal and request.program is not None:
        refusal = program_refusal(unit.programs, request.program, request.has_problems)
    is_without_build = request.built_devices is not None and unit.id not in request.built_devices
    return refusal or ("it has not taken the run's build" if is_without_build else "")


def wait_for_units(farm: FarmAccess, run: Run, insist: bool) -> Availability:
    """Wait for units that are still being probed. Raise if none can work, unless we `insist`."""
    started, roster = time.monotonic(), Roster(farm.server)
    while True:
        members = roster.members(user=farm.user)
        found = availability_of(members, run)
        starting = {unit.id for unit, heartbeat in members if heartbeat.state is UnitState.STARTING}
        probing = starting & found.run.absent.keys()
        wanting = run.farm and (found.run.gaps or not found.units)
        if time.monotonic() - started >= (_PROBE_SECONDS if probing else _GRACE_SECONDS if wanting else 0):
            break
        farm.supervise()
        time.sleep(0.02)
    if insist:
        return found
    if not members:
        raise FarmError("the farm has no workers; start one with `clfarm worker --farm URL`")
    for part in run.parts:
        check_selectors([member.unit for member in members], part.request.devices)
    if not found.units:
        reasons = "".join(f"\n  {unit}: {reason}" for unit, reason in found.run.absent.items())
        reasons = reasons or "".join(f"\n  {gap}" for gap in found.run.gaps if "--device" in gap)
        raise FarmError(f"no device can work{':' + reasons if reasons else '; a simulator must be named'}")
    return found


def availability_of(members: Sequence[Member], run: Run) -> Availability:
    """Give a run its targets and gaps. A resumed run keeps its targets, and gains those of new units."""
    everyone, targets = [member.unit for member in members], run.targets
    parts, gaps, absent, healthy = (
        [],
        [],
        dict[str, str](),
        dict[Unit, Unit](),
    )  # To what they are in the run.
    for part in run.parts:
        request, own = part.request, _selected(part.request, members)
        units = [unit for unit, heartbeat in own if heartbeat.is_healthy]
        built = [_as_built(unit, request) for unit in units]
        targets, numbers = merge_targets(targets, targets_of(built, request.spread) if units else ())
        parts.append(replace(part, targets=tuple(sorted({*part.targets, *numbers}))))
        absent |= {unit.id: heartbeat.why_unavailable for unit, heartbeat in own if not heartbeat.is_healthy}
        healthy |= zip(units, built, strict=True)
        gaps += _left_out(own, request)
        gaps += _shortages("--device", dict.fromkeys((*request.devices, *request.within), 1), everyone, units)
        gaps += _shortages("--require", request.require, everyone, units)
        if request.sanitize:
            simulators = members_for(request.on_simulator(), members)
            absent |= {unit.id: beat.why_unavailable for unit, beat in simulators if not beat.is_healthy}
            gaps += [] if any(beat.is_healthy for _, beat in simulators) else [_NO_SIMULATOR]
        if not parts[-1].targets:
            gaps.append(f"no device could run {request.subject}")
    gaps += _shortages("--require", run.request.require, everyone, list(healthy))
    if run.schedule:
        gaps += _sweep_gaps(replace(run, targets=targets, parts=tuple(parts), absent=absent), members)
    run = replace(run, targets=targets, parts=tuple(parts), absent=absent, gaps=tuple(dict.fromkeys(gaps)))
    return Availability(run, list(healthy.values()))


def with_final_absences(run: Run, members: Sequence[Member]) -> Run:
    """Add the units that left during the run to the absent ones, and remove those that joined in time."""
    absent = dict(run.absent)
    for unit, heartbeat in members:
        if heartbeat.is_healthy and _has_targets(run, unit):
            absent.pop(unit.id, None)
        elif not heartbeat.is_healthy and heartbeat.state is not UnitState.STARTING:
            absent.setdefault(unit.id, f"{heartbeat.why_unavailable}, at the run's end")
    others = [gap for gap in run.gaps if not gap.startswith(_SWEEP_LACKS)]
    run = replace(run, absent=absent)
    return replace(run, gaps=(*others, *(_sweep_gaps(run, members) if run.schedule else ())))


def _has_targets(run: Run, unit: Unit) -> bool:
    """Whether each part that asks for the unit has a target that it could serve."""
    parts = [part for part in run.parts if asked_for([unit], part.request)]
    return all(any(run.targets[number].takes(unit) for number in part.targets) for part in parts)


def _sweep_gaps(run: Run, members: Sequence[Member]) -> Iterator[str]:
    """A reserved unit is not missed where a twin stands in for it."""
    reserved = {unit.id: unit for unit, heartbeat in members if heartbeat.state is UnitState.RESERVED}
    for unit, reason in run.absent.items():
        if unit in reserved and _has_targets(run, reserved[unit]):
            continue
        is_reserved = reason.startswith(f"it is {UnitState.RESERVED}")
        remedy = f", as {reason}" if is_reserved else f"; bring it back, or `clfarm retire {unit}`"
        yield f"{_SWEEP_LACKS} {unit}{remedy}"


def _left_out(members: Sequence[Member], request: Request) -> list[str]:
    covered = {unit.twin_key for unit, heartbeat in members if heartbeat.is_healthy}
    return [
        f"{unit.id} was left out: {heartbeat.problem}"
        for unit, heartbeat in members
        if heartbeat.problem
        and heartbeat.problem == _refusal(unit, request)
        and request.spread is not Spread.ANY
        and (request.spread is Spread.UNIT or unit.twin_key not in covered)
    ]


def _shortages(option: str, needs: dict[str, int], everyone: list[Unit], healthy: list[Unit]) -> list[str]:
    return [
        f"{option} {selector} has {have} healthy units, and needs {least}"
        for selector, least in needs.items()
        if (have := len(set(matching(everyone, selector)) & set(healthy))) < least
    ]
