"""The reference and the data for batch, layer and group normalisation."""

import math
from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.normalization import GroupNormalization, Standardization
from kernels.descriptors.operation import Operand
from suites.checking.approx import Approx, strict
from suites.checking.checker import Checker
from suites.checking.functions import sqrt
from suites.checking.hard_data import FINITE
from suites.checking.sums import Sum, total
from suites.model.data_sets import HardSet
from suites.references.common.blocks import Block, all_of, blocks, decoded, encode, finish, narrowed_to
from suites.references.common.filler import Filler
from suites.references.common.reference import FusedReference
from suites.references.common.sizing import UNIT, aim

_LONG = 8192  # Beyond so many terms, one nears the bound of their sum.


class StandardizationReference(FusedReference[Standardization]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return [self.op.diff_dst or self.op.src]

    def row_axes(self, operand: Operand) -> Sequence[int]:
        return _Rows(self.op).axes

    @property
    def hard_sets(self) -> Set[HardSet]:
        return FINITE - {HardSet.SUBNORMAL} if self.op.diff_dst else FINITE

    def fill(self, filler: Filler) -> None:
        """Each row has a mean and a variance of its own.

        The gradient has a mean too, and a part along src.
        """
        op = self.op
        draw, (shape, rows) = filler.draw, op.row_view
        axes = _ones_in(rows)
        width = 50.0 if op.src.dtype.is_integer else 1.0
        noise, spread = draw.reals(shape), np.abs(draw.reals(rows, 1.5 * width))
        centre = draw.reals(rows, width)
        centre += 0 if op.src.dtype.limits[0] else 128
        filler.put(op.src, (noise * spread + centre).reshape(op.src.shape))
        unit, zero = filler.scales(op.src.scale), filler.zeros(op.src.zero)
        if op.variance.is_input:
            x = filler[op.src.name].reshape(shape)
            mean: NDArray[Any] = centre
            variance = (UNIT * spread) ** 2
            if not op.given and x.size:
                mean = x.mean(axes, np.float64, keepdims=True) if op.mean else np.zeros(rows)
                variance = np.square(x - mean).mean(axes, keepdims=True)
            filler.store(op.variance, variance.reshape(op.variance.shape) * unit**2)
            if op.mean:
                filler.store(op.mean, (mean.reshape(op.mean.shape) - zero) * unit)
        if op.diff_dst:
            filler.put(op.diff_dst, draw.reals(op.src.shape) + 0.5 * noise.reshape(op.src.shape) + 0.25)
        _fill_parameters(op, filler)

    def fill_exactly(self, filler: Filler) -> bool:
        """Rows of ±1 whose mean is 0."""
        op = self.op
        sums = [*([] if op.given else [op.variance]), *filter(None, (op.diff_gamma, op.diff_beta))]
        longest = max((_length(op, operand) for operand in sums), default=0)
        if not _LONG < longest < 2**24 or not op.src.dtype.limits[0] or op.src.scale:
            return False
        draw, (whole, rows), count = filler.draw, op.row_view, _length(op, op.variance)
        row = np.pad(np.tile(np.array([1, -1], np.float32), count // 2), (0, count % 2))
        shape = [size if axis in _ones_in(rows) else 1 for axis, size in enumerate(whole)]
        numbers = row[draw.permutation(count)].reshape(shape) * draw.signs(rows)
        filler.put(op.src, numbers.reshape(op.src.shape))
        if op.variance.is_input:
            filler.put(op.variance, np.abs(draw.reals(op.variance.shape)))
            if op.mean:
                filler.put(op.mean, np.zeros(op.mean.shape))
        if op.diff_dst:
            filler.put(op.diff_dst, draw.signs(op.src.shape))
        _fill_parameters(op, filler)
        return True

    def compute(self, checker: Checker) -> None:
        op = self.op
        if op.diff_dst:
            _backward(op, op.diff_dst, checker)
            return
        for block in _Rows(op).blocks():
            centred, inverse = _standardised(checker, op, block)
            y = centred * inverse
            if op.gamma:
                y *= decoded(checker, op.gamma, block)
            if op.beta:
                y += decoded(checker, op.beta, block)
            if op.factor:
                y *= decoded(checker, op.factor, block)
            finish(checker, op, block, y)


def _ones_in(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(axis for axis, size in enumerate(shape) if size == 1)


class _Rows:
    """Goes between a block of src and the statistics of its rows, which may be groups of channels."""

    def __init__(self, op: Standardization) -> None:
        self._op, self._is_grouped = op, isinstance(op, GroupNormalization)
        self.axes = tuple(range(1, len(op.src.shape))) if self._is_grouped else _ones_in(op.variance.shape)
        self.length = float(max(1, _length(op, op.variance)))

    def blocks(self) -> Iterator[Block]:
        return blocks(self._op.src.shape, self.axes if self._is_grouped or not self._op.given else ())

    def means(self, terms: Approx) -> tuple[Approx, float]:
        """In the shape of a statistic, with the size of their mean term."""
        if not self._is_grouped:
            sums = total(terms, self.axes)
            return sums / self.length, sums.mean_term / self.length
        sums = total(terms.reshaped(len(terms.value), *self._op.row_view[0][1:]), (2,))
        shape = len(terms.value), *self._op.variance.shape[1:]
        return sums.reshaped(*shape) / self.length, sums.mean_term / self.length

    def spread(self, statistic: Approx) -> Approx:
        """So that it broadcasts to the block."""
        if not self._is_grouped:
            return statistic
        channels, groups = self._op.src.shape[1], self._op.variance.shape[1]
        return statistic[:, np.arange(channels) // (channels // groups)]


def _length(op: Standardization, operand: Operand) -> int:
    """How many of src's elements share one of the operand's."""
    return math.prod(full // size for full, size in zip(op.src.shape, operand.shape, strict=True) if size)


def _fill_parameters(op: Standardization, filler: Filler) -> None:
    scale = filler.scales(op.factor)
    size = aim(op, scale) / scale if op.gamma else 1.0
    for operand, share in ((op.gamma, 1.0), (op.beta, 0.5)):
        if operand:
            filler.operand(operand, size * share)
    if op.passed:
        filler.put(op.passed, filler.draw.integers(op.passed.shape, 0, 3) > 0)
    filler.attributes(op, size * scale)


def _standardised(checker: Checker, op: Standardization, block: Block) -> tuple[Approx, Approx]:
    """src less its mean, and the reciprocal of its deviation."""

    def mean_of(terms: Approx, operand: Operand) -> Approx:
        """It is checked, and the device's own goes on."""
        return strict(encode(checker, op, operand, block, *rows.means(terms)))

    x, given, rows = decoded(checker, op.src, block), op.variance.is_input, _Rows(op)
    if op.mean:
        x -= rows.spread(decoded(checker, op.mean, block) if given else mean_of(x, op.mean))
    variance = decoded(checker, op.variance, block) if given else mean_of(x * x, op.variance)
    return x, rows.spread(strict(1.0) / sqrt(variance + float(op.eps)))


class _Gradient:
    """A parameter's, summed over the blocks."""

    def __init__(self, operand: Operand) -> None:
        self.operand, self._axes = operand, _ones_in(operand.shape)
        self._value, self._magnitude, self._carried = np.zeros((3, *operand.shape))
        self._is_exact = True

    def add(self, block: Block, terms: Approx) -> None:
        own = narrowed_to(self.operand, block)
        self._value[own] += terms.value.sum(self._axes, keepdims=True)
        self._magnitude[own] += np.abs(terms.value).sum(self._axes, keepdims=True)
        if np.any(terms.error):
            errors = np.broadcast_to(terms.error, terms.value.shape)
            self._carried[own] += errors.sum(self._axes, keepdims=True)
            self._is_exact = False

    def state(self, checker: Checker, op: Standardization, factor: Approx | None = None) -> None:
        sums = Sum(self._value, self._magnitude, _length(op, self.operand), self._carried)
        bounded = sums.total(checker.exact and self._is_exact)
        y, term = strict(bounded), bounded.mean_term
        if factor:
            y, term = y * factor, term * float(factor.value.mean())
        encode(checker, op, self.operand, all_of(self.operand), y, term)


def _backward(op: Standardization, diff_dst: Operand, checker: Checker) -> None:
    rows = _Rows(op)
    gamma, beta = (operand and _Gradient(operand) for operand in (op.diff_gamma, op.diff_beta))
    by_row = op.diff_gamma is not None and op.diff_gamma.shape == op.variance.shape
    for block in rows.blocks():
        centred, inverse = _standardised(checker, op, block)
        diff = decoded(checker, diff_dst, block)
        if op.passed:
            diff = strict(diff.value * decoded(checker, op.passed, block).value)
        if op.diff_addend:
            encode(checker, op, op.diff_addend, block, diff)
        if beta:
            beta.add(block, diff)
        if gamma:
            gamma.add(block, diff * centred if by_row else diff * inverse * centred)
        if op.gamma:
            diff *= decoded(checker, op.gamma, block)
        if not op.given:
            along = centred * (rows.spread(rows.means(diff * centred)[0]) * inverse * inverse)
            diff = (diff - rows.spread(rows.means(diff)[0]) if op.mean else diff) - along
        # In a row of one or two, all or nearly all of the gradient cancels.
        finish(checker, op, block, diff * inverse, float(rows.length <= 2 and not op.given))
    if beta:
        beta.state(checker, op)
    if gamma:
        variance = strict(checker.read(op.variance.name))
        gamma.state(checker, op, strict(1.0) / sqrt(variance + float(op.eps)) if by_row else None)
