"""What `RUN@SEL` means, and which device of one side is set beside which of the other."""

from collections.abc import Sequence
from typing import NamedTuple

from farm.history.columns import Columns
from farm.records import Run, Target
from farm.targets import check_selectors, matching
from kernels.errors import InputError
from workers.protocol import Unit


class Place(NamedTuple):
    """A target of one run, and the units that worked for it."""

    target: Target
    units: tuple[Unit, ...]

    @property
    def models(self) -> frozenset[str]:
        return frozenset([self.target.model] if self.target.model else [u.facts.model for u in self.units])

    @property
    def driver(self) -> str:
        return self.target.driver or ", ".join(sorted({unit.facts.driver for unit in self.units}))

    @property
    def title(self) -> str:
        return f"{self.target.title.removesuffix(f' {self.driver}')} {self.driver}".strip()


class Side(NamedTuple):
    columns: Columns
    places: list[Place]
    selector: str | None

    @property
    def run(self) -> Run:
        return self.columns.run


def split(name: str) -> tuple[str | None, str | None]:
    """The run and the selector. `@SEL` alone is of the latest run."""
    run, at, selector = name.partition("@")
    if not name or (at and not selector.strip()):
        raise InputError(f"'{name}' should read RUN or RUN@SEL, such as nightly~1 or nightly@gpu")
    return run or None, selector or None


def side_of(columns: Columns, selector: str | None, option: str = "@") -> Side:
    run = columns.run
    places = [Place(target, tuple(some)) for target, some in zip(run.targets, columns.units(), strict=True)]
    if selector is None:
        return Side(columns, places, None)
    units = list(dict.fromkeys(unit for place in places for unit in place.units))
    chosen = set(matching(units, selector))
    # A device that gave no result must be missed, and is known only by its target.
    silent = [place for place in places if not place.units and _answers_to(place.target, selector)]
    if not silent:
        check_selectors(units, [selector], f"in run {run.id}, {option}")
    places = [place for place in places if place in silent or chosen & set(place.units)]
    for place in places:
        if len({(u.facts.model, u.facts.driver) for u in place.units}) > 1 and set(place.units) - chosen:
            raise InputError(
                f"run {run.id} had --spread any, so {option}{selector} did not run all its cases"
            )
    return Side(columns, places, selector)


def _answers_to(target: Target, selector: str) -> bool:
    names = (target.title, target.model, target.driver, target.unit)
    return any(selector.strip().casefold() in name.casefold() for name in names if name)


def apart(before: Side, after: Side) -> tuple[Side, Side]:
    """Of one run, a device that both selectors mean stays with the side that has no other."""
    if before.run.id != after.run.id or before.selector == after.selector:
        return before, after
    earlier = [place for place in before.places if place not in after.places]
    later = [place for place in after.places if place not in before.places]
    return before._replace(places=earlier or before.places), after._replace(places=later or after.places)


def paired(before: Sequence[Place], after: Sequence[Place]) -> list[tuple[Place, Place]]:
    """Like with like. Where nothing is alike and a side has one device, that one with each of the others."""
    pairs = [(one, place) for place in after for one in _likest(place, before)]
    if pairs or 1 not in (len(before), len(after)):
        return pairs
    return [(one, place) for one in before for place in after]


def _likest(place: Place, others: Sequence[Place]) -> list[Place]:
    unit = place.target.unit
    if same_unit := [one for one in others if unit and one.target.unit == unit]:
        return same_unit
    same_model = [one for one in others if one.models & place.models]
    return [one for one in same_model if one.driver == place.driver] or same_model
