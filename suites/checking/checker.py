"""What a reference reads its operands from, and states its results to.

A reference reads every operand from the checker, its own earlier results too. In a `DryRun` it therefore runs
alone. With a `DeviceChecker` it gets the device's results, and so checks each step of a chain from the state
that the device really had.
"""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import Role, Tensor
from suites.checking.approx import Approx, Array
from suites.checking.generated import Index, Inputs
from suites.checking.quantized import Quantized

Arrays = Mapping[str, NDArray[Any]]

# A value this many times its bound cannot be matched by accident.
_CLEAR = 100.0


class Checker(ABC):
    exact = False  # Whether the inputs are a reference's `fill_exactly`.
    follows_overflow = False  # Whether the reference states infinities and NaN as a kernel gives them.

    def __init__(self, tensors: Mapping[str, Tensor], inputs: Inputs, outputs: Arrays) -> None:
        self.tensors, self._inputs, self._outputs = tensors, inputs, outputs

    def read(self, name: str, *index: int | slice) -> Array:
        """Stored numbers, exactly: of an input, or of a result that `expect` has covered."""
        return (self._inputs if name in self._inputs else self._outputs)[name][index].astype(np.float64)

    @abstractmethod
    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        """State what a block of an output must hold. Returns what it does hold, to go on from."""

    def note_zero(self, name: str) -> None:  # noqa: B027
        """Say that a whole output is rightly zero for this data, but for a small bound."""

    def want(self, event: Hashable, seen: object) -> None:  # noqa: B027
        """Name something that the data must bring about if a fault is to show, and say whether it did."""


class DryRun(Checker):
    """Runs the reference alone, and notes what this data could reveal."""

    def __init__(self, tensors: Mapping[str, Tensor], inputs: Inputs) -> None:
        self.outputs = {n: np.full(t.shape, np.nan) for n, t in tensors.items() if t.role is not Role.INPUT}
        super().__init__(tensors, inputs, self.outputs)
        self.wanted: set[Hashable] = set()
        self.seen: set[Hashable] = set()

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        if isinstance(expected, Quantized):
            self.want(f"{name} is neither zero nor saturated", expected.is_informative.any())
        else:
            clear = np.abs(expected.value) > _CLEAR * expected.error
            self.want(f"{name}{[i for i in index if isinstance(i, int)]} is not zero", clear.any())
        self.outputs[name][index] = expected.value
        return expected.value

    def want(self, event: Hashable, seen: object) -> None:
        self.wanted.add(event)
        if seen:
            self.seen.add(event)
