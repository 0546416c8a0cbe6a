"""The references for reductions and top-k."""

import math
from collections.abc import Iterator, Sequence, Set
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.operation import Operand
from kernels.descriptors.reduction import Reduction, Statistic, TopK
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Bound, U, derived, extreme, is_zero, rounded, strict
from suites.checking.checker import Checker
from suites.checking.functions import power
from suites.checking.hard_data import FINITE
from suites.checking.quantized import integers_of, wrapped
from suites.checking.random_data import RandomStream
from suites.checking.sums import are_multiples, roundings, total
from suites.model.data_sets import HardSet
from suites.references.common.blocks import blocks, decoded, finish
from suites.references.common.edge_cases import among
from suites.references.common.filler import Filler
from suites.references.common.products import is_deep
from suites.references.common.reference import EdgeCase, FusedReference, Reference
from suites.references.common.sizing import UNIT, ceiling


class ReductionReference(FusedReference[Reduction]):
    def row_axes(self, operand: Operand) -> Sequence[int]:
        return self.op.axes

    @property
    def hard_sets(self) -> Set[HardSet]:
        statistic = self.op.statistic
        if statistic is Statistic.MUL:  # Some order of its factors would overflow.
            return set()
        if statistic.is_position:  # Flushed numbers would tie.
            return FINITE - {HardSet.SUBNORMAL}
        is_extreme = statistic in (Statistic.MAX, Statistic.MIN)
        return FINITE | (self.non_finite() & (set() if is_extreme or statistic.is_norm else {HardSet.NAN}))

    @property
    def terms(self) -> Sequence[Operand]:
        return [] if self.op.statistic is Statistic.MUL else [self.op.src]

    def fill(self, filler: Filler) -> None:
        op = self.op
        src, count, draw = op.src, max(1, op.length), filler.draw
        if op.int32:
            _fill_int32(op, filler)
            size = 1.0
        elif op.statistic is Statistic.MUL:
            size = _fill_factors(op, filler)
        elif op.statistic.is_position:
            size = filler.operand(src)
        elif op.statistic in (Statistic.MAX, Statistic.MIN):
            size = filler.source(op, src, is_whole=True)
            # Among many numbers of one range, every extreme would be that of the range.
            spread = np.abs(draw.reals(op.result.shape)) * np.abs(draw.reals(src.shape)) ** 2
            lift = np.abs(draw.reals(op.result.shape, size / 2)) * (not src.dtype.limits[0])
            filler.put(src, filler[src.name] * spread + lift)
        elif op.statistic.is_norm:
            # Some sums are to fall short of eps.
            size = min(ceiling(op), max(2 * op.eps, 2.0, 20.0 * op.result.dtype.is_integer))
            each = (size / count) ** (1 / op.power) / UNIT
            terms = draw.reals(src.shape, each)
            filler.put(src, terms * np.abs(draw.reals(op.result.shape)) ** (2 / op.power))
        else:
            growth = math.sqrt(count) if src.dtype.limits[0] else count
            gain = growth if op.statistic is Statistic.SUM else growth / count
            size = filler.source(op, src, gain, op.statistic is Statistic.SUM)
            if count > 2**24 and not src.dtype.is_integer:
                # Too many for exact data, so the sum must be large beside its bound.
                filler.put(src, np.abs(filler[src.name]) / math.sqrt(count if gain > 1 else 1))
            elif src.dtype.is_integer and not src.dtype.limits[0] and size / gain < 0.5:
                filler.put(src, np.abs(draw.reals(src.shape)) < 0.25 + 0.75 * size / gain)
        filler.attributes(op, size)

    def fill_exactly(self, filler: Filler) -> bool:
        op = self.op
        summed = op.statistic.is_norm or op.statistic in (Statistic.SUM, Statistic.MEAN)
        if not (summed and not op.src.dtype.is_integer and is_deep(op, op.length)):
            return False
        filler.put(op.src, filler.draw.signs(op.src.shape))
        filler.attributes(op, 1.0)
        return not op.statistic.is_norm or op.length < ceiling(op)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        return iter(()) if self.op.statistic is Statistic.MUL else _ties(self.op.src, draw)

    def compute(self, checker: Checker) -> None:
        op, axes = self.op, self.op.axes
        for block in blocks(op.src.shape, axes) if op.result.elements else ():
            x, term = decoded(checker, op.src, block), 0.0
            if op.statistic.is_position:
                y = _position(op, x)
            elif op.statistic in (Statistic.MAX, Statistic.MIN):
                pick = np.max if op.statistic is Statistic.MAX else np.min
                error = x.error if is_zero(x.error) else np.max(x.error, axes, keepdims=True)
                y = derived(pick(x.value, axes, keepdims=True), error, x)
            elif op.int32:
                y = wrapped(_in_int32(op, integers_of(x)))
            elif op.statistic is Statistic.MUL:
                y = _product(x, axes)
            elif op.statistic.is_norm:
                y = _norm(op, total(power(abs(x), op.power), axes))
            else:
                y, divisor = total(x, axes), op.length if op.statistic is Statistic.MEAN else 1
                y, term = y / float(divisor), y.mean_term / divisor
            finish(checker, op, block, y, term)


def _fill_int32(op: Reduction, filler: Filler) -> None:
    if op.statistic is Statistic.MUL:
        filler.put(op.src, among(op.src, filler.draw, (-3, -1, 1, 1, 2, 5)))
    else:
        filler.int32(op.src)


def _fill_factors(op: Reduction, filler: Filler) -> float:
    """All but some are ±1, so that no order overflows. Very many near 1 would be rounded with a bias."""
    src, count, draw = op.src, max(1, op.length), filler.draw
    signs = np.where(draw.integers(src.shape, 0, 3), -1, 1) if src.dtype.limits[0] else 1
    if src.dtype.is_integer and not src.scale:
        some, sizes = 2, draw.integers(src.shape, 2, 3).astype(np.float32)
    else:
        some, sizes = 64, np.exp2(draw.reals(src.shape, min(1.0, 3 / math.sqrt(min(count, 64)))))
    factors = signs * np.where(draw.integers(src.shape, 0, count) < some, sizes, 1)
    filler.store(src, factors)
    return 4.0


def _ties(src: Operand, draw: RandomStream) -> Iterator[EdgeCase]:
    """Many equal numbers, and then negative ones, which no first guess of 0 may beat."""
    yield {src: among(src, draw, (-1.0, -0.0, 0.0, 1.0))}
    yield {src: among(src, draw, (-1.25, -1.0, -0.75))}


def _position(op: Reduction, x: Approx) -> Approx:
    """Decoding keeps the order of the stored numbers, so its error does not count."""
    rows = np.moveaxis(x.value, op.axes, range(-len(op.axes), 0))
    rows = rows.reshape(*rows.shape[: rows.ndim - len(op.axes)], op.length)
    positions = (np.argmax if op.statistic is Statistic.ARGMAX else np.argmin)(rows, -1)
    return strict(np.expand_dims(positions, op.axes).astype(np.float64))


def _in_int32(op: Reduction, terms: NDArray[np.int64]) -> NDArray[Any]:
    if op.statistic is Statistic.MUL:
        return np.asarray(terms.prod(op.axes, keepdims=True))
    sums = terms.sum(op.axes, keepdims=True)
    return np.asarray(np.sign(sums) * (np.abs(sums) // op.length) if op.statistic is Statistic.MEAN else sums)


def _product(x: Approx, axes: tuple[int, ...]) -> Approx:
    value = x.value.prod(axes, keepdims=True)
    are_integers = is_zero(x.error) and are_multiples(x.value)
    if are_integers and np.maximum(np.abs(x.value), 1).prod(axes).max(initial=0) <= 2**24:
        return strict(value)
    count = int(np.max(np.count_nonzero(np.abs(x.value) != 1, axes), initial=1))  # ±1 rounds nothing.
    relative: Bound = 2 * U * roundings(count)
    if not is_zero(x.error):
        relative = relative + np.nan_to_num(x.error / np.abs(x.value)).sum(axes, keepdims=True)
    return rounded(value, relative * np.abs(value), x)


def _norm(op: Reduction, sums: Approx) -> Approx:
    floored = op.statistic in (Statistic.NORM_MAX, Statistic.POWER_MAX)
    y = extreme(np.fmax, sums, float(op.eps)) if floored else sums + float(op.eps)
    if op.statistic in (Statistic.POWER_MAX, Statistic.POWER_SUM):
        return y
    root = power(y, 1 / op.power)
    if math.frexp(op.power)[0] != 0.5:  # Unless p is a power of two, the exponent is rounded too.
        root.error = root.error + np.nan_to_num(np.abs(root.value * np.log(root.value))) * 2 * U
    return root


class TopKReference(Reference[TopK]):
    def fill(self, filler: Filler) -> None:
        (filler.int32 if self.op.src.dtype is DataType.S32 else filler.operand)(self.op.src)

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        return _ties(self.op.src, draw)

    def compute(self, checker: Checker) -> None:
        src = checker.read("src")
        indices = np.argsort(-src, axis=-1, kind="stable")[..., : self.op.k]
        checker.expect("values", (), Approx(np.take_along_axis(src, indices, -1)))
        checker.expect("indices", (), Approx(indices.astype(np.float64)))


REFERENCES = {Reduction: ReductionReference, TopK: TopKReference}
