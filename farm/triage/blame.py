"""Whose fault a group of failures is, as far as the device matrix can tell."""

from collections.abc import Collection
from enum import StrEnum
from typing import NamedTuple

from workers.protocol import Unit


class Culprit(StrEnum):
    UNIT = "unit"
    DRIVER = "driver"
    VENDOR = "vendor"
    EVERYWHERE = "everywhere"  # The kernel or the reference is wrong.
    BASELINE = "baseline"  # The cases pass, and it expects them to fail.
    UNKNOWN = "unknown"

    @property
    def label(self) -> str:
        """Its name for people, who may read it beside the pattern `everywhere`. JSON has its value."""
        return "every vendor" if self is Culprit.EVERYWHERE else self.value


class Blame(NamedTuple):
    culprit: Culprit
    reason: str


OUTDATED_BASELINE = Blame(
    Culprit.BASELINE, "these cases pass, and the baseline is out of date; `clfarm baseline` updates it"
)


def _names(names: Collection[str]) -> str:
    ordered = sorted(set(names))
    return ", ".join(ordered[:4]) + (f" and {len(ordered) - 4} more" if len(ordered) > 4 else "")


def blame(failing: Collection[Unit], passing: Collection[Unit]) -> Blame:
    """`passing` has the units that ran such cases with the same kernel, and never failed so."""
    everyone = {unit.facts for unit in (*failing, *passing)}

    def driver(unit: Unit) -> str:
        return f"{unit.facts.stack} {unit.facts.driver_beside(*everyone)}"

    drivers, stacks = set(map(driver, failing)), {unit.facts.stack for unit in failing}
    kinds = {(unit.facts.model, driver(unit)) for unit in failing}
    if twins := [unit.id for unit in passing if (unit.facts.model, driver(unit)) in kinds]:
        if len(failing) == 1:
            reason = f"only {next(iter(failing)).id} fails, and its twins pass: {_names(twins)}"
            return Blame(Culprit.UNIT, reason)
        ids = [unit.id for unit in failing]
        return Blame(Culprit.UNKNOWN, f"{_names(ids)} fail, but their twins pass: {_names(twins)}")
    if not passing:
        if len(stacks) > 1:
            reason = f"it fails on all of {_names(drivers)}, so the kernel or the reference is wrong"
            return Blame(Culprit.EVERYWHERE, reason)
        return Blame(Culprit.UNKNOWN, f"only {_names(drivers)} ran it; a device of another vendor would tell")
    others = set(map(driver, passing))
    contrast = f"it fails on {_names(drivers)}, and passes on {_names(others)}"
    if len(drivers) == 1 and not drivers & others:
        doubt = "; no twin ran it, so it may be that unit" if len(failing) == 1 else ""
        return Blame(Culprit.DRIVER, contrast + doubt)
    if len(stacks) == 1 and not stacks & {unit.facts.stack for unit in passing}:
        return Blame(Culprit.VENDOR, contrast)
    bad, good = (_names([unit.facts.model for unit in side]) for side in (failing, passing))
    return Blame(Culprit.UNKNOWN, f"it fails on {bad}, and passes on {good}; no driver or vendor parts them")
