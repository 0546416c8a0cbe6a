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
    if exact := [unit for unit in units if word in (unit.id.casefold(), unit.facts.model)]:
        return exact
    is_kind = word in ("cpu", "gpu")
    return [u for u in units if u.facts.answers_to(word) or (not is_kind and word in u.worker.casefold())]


def chosen(units: Sequence[Unit], selectors: Sequence[str]) -> list[Unit]:
    """A simulator is far too slow to be chosen unless it is named."""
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
        return tuple(
            Target(n, title, unit=unit.id) for n, (unit, title) in enumerate(unit_titles(units).items())
        )
    kinds = {(unit.facts.model, unit.facts.driver): unit.facts.title for unit in units}
    drivers = Counter(model for model, _ in kinds)
    return tuple(
        Target(number, f"{title} {driver}" if drivers[model] > 1 else title, model, driver)
        for number, ((model, driver), title) in enumerate(sorted(kinds.items()))
    )


def merge_targets(
    targets: Sequence[Target], more: Iterable[Target]
) -> tuple[tuple[Target, ...], tuple[int, ...]]:
    """`targets`, with those of `more` that they lack; and the numbers that all of `more` have there."""
    known = {(target.model, target.driver, target.unit): target for target in targets}
    numbers = [
        known.setdefault(
            (target.model, target.driver, target.unit), replace(target, number=len(known))
        ).number
        for target in more
    ]
    return tuple(known.values()), tuple(numbers)


def unit_titles(units: Sequence[Unit]) -> dict[Unit, str]:
    """Names to show: as short as still tells the units apart."""
    several_workers = len({unit.worker for unit in units}) > 1
    twins = Counter((unit.worker, unit.facts.model) for unit in units)
    return {
        unit: (f"{unit.worker} " if several_workers else "")
        + (f"#{unit.ordinal} " if unit.ordinal or twins[unit.worker, unit.facts.model] > 1 else "")
        + unit.facts.title
        for unit in units
    }
