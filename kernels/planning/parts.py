"""Built-in kernels index with `int`. So a problem with a larger tensor runs in parts along its batch."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

from msgspec.structs import replace

from kernels.descriptors.batches import BatchAxis, batch_axis
from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import Tensor
from kernels.planning.plan import Launch, Plan, View

INT_LIMIT = 2**31  # Elements.
_PART_ELEMENTS = 2**28  # Of its largest tensor. A kernel's scratch may be several times that.


def oversized(operation: Operation) -> str | None:
    """The name of a tensor that an `int` cannot index."""
    return next((name for name, t in operation.tensors.items() if t.places >= INT_LIMIT), None)


class Parts(NamedTuple):
    batch: BatchAxis
    length: int  # Of all but the last.
    problems: dict[int, Operation]  # By their lengths.

    @classmethod
    def of(cls, operation: Operation, alignment: int) -> Self | None:
        """Each part's tensors start at a multiple of the alignment."""
        if not (batch := batch_axis(operation)):
            return None
        unit = math.lcm(*(alignment // math.gcd(alignment, step) for step in batch.steps.values()))
        widest = max(operation.tensors[name].places for name in batch.axes) // batch.length
        length = max(1, _PART_ELEMENTS // widest // unit) * unit
        lengths = (min(length, batch.length), batch.length % length)
        problems = {each: part for each in lengths if each and (part := operation.with_batch(each))}
        return None if any(map(oversized, problems.values())) else cls(batch, length, problems)

    def plan(self, plan_of: Callable[[Operation], Plan]) -> Plan:
        plans = {length: plan_of(problem) for length, problem in self.problems.items()}
        launches: list[Launch] = []
        views: dict[str, View] = {}
        scratch: dict[str, Tensor] = {}
        tables: dict[str, Sequence[int]] = {}
        for first in range(0, self.batch.length, self.length):
            plan = plans[length := min(self.length, self.batch.length - first)]
            names = {name: f"{name} from {first}" for name in self.batch.steps}
            views |= {
                names[name]: View(name, first * step, length * step)
                for name, step in self.batch.steps.items()
            }
            names |= {name: f"{name} for {length}" for name in (*plan.scratch, *plan.tables)}
            scratch |= {names[name]: tensor for name, tensor in plan.scratch.items()}
            tables |= {names[name]: table for name, table in plan.tables.items()}
            for launch in plan.launches:
                renamed = (
                    names.get(each, each) if isinstance(each, str) else each for each in launch.arguments
                )
                launches.append(replace(launch, arguments=tuple(renamed)))
        return Plan(tuple(launches), scratch, tables, views)
