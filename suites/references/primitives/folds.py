"""References and data for reductions and softmax."""

import math

import numpy as np

from kernels.descriptors.primitives.folds import Reduction, Softmax, Statistic
from suites.checking.approx import U, roundings
from suites.checking.checker import Checker
from suites.checking.exacting import Real, extreme, is_whole, rounded, total
from suites.references.primitives.data import UNIT, Filler, ceiling
from suites.references.primitives.edges import blocks, decoded, finish, mean_term, stored
from suites.references.primitives.functions import exp, log, power
from suites.references.primitives.products import is_deep


def _length(op: Reduction) -> int:
    return op.src.tensor.elements // max(1, op.result.tensor.elements)


def fill_reduction(op: Reduction, filler: Filler) -> None:
    src, count, draw = op.src, max(1, _length(op)), filler.draw
    if op.statistic is Statistic.MUL:
        size = _fill_factors(op, filler)
    elif op.statistic in (Statistic.MAX, Statistic.MIN):
        size = filler.source(op, src, is_whole=True)
        # Among many numbers of one range, every extreme would be that of the range.
        spread = np.abs(draw.reals(op.result.shape)) * np.abs(draw.reals(src.shape)) ** 2
        lift = np.abs(draw.reals(op.result.shape, size / 2)) * (not src.dtype.limits[0])
        filler.put(src, filler.inputs[src.name] * spread + lift)
    elif op.statistic.is_norm:
        # Some sums are to fall short of eps.
        size = min(ceiling(op), max(2 * op.eps, 2.0, 20.0 * op.result.dtype.is_integer))
        each = (size / count) ** (1 / op.power) / UNIT
        filler.put(src, draw.reals(src.shape, each) * np.abs(draw.reals(op.result.shape)) ** (2 / op.power))
    else:
        growth = math.sqrt(count) if src.dtype.limits[0] else count
        gain = growth if op.statistic is Statistic.SUM else growth / count
        size = filler.source(op, src, gain, op.statistic is Statistic.SUM)
        if (
            count > 2**24 and not src.dtype.is_integer
        ):  # Too many for exact data, so the sum must be large beside its bound.
            filler.put(src, np.abs(filler.inputs[src.name]) / math.sqrt(count if gain > 1 else 1))
        elif src.dtype.is_integer and not src.dtype.limits[0] and size / gain < 0.5:
            filler.put(src, np.abs(draw.reals(src.shape)) < 0.25 + 0.75 * size / gain)
    filler.attributes(op, size)


def _fill_factors(op: Reduction, filler: Filler) -> float:
    """All but some are ±1, so that no order overflows. Very many near 1 would be rounded with a bias."""
    src, count, draw = op.src, max(1, _length(op)), filler.draw
    signs = np.where(draw.integers(src.shape, 0, 3), -1, 1) if src.dtype.limits[0] else 1
    if src.dtype.is_integer:
        some, sizes = 2, draw.integers(src.shape, 2, 3).astype(np.float32)
    else:
        some, sizes = 64, np.exp2(draw.reals(src.shape, min(1.0, 3 / math.sqrt(min(count, 64)))))
    filler.put(src, signs * np.where(draw.integers(src.shape, 0, count) < some, sizes, 1))
    return 4.0


def exact_reduction(op: Reduction, filler: Filler) -> bool:
    summed = op.statistic not in (Statistic.MAX, Statistic.MIN, Statistic.MUL)
    if not (summed and not op.src.dtype.is_integer and is_deep(op, _length(op))):
        return False
    filler.put(op.src, filler.draw.signs(op.src.shape))
    filler.attributes(op, 1.0)
    return not op.statistic.is_norm or _length(op) < ceiling(op)


def _product(x: Real, axes: tuple[int, ...]) -> Real:
    value = x.value.prod(axes, keepdims=True)
    count = int(np.count_nonzero(np.abs(x.value) != 1, axes).max(initial=1))  # A factor of ±1 rounds nothing.
    if is_whole(x.value) and np.maximum(np.abs(x.value), 1).prod(axes).max(initial=0) <= 2**24:
        return Real(value)
    return rounded(value, 2 * U * roundings(count) * np.abs(value))


def _norm(op: Reduction, sums: Real) -> Real:
    floored = op.statistic in (Statistic.NORM_MAX, Statistic.POWER_MAX)
    y = extreme(np.fmax, sums, float(op.eps)) if floored else sums + float(op.eps)
    if op.statistic in (Statistic.POWER_MAX, Statistic.POWER_SUM):
        return y
    root = power(y, 1 / op.power)
    if (
        np.float32(1 / op.power) * op.power != 1 or math.frexp(op.power)[0] != 0.5
    ):  # The exponent is rounded too.
        root.error = root.error + np.nan_to_num(np.abs(root.value * np.log(root.value))) * 2 * U
    return root


def reduction(op: Reduction, checker: Checker) -> None:
    axes = tuple(axis for axis, size in enumerate(op.result.shape) if size == 1)
    for block in blocks(op.src.shape, axes):
        x, term = decoded(checker, op.src, block), 0.0
        if op.statistic in (Statistic.MAX, Statistic.MIN):
            y = Real((np.max if op.statistic is Statistic.MAX else np.min)(x.value, axes, keepdims=True))
        elif op.statistic is Statistic.MUL:
            y = _product(x, axes)
        elif op.statistic.is_norm:
            y = _norm(op, total(power(abs(x), op.power), axes))
        else:
            y = total(x, axes)
            divisor = max(1, _length(op)) if op.statistic is Statistic.MEAN else 1
            y, term = y / float(divisor), mean_term(y) / divisor
        finish(checker, op, block, y, term)


def fill_softmax(op: Softmax, filler: Filler) -> None:
    """Half of the rows have a peak, so that even an integer result is not all 0."""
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
        filler.put(data, x + (offsets if data.dtype.limits[0] else np.abs(offsets) + 3))
    size = filler.scales(data.scale) * (3.0 if op.logarithm else 1 / math.sqrt(count + 1))
    filler.attributes(op, size)


def softmax(op: Softmax, checker: Checker) -> None:
    axes = (op.axis,)
    for block in blocks(op.result.shape, axes) if op.result.tensor.elements else ():
        x, term = decoded(checker, op.data.unscaled(), block), 0.0
        if op.diff_dst:
            diff = decoded(checker, op.diff_dst, block)
            y = diff - exp(x) * total(diff, axes) if op.logarithm else (diff - total(diff * x, axes)) * x
            term = float(op.result.shape[op.axis] == 1)  # Then all cancels.
        else:
            shifted = x - x.value.max(axes, keepdims=True)
            powers = exp(shifted)
            y = shifted - log(total(powers, axes)) if op.logarithm else powers / total(powers, axes)
        if op.data.scale:
            y *= stored(checker, op.data.scale, block, op.data.shape)
        finish(checker, op, block, y, term)
