"""Resolves `RUN@SEL`, and pairs the devices of the two sides of a comparison."""

from collections.abc import Sequence
from typing import NamedTuple

from farm.history.columns import Columns
from farm.model.records import Run, Target
from farm.model.targets import check_selectors, matching
from kernels.errors import InputError
from workers.protocol import Unit


class ComparedTarget(NamedTuple):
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

    @property
    def hashes(self) -> list[str]:
        """Of its drivers' libraries."""
        return sorted({unit.facts.driver_hash for unit in self.units} - {""})

    def title_beside(self, other: "ComparedTarget") -> str:
        """With the start of each hash, if the other has another binary of the same version."""
        is_ambiguous = self.driver == other.driver and self.hashes and other.hashes not in ([], self.hashes)
        return f"{self.title} ({', '.join(each[:8] for each in self.hashes)})" if is_ambiguous else self.title


class ComparedRun(NamedTuple):
    columns: Columns
    places: list[ComparedTarget]
    selector: str | None

    @property
    def run(self) -> Run:
        return self.columns.run


def split(name: str) -> tuple[str | None, str | None]:
    """Split RUN@SEL into its run and its selector. `@SEL` alone means the latest run."""
    run, at, selector = name.partition("@")
    if not name or (at and not selector.strip()):
        raise InputError(f"'{name}' should read RUN or RUN@SEL, such as nightly~1 or nightly@gpu")
    return run or None, selector or None


def side_of(columns: Columns, selector: str | None, option: str = "@") -> ComparedRun:
    run = columns.run
    places = list(map(ComparedTarget, run.targets, map(tuple, columns.units())))
    if selector is None:
        return ComparedRun(columns, places, None)
    units = list(dict.fromkeys(unit for place in places for unit in place.units))
    chosen = set(matching(units, selector))
    # A device that gave no result must be missed, and is known only by its target.
    silent = [place for place in places if not place.units and _answers_to(place.target, selector)]
    if not silent:
        check_selectors(units, [selector], f"in run {run.id}, {option}")
    places = [place for place in places if place in silent or chosen & set(place.units)]
    for place in places:
        if len({u.twin_key for u in place.units}) > 1 and set(place.units) - chosen:
            raise InputError(
                f"run {run.id} had --spread any, so {option}{selector} did not run all its cases"
            )
    return ComparedRun(columns, places, selector)


def _answers_to(target: Target, selector: str) -> bool:
    names = (target.title, target.model, target.driver, target.unit)
    return any(selector.strip().casefold() in name.casefold() for name in names if name)


def apart(before: ComparedRun, after: ComparedRun) -> tuple[ComparedRun, ComparedRun]:
    """Within one run, leave a device that both selectors match to the side that has no other device."""
    if before.run.id != after.run.id or before.selector == after.selector:
        return before, after
    earlier = [place for place in before.places if place not in after.places]
    later = [place for place in after.places if place not in before.places]
    return before._replace(places=earlier or before.places), after._replace(places=later or after.places)


def paired(
    before: Sequence[ComparedTarget], after: Sequence[ComparedTarget]
) -> list[tuple[ComparedTarget, ComparedTarget]]:
    """Pair like devices. If none are alike and a side has one device, pair it with all the others."""
    pairs = [(earlier, place) for place in after for earlier in _likest(place, before)]
    if pairs or 1 not in (len(before), len(after)):
        return pairs
    return [(earlier, place) for earlier in before for place in after]


def _likest(place: ComparedTarget, others: Sequence[ComparedTarget]) -> list[ComparedTarget]:
    unit = place.target.unit
    if same_unit := [other for other in others if unit and other.target.unit == unit]:
        return same_unit
    same_model = [other for other in others if other.models & place.models]
    return [other for other in same_model if other.driver == place.driver] or same_model
