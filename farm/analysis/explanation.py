"""Explains why the selector picks a kernel on each kind of device."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from farm.model.request import Spread
from farm.model.targets import targets_of
from kernels.descriptors.operation import Operation
from kernels.planning.kernel import Tunables
from kernels.planning.plan import Launch
from kernels.selection.selector import Candidate, rank
from kernels.selection.tunings import Tuning
from suites.model.context import Context
from workers.protocol import Unit


class KernelRanking(NamedTuple):
    kernel: str
    rank: int | None  # From 1, among the eligible.
    priority: float | None
    picked: bool
    reason: str | None  # Why it is not eligible.
    launches: Sequence[Launch]
    tunables: Tunables | None = None
    tuning: Tuning | None = None  # What `clfarm tune` found for it.
    stale: bool = False  # It was tuned with another source, and that no longer counts.
    untuned_pick: str | None = None  # What would run without the tuning that decided this pick.


class Explanation(NamedTuple):
    operation: Operation
    device: str
    unit: Unit  # One of the twins.
    rankings: list[KernelRanking]
    forced: str | None  # The kernel that `--kernel` names.


def explain(operation: Operation, units: Sequence[Unit], context: Context) -> Iterator[Explanation]:
    kernels, forced = context.kernels(), context.forced(context.kernel)

    def pick_of(candidates: Sequence[Candidate]) -> Candidate | None:
        return next((c for c in candidates if c.is_eligible and context.allows(c.kernel)), None)

    for target in targets_of(units, Spread.MODEL):
        unit = next(filter(target.takes, units))
        candidates = rank(operation, unit.facts, kernels, forced, context.tunings or ())
        pick, untuned_pick = pick_of(candidates), None
        if pick and pick.tuning and pick.tuning.time_us:
            untuned = pick_of(rank(operation, unit.facts, kernels, forced))
            untuned_pick = str(untuned.variant) if untuned else "no kernel"
        rankings = [_ranking(c, place, c is pick, untuned_pick) for place, c in enumerate(candidates, 1)]
        yield Explanation(operation, target.title, unit, rankings, context.kernel)


def _ranking(candidate: Candidate, place: int, picked: bool, untuned_pick: str | None) -> KernelRanking:
    name, tuning, stale = candidate.kernel.name, candidate.tuning, candidate.is_stale
    if not candidate.is_eligible:
        return KernelRanking(name, None, None, False, candidate.reason, (), None, tuning, stale)
    found = (candidate.plan.launches, candidate.tunables, tuning, stale, untuned_pick if picked else None)
    return KernelRanking(name, place, candidate.priority, picked, None, *found)
