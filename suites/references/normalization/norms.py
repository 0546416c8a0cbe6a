"""The references for the L2 and the local response normalisation."""

import math
from collections.abc import Iterator, Sequence, Set

import numpy as np

from kernels.descriptors.normalization import LocalResponse, Normalize
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import nearest_f32
from suites.checking.approx import Approx, Array, derived, extreme
from suites.checking.checker import Checker
from suites.checking.functions import power, sqrt
from suites.checking.hard_data import FINITE
from suites.checking.random_data import RandomStream
from suites.checking.sums import Sum, total
from suites.model.data_sets import HardSet
from suites.references.common.blocks import blocks, decoded, finish
from suites.references.common.filler import Filler
from suites.references.common.reference import EdgeCase, FusedReference

_SIZE = 2.0  # Of the usual data.
_SMALL = 0.03  # Beside such numbers, a floor or a bias decides.


class NormalizeReference(FusedReference[Normalize]):
    def row_axes(self, operand: Operand) -> Sequence[int]:
        return [self.op.axis]

    def fill(self, filler: Filler) -> None:
        filler.operand(self.op.src, _SIZE)
        filler.attributes(self.op, 1.0)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        yield {self.op.src: draw.reals(self.op.src.shape, _SMALL)}

    def compute(self, checker: Checker) -> None:
        op = self.op
        for block in blocks(op.src.shape, (op.axis,)) if op.src.elements else ():
            x = decoded(checker, op.src, block)
            norm = extreme(np.fmax, sqrt(total(x * x, (op.axis,))), nearest_f32(op.floor))
            finish(checker, op, block, x / norm)


class LocalResponseReference(FusedReference[LocalResponse]):
    def row_axes(self, operand: Operand) -> Sequence[int]:
        return self.op.axes

    @property
    def hard_sets(self) -> Set[HardSet]:
        return FINITE - {HardSet.SUBNORMAL} if self.op.diff_dst else FINITE

    @property
    def _window_size(self) -> int:
        return math.prod(min(self.op.src.shape[axis], 2 * self.op.radius + 1) for axis in self.op.axes)

    def fill(self, filler: Filler) -> None:
        """The squares weigh at least as much as the bias, or a wrong window would hardly show."""
        op = self.op
        balanced = math.sqrt(abs(op.bias / (op.alpha * max(1, self._window_size)))) if op.alpha else 0.0
        filler.operand(op.src, max(_SIZE, balanced))
        if op.diff_dst:
            filler.operand(op.diff_dst, 1.0)
        filler.attributes(op, 1.0)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        yield {self.op.src: draw.reals(self.op.src.shape, _SMALL)}

    def compute(self, checker: Checker) -> None:
        op = self.op
        bias, alpha, beta = map(nearest_f32, (op.bias, op.alpha, op.beta))
        for block in blocks(op.src.shape, op.axes) if op.src.elements else ():
            x = decoded(checker, op.src, block)
            base = self._window_sums(x * x) * alpha + bias
            y = power(base, Approx(np.asarray(-beta)))
            if op.diff_dst:
                y *= decoded(checker, op.diff_dst, block)
                finish(checker, op, block, y - self._window_sums(y * x / base) * alpha * x * (2 * beta))
            else:
                finish(checker, op, block, x * y)

    def _window_sums(self, terms: Approx) -> Approx:
        def summed(array: Array) -> Array:
            for axis in self.op.axes:
                each = np.moveaxis(array, axis, 0)
                sums = each.copy()
                for step in range(1, min(self.op.radius + 1, len(each))):
                    sums[step:] += each[:-step]
                    sums[:-step] += each[step:]
                array = np.moveaxis(sums, 0, axis)
            return array

        value, carried = np.broadcast_arrays(terms.value, terms.error)
        sums = Sum(summed(value), summed(np.abs(value)), self._window_size, summed(carried)).total()
        return derived(sums.value, sums.error, terms)
