"""Fills, writes and reads: the driver's own commands, on an array between guard bands."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Invalid
from kernels.planning.plan import Plan
from suites.checking.failures import StrayStore
from suites.checking.memory import Memory
from suites.checking.random_data import RandomStream
from suites.execution.room import require_room
from suites.model.case import Finding, Harness, Outcome, Phase

NAME = "values"
_FILLER = 1.1


class GuardedArray:
    """It starts as poison."""

    def __init__(self, harness: Harness, elements: int) -> None:
        if elements < 1:
            raise Invalid("every size must be at least 1")
        self._harness, self._tensors = harness, {NAME: Tensor.of(Role.OUTPUT, DataType.F32, element=elements)}
        harness.enter(Phase.FILL)
        require_room(self._tensors, harness.device.facts)
        self.random = RandomStream(NAME, elements).reals((elements,))
        self.buffers = harness.device.upload(self._memory().images)
        harness.enter(Phase.RUN, cold=True)
        harness.device.execute(Plan(()), self.buffers)

    def _memory(self) -> Memory:
        return Memory(self._tensors, {}, self._harness.device.facts.alignment)

    def failure(self, after: str, expected: NDArray[Any]) -> Finding | None:
        """It is read twice: by itself, and together with its bands."""
        memory, alone = self._memory(), np.zeros_like(expected)
        self.buffers.read(NAME, alone)
        if fault := memory.take_back(self.buffers.read_back(), {}):
            return StrayStore(f"after {after}: {fault}").finding(None)
        for got in (alone, memory.outputs[NAME]):
            if (wrong := np.flatnonzero(got != expected)).size:
                numbers = f"expected {expected[wrong[0]]:.9g}, got {got[wrong[0]]:.9g}"
                count = f"{wrong.size} of {got.size} elements wrong"
                return Finding(Outcome.FAIL, f"after {after}: {count}, the first at {wrong[0]}: {numbers}")
        return None


def check_fill(harness: Harness, elements: int) -> Finding:
    array = GuardedArray(harness, elements)
    array.buffers.fill(NAME, _FILLER)
    if failure := array.failure("the fill", np.full(elements, _FILLER, np.float32)):
        return failure
    array.buffers.write(NAME, array.random)
    return array.failure("the write", array.random) or Finding(Outcome.PASS, bound_used=0.0)
