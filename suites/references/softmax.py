"""The reference for softmax and its gradient."""

import math
from collections.abc import Iterator, Sequence, Set

import numpy as np

from kernels.descriptors.operation import Operand
from kernels.descriptors.softmax import Softmax
from suites.checking.approx import derived
from suites.checking.checker import Checker
from suites.checking.functions import exp, log
from suites.checking.hard_data import FINITE
from suites.checking.random_data import RandomStream
from suites.checking.sums import total
from suites.model.data_sets import HardSet
from suites.references.common.blocks import blocks, decoded, finish
from suites.references.common.filler import Filler
from suites.references.common.reference import EdgeCase, FusedReference


class SoftmaxReference(FusedReference[Softmax]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return [self.op.diff_dst or self.op.data]

    def row_axes(self, operand: Operand) -> Sequence[int]:
        return [self.op.axis]

    @property
    def hard_sets(self) -> Set[HardSet]:
        if self.op.diff_dst:
            return FINITE
        return (
            FINITE | (self.non_finite() & {HardSet.NAN}) | ({HardSet.MASKED} if self.op.beta > 0 else set())
        )

    def fill(self, filler: Filler) -> None:
        """Half of the rows have a peak, so that even an integer result is not all 0."""
        op = self.op
        data, draw, count = op.data, filler.draw, op.data.shape[op.axis]
        rows = (*data.shape[: op.axis], 1, *data.shape[op.axis + 1 :])
        position = np.arange(count).reshape(-1, *[1] * (len(rows) - op.axis - 1))
        peaks = (position == draw.integers(rows, 0, max(0, 2 * count - 1))) * math.log(count + 1)
        x = draw.reals(data.shape, 2.0) * np.abs(draw.reals(data.shape, 1.25)) + peaks
        if op.diff_dst:
            x = x - np.log(np.exp(x).sum(op.axis, keepdims=True))
            filler.put(data, x if op.logarithm else np.exp(x))
            filler.put(op.diff_dst, draw.reals(data.shape) + 0.5)
        else:
            # Without the row's maximum taken off, its offset would overflow the exponential.
            reach = 0.0 if data.dtype.size == 1 and not data.dtype.is_integer else 100.0
            offsets = draw.reals(rows, reach) * (draw.integers(rows, 0, 3) == 0)
            if data.scale:  # Its range has no room for them.
                filler.reals(data, x)
            else:
                filler.put(data, x + (offsets if data.dtype.limits[0] else np.abs(offsets) + 3))
        size = filler.scales(op.factor) * (3.0 if op.logarithm else 1 / math.sqrt(count + 1))
        filler.attributes(op, size)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        """They overflow unless the row's very largest is taken off, wherever it stands."""
        data, axis = self.op.data, self.op.axis
        for place in (0, 1, -1) if data.elements and not self.op.diff_dst else ():
            reals = np.moveaxis(draw.reals(data.shape, 2.0) - 200.0, axis, 0)
            reals[place % len(reals)] += 150.0
            yield {data: np.moveaxis(reals, 0, axis)}

    def compute(self, checker: Checker) -> None:
        op, axes = self.op, (self.op.axis,)
        for block in blocks(op.result.shape, axes) if op.result.elements else ():
            x, term = decoded(checker, op.data, block), 0.0
            if op.diff_dst:
                diff = decoded(checker, op.diff_dst, block)
                y = diff - exp(x) * total(diff, axes) if op.logarithm else (diff - total(diff * x, axes)) * x
                term = float(op.result.shape[op.axis] == 1)  # Then all cancels.
            else:
                # Any shift gives the same result, so the peak's own error does not count.
                peak = derived((np.max if op.beta >= 0 else np.min)(x.value, axes, keepdims=True), 0.0, x)
                powers = exp(shifted := (x - peak) * float(np.float32(op.beta)))
                y = shifted - log(total(powers, axes)) if op.logarithm else powers / total(powers, axes)
            finish(checker, op, block, y * decoded(checker, op.factor, block) if op.factor else y, term)


REFERENCES = {Softmax: SoftmaxReference}
