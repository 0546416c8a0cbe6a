"""Runs a problem many times over along its batch, as one very large problem whose check costs little.

Each repeat has the batch's rows turned by one more place, so no two neighbours are alike. Its results must
have the bits of the first repeat's, turned likewise, or else they go to the reference as well.
"""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.batches import BatchAxis
from kernels.descriptors.operation import Operation
from kernels.planning.plan import Plan
from kernels.runtime.device import RunTime
from suites.checking.comparison import DeviceChecker, Tally
from suites.checking.failures import Mismatch
from suites.checking.generated import Inputs
from suites.checking.memory import Memory
from suites.execution.runner import Reference, Runner
from suites.model.case import Harness


class RepeatingRunner(Runner):
    """It is given the inputs and the reference of one repeat."""

    host_copies = 3  # The reference takes no room to speak of.

    def __init__(
        self, one: Operation, batch: BatchAxis, harness: Harness, kernel: str, plan: Plan, whole: Operation
    ) -> None:
        super().__init__(harness, kernel, plan, whole)
        self._one, self._batch = one, batch
        name, axis = next(iter(batch.axes.items()))
        self._repeats = whole.tensors[name].shape[axis] // batch.length

    def _turned(self, inputs: Inputs, repeat: int) -> Inputs:
        axes = self._batch.axes
        return {n: np.roll(values, -repeat, axes[n]) if n in axes else values for n, values in inputs.items()}

    def _repeated(self, inputs: Inputs) -> Inputs:
        def repeated(name: str) -> NDArray[Any]:
            rows = np.asarray(inputs[name]).reshape(self._batch.length, -1)
            whole = np.empty((self._repeats, *rows.shape), rows.dtype)
            for repeat, part in enumerate(whole):
                turn = repeat % len(rows)
                np.concatenate((rows[turn:], rows[:turn]), out=part)
            return whole.reshape(self.tensors[name].shape)

        return {name: repeated(name) if name in self._batch.axes else inputs[name] for name in inputs}

    def run(
        self, inputs: Inputs, reference: Reference | None = None, exact: bool = False, is_usual: bool = True
    ) -> Iterator[Memory]:
        """A reproducer would need a reference for the whole, and so gets none."""
        return super().run(self._repeated(inputs), None, exact, is_usual)

    def loaded(self, inputs: Inputs) -> Callable[[], RunTime]:
        return super().loaded(self._repeated(inputs))

    def _judged(self, inputs: Inputs, reference: Reference, exact: bool, memory: Memory) -> Tally:
        length, axes, tally = self._batch.length, self._batch.axes, Tally()
        twice = memory.sample(axes, [*range(length), *range(length)])
        for repeat in range(self._repeats):
            first, turn = repeat * length, repeat % length
            part = memory.sample(axes, slice(first, first + length))
            if repeat and part.has_outputs_of(twice.sample(axes, slice(turn, turn + length))):
                continue
            checker = DeviceChecker(self._one.tensors, self._turned(inputs, repeat), part, tally, exact)
            try:
                reference(checker)
            except Mismatch as mismatch:
                mismatch.args = (f"in the {length} rows of the batch from {first} on: {mismatch}",)
                raise
            checker.finish()
        return tally
