"""Gives unlike devices of one name different models, and lets a card keep its number through reboots."""

import itertools
import logging
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from farm import folders
from kernels.devices import DeviceFacts
from workers.protocol import MALFORMED, DeviceLocation, Unit

_log = logging.getLogger(__name__)


class _Identity(Struct, frozen=True):
    suffix: str
    ordinal: int


class _Stored(Struct):
    format: Literal[1]
    units: dict[str, _Identity]  # By plain model and address.


def identified(
    locations: Sequence[DeviceLocation], worker: str, roster: Iterable[Unit] = ()
) -> list[tuple[DeviceLocation, int]]:
    """Return each device with its model's suffix, and its ordinal. `roster` has the farm's units.

    A plain model id belongs to the hardware of the first unit that has it.
    """
    first: dict[str, Unit] = {}
    for unit in roster:
        first.setdefault(unit.facts.model, unit)
    holders = {model: unit.facts for model, unit in first.items() if unit.worker != worker}
    stored = _read()
    found: dict[DeviceLocation, tuple[DeviceLocation, int]] = {}
    for location in sorted(locations, key=lambda location: _key(location) not in stored):
        known = stored.get(_key(location))
        facts = replace(location.facts, suffix=(known and known.suffix) or _suffix(location.facts, holders))
        taken = {ordinal for other, ordinal in found.values() if other.facts.model == facts.model}
        wanted = [known.ordinal] if known and known.suffix == facts.suffix else []
        ordinal = next(n for n in itertools.chain(wanted, itertools.count()) if n not in taken)
        found[location] = replace(location, facts=facts), ordinal
    own = {_key(place): _Identity(place.facts.suffix, n) for place, n in found.values() if place.address}
    if any(identity.suffix or identity.ordinal for identity in own.values()) and stored | own != stored:
        _write(stored | own)
    return [found[location] for location in locations]


def renamed(known: Sequence[Unit], units: Collection[Unit]) -> Iterator[tuple[Unit, Unit]]:
    """Pair each of this worker's former units whose model has gained or lost a suffix with today's."""
    ids, former_ids = {unit.id for unit in units}, {unit.id for unit in known}
    new = [unit for unit in units if unit.id not in former_ids]
    for former in (unit for unit in known if unit.id not in ids):
        if unit := next((unit for unit in new if _is_same_card(former, unit)), None):
            new.remove(unit)
            yield former, unit


def _is_same_card(former: Unit, unit: Unit) -> bool:
    has_name = (former.worker, former.facts.plain_model) == (unit.worker, unit.facts.plain_model)
    return has_name and former.facts.suffix != unit.facts.suffix and unit.facts.is_like(former.facts)


def _key(location: DeviceLocation) -> str:
    return f"{location.facts.plain_model} {location.address}"


def _suffix(facts: DeviceFacts, holders: dict[str, DeviceFacts]) -> str:
    return "" if facts.is_like(holders.setdefault(facts.model, facts)) else facts.hardware_label


def _read() -> dict[str, _Identity]:
    try:
        stored = msgspec.json.decode(folders.units_file().read_bytes(), type=_Stored)
    except FileNotFoundError:
        return {}
    except (OSError, *MALFORMED) as error:
        _log.warning("%s cannot be read, so units are numbered anew: %s", folders.units_file(), error)
        return {}
    return stored.units


def _write(units: dict[str, _Identity]) -> None:
    path = folders.units_file()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_suffix(f".{os.getpid()}")
        draft.write_bytes(msgspec.json.encode(_Stored(1, units)))
        draft.replace(path)
    except OSError as error:
        _log.warning("%s cannot be written, so a reboot may renumber units: %s", path, error.strerror)
