"""Which units `--device` means, and the targets that `--spread` makes of them."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from farm.model.records import Target
from farm.model.request import Request, Spread
from kernels.errors import InputError
from workers.protocol import Unit


def matching(units: Sequence[Unit], selector: str) -> list[Unit]:
    word = selector.strip().casefold()
    if word.startswith("tag:"):
        return [unit for unit in units if word[4:] in map(str.casefold, unit.tags)]
    # An id means itself alone, though it may be a part of a longer one.
    if exact := [u for u in units if word in (u.id.casefold(), u.facts.model, u.facts.plain_model)]:
        return exact
    if renamed := [unit for unit in units if word == unit.plain_id.casefold()]:
        return renamed
    is_kind = word in ("cpu", "gpu")
    return [u for u in units if u.facts.answers_to(word) or (not is_kind and word in u.worker.casefold())]


def chosen(units: Sequence[Unit], selectors: Sequence[str]) -> list[Unit]:
    """Return the units that match. A simulator is so slow that it is chosen only by a selector."""
    if not selectors:
        return [unit for unit in units if unit.facts.kind != "simulator"]
    ids = {unit.id for selector in selectors for unit in matching(units, selector)}
    return [unit for unit in units if unit.id in ids]


def asked_for(units: Sequence[Unit], request: Request) -> list[Unit]:
    found = chosen(units, request.devices)
    return [u for u in found if not request.within or {u.id, u.facts.model} & set(request.within)]


def check_selectors(units: Sequence[Unit], selectors: Iterable[str], option: str = "--device ") -> None:
    for selector in selectors:
        if not selector.strip() or not matching(units, selector):
            lines = "".join(
                f"\n  {unit.id}  {unit.facts.kind}  {unit.facts.title}, driver {unit.facts.driver}"
                + "".join(f"  tag:{tag}" for tag in unit.tags)
                for unit in units
            )
            raise InputError(f"{option}'{selector}' matches no device. There are:{lines}")


def targets_of(units: Sequence[Unit], spread: Spread) -> tuple[Target, ...]:
    if spread is Spread.ANY:
        return (Target(0, "any device"),)
    if spread is Spread.UNIT:
        titles = unit_titles(units)
        return tuple(Target(number, titles[unit], unit=unit.id) for number, unit in enumerate(titles))
    kinds = {unit.twin_key: unit.facts.title for unit in units}
    drivers = Counter(model for model, _ in kinds)
    return tuple(
        Target(number, f"{title} {driver}" if drivers[model] > 1 else title, model, driver)
        for number, ((model, driver), title) in enumerate(sorted(kinds.items()))
    )


def merge_targets(
    targets: Sequence[Target], more: Iterable[Target]
) -> tuple[tuple[Target, ...], tuple[int, ...]]:
    """Add the targets of `more` that are missing. Return all targets, and the numbers of those of `more`."""
    known = {(target.model, target.driver, target.unit): target for target in targets}
    numbers = []
    for target in more:
        key = (target.model, target.driver, target.unit)
        numbers.append(known.setdefault(key, replace(target, number=len(known))).number)
    return tuple(known.values()), tuple(numbers)


def unit_titles(units: Sequence[Unit]) -> dict[Unit, str]:
    """Give each unit the shortest name that tells it from the others."""
    several_workers = len({unit.worker for unit in units}) > 1
    twins = Counter((unit.worker, unit.facts.model) for unit in units)
    return {
        unit: (f"{unit.worker} " if several_workers else "")
        + (f"#{unit.ordinal} " if unit.ordinal or twins[unit.worker, unit.facts.model] > 1 else "")
        + unit.facts.title
        for unit in units
    }
