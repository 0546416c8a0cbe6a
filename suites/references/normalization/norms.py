"""The reference for the L2 and the local response normalisation."""

from collections.abc import Iterator, Sequence

import numpy as np

from kernels.descriptors.normalization import Norm, Normalize
from kernels.descriptors.operation import Operand
from suites.checking.approx import Approx, derived, extreme
from suites.checking.checker import Checker
from suites.checking.functions import power, sqrt
from suites.checking.random_data import RandomStream
from suites.checking.sums import Sum, total
from suites.references.common.blocks import blocks, decoded, finish
from suites.references.common.filler import Filler
from suites.references.common.reference import EdgeCase, FusedReference


class NormalizeReference(FusedReference[Normalize]):
    def row_axes(self, operand: Operand) -> Sequence[int]:
        return [self.op.axis]

    def fill(self, filler: Filler) -> None:
        filler.operand(self.op.src, 2.0)
        filler.attributes(self.op, 1.0)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        yield {self.op.src: draw.reals(self.op.src.shape, 0.03)}  # So small that the bias decides.

    def compute(self, checker: Checker) -> None:
        op = self.op
        bias, alpha, beta = (float(np.float32(number)) for number in (op.bias, op.alpha, op.beta))
        for block in blocks(op.src.shape, (op.axis,)) if op.src.elements else ():
            x = decoded(checker, op.src, block)
            if op.norm is Norm.L2:
                y = x / extreme(np.fmax, sqrt(total(x * x, (op.axis,))), bias)
            else:
                y = x * power(self._within_radius(x * x) * alpha + bias, Approx(np.asarray(-beta)))
            finish(checker, op, block, y)

    def _within_radius(self, squares: Approx) -> Approx:
        axis, places = self.op.axis, np.arange(squares.value.shape[self.op.axis])
        is_near = np.abs(places[:, None] - places) <= self.op.radius
        both = np.broadcast_arrays(squares.value, squares.error)
        value, carried = (np.moveaxis(np.tensordot(terms, is_near, (axis, 0)), -1, axis) for terms in both)
        sums = Sum(value, value, min(len(places), 2 * self.op.radius + 1), carried).total()
        return derived(sums.value, sums.error, squares)
