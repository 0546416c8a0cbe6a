"""Why the selector picks a kernel, on each kind of device."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from farm.request import Spread
from farm.targets import targets_of
from kernels.descriptors.tensor import Operation
from kernels.plan import Launch
from kernels.selector import rank
from suites.context import Context
from workers.protocol import Unit


class Standing(NamedTuple):
    """Of one kernel."""

    kernel: str
    rank: int | None  # From 1, among the eligible.
    priority: float | None
    picked: bool
    reason: str | None  # Why it is not eligible.
    launches: Sequence[Launch]


class Explanation(NamedTuple):
    operation: Operation
    device: str
    unit: Unit  # One of the twins.
    standings: list[Standing]


def explain(operation: Operation, units: Sequence[Unit], context: Context) -> Iterator[Explanation]:
    for target in targets_of(units, Spread.MODEL):
        unit, standings = next(filter(target.takes, units)), []
        for place, candidate in enumerate(rank(operation, unit.facts, context.kernels()), 1):
            name = candidate.kernel.name
            if candidate.is_eligible:
                picked = name == context.kernel if context.kernel else place == 1
                standings.append(
                    Standing(name, place, candidate.priority, picked, None, candidate.plan.launches)
                )
            else:
                standings.append(Standing(name, None, None, False, candidate.reason, ()))
        yield Explanation(operation, target.title, unit, standings)
