"""Checks a very large product at a cost that follows its tensors' sizes, and not its number of operations.

It can only accept a result. Any other goes to the reference, which says what is wrong with it.
"""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.operation import Operation
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.comparison import DeviceChecker, Tally
from suites.checking.failures import Mismatch
from suites.checking.generated import Generated, Index, Inputs
from suites.checking.memory import Memory
from suites.checking.pieces import PIECE, in_order
from suites.checking.quantized import Quantized
from suites.checking.random_data import RandomStream
from suites.references import reference_of
from suites.references.common.blocks import blocks
from suites.references.common.free_axis import FreeAxis
from suites.references.common.products import ProductReference

# No weight is 0, so one wrong element changes its line's total. Totals stay exact in float64.
_LARGEST_WEIGHT = 1 << 20
_RANDOM_SAMPLES = 2


class _Recorder(Checker):
    """Keeps what a reference states, since each kernel of a case is held to the same."""

    def __init__(self, op: Operation, inputs: Inputs, exact: bool) -> None:
        super().__init__(op.tensors, inputs, {})
        self.exact, self.steps = exact, list[tuple[str, Index, Approx | Quantized]]()
        reference_of(op).run(self)

    def expect(self, name: str, index: Index, expected: Approx | Quantized) -> Array:
        self.steps.append((name, index, expected))
        return expected.value


class Projection:
    def __init__(self, op: SumOfProducts, axis: FreeAxis, seed: str) -> None:
        self._op, self._axis, draw = op, axis, RandomStream(f"{seed} projection", 0)
        others = draw.integers((_RANDOM_SAMPLES,), 0, axis.length - 1).tolist()
        self._samples = sorted({*axis.samples, *others})
        self._weights = draw.integers((axis.length,), 1, _LARGEST_WEIGHT).astype(np.float64)
        self._sampled: dict[bytes, _Recorder] = {}  # By the identity of the inputs.
        self._totals: dict[bytes, Array] = {}

    @classmethod
    def of(cls, op: Operation, seed: str) -> Self | None:
        reference = reference_of(op)
        axis = reference.projected_axis if isinstance(reference, ProductReference) else None
        return cls(op, axis, seed) if axis and isinstance(op, SumOfProducts) else None

    def accepts(self, identity: bytes, inputs: Inputs, exact: bool, memory: Memory, tally: Tally) -> bool:
        """Samples of any data must be within their bounds, and every total of exact data must be right."""
        if identity not in self._sampled:
            self._sampled[identity] = self._expected_samples(inputs, exact)
        expected, name = self._sampled[identity], self._op.result.name
        sample = memory.sample({name: self._axis.in_result}, self._samples)
        checker = DeviceChecker(expected.tensors, {}, sample, tally, exact)
        try:
            for step in expected.steps:
                checker.expect(*step)
        except Mismatch:
            return False
        checker.finish()
        if not exact:
            return True
        if identity not in self._totals:
            self._totals[identity] = self._expected_totals(inputs)
        return np.array_equal(
            self._projected(memory.outputs[name], self._axis.in_result), self._totals[identity]
        )

    def _expected_samples(self, inputs: Inputs, exact: bool) -> _Recorder:
        def taken(values: NDArray[Any] | Generated, axis: int) -> NDArray[Any]:
            ahead = [slice(None)] * axis
            return np.concatenate([values[(*ahead, slice(i, i + 1))] for i in self._samples], axis)

        axes = self._axis.axes(self._op)
        samples = {name: taken(inputs[name], axes[name]) for name in axes.keys() & inputs}
        return _Recorder(self._axis.narrowed(self._op, len(self._samples)), {**inputs, **samples}, exact)

    def _expected_totals(self, inputs: Inputs) -> Array:
        """The product is linear in the factor and the bias, so it takes their totals to the result's."""
        op, axes = self._op, self._axis.axes(self._op)
        totals: Mapping[str, Array] = {n: self._projected(inputs[n], axes[n]) for n in axes.keys() & inputs}
        if op.bias and op.bias.name not in axes:
            totals = {**totals, op.bias.name: np.asarray(inputs[op.bias.name]) * self._weights.sum()}
        line = self._axis.narrowed(op, 1, DataType.F64)
        expected = np.empty(line.result.shape)
        for name, index, step in _Recorder(line, {**inputs, **totals}, exact=True).steps:
            if name == op.result.name:
                expected[index] = step.value
        return expected

    def _projected(self, values: NDArray[Any] | Generated, axis: int) -> Array:
        """The weighted total of each line along the axis. They are NaN unless all numbers are whole."""

        def of_block(block: tuple[slice, ...]) -> tuple[Index, Array]:
            numbers = values[block].astype(np.float64)
            total = np.tensordot(self._weights[block[axis]], numbers, (0, axis))
            is_whole = np.array_equal(numbers, np.rint(numbers))
            return (*block[:axis], 0, *block[axis + 1 :]), total if is_whole else total * np.nan

        totals = np.zeros([1 if each == axis else size for each, size in enumerate(values.shape)])
        for index, total in in_order(of_block, list(blocks(values.shape, most=PIECE))):
            totals[index] += total
        return totals
