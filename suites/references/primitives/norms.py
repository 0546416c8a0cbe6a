"""The reference and the data for batch and layer normalisation."""

import math

import numpy as np

from kernels.descriptors.primitives.base import Port, is_input
from kernels.descriptors.primitives.folds import Normalization
from suites.checking.approx import Sum
from suites.checking.checker import Checker
from suites.checking.exacting import Real, real, total
from suites.references.primitives.data import UNIT, Filler, aim
from suites.references.primitives.edges import (
    Block,
    blocks,
    decoded,
    expect,
    finish,
    mean_term,
    narrowed_to,
    stored,
)
from suites.references.primitives.functions import sqrt

_LONG = 8192  # Beyond so many terms, one nears the bound of their sum.


def _shared_along(port: Port) -> tuple[int, ...]:
    return tuple(axis for axis, size in enumerate(port.shape) if size == 1)


def _length(op: Normalization, port: Port) -> int:
    """How many of src's elements share one of the port's."""
    return math.prod(op.src.shape[axis] for axis in _shared_along(port))


def fill(op: Normalization, filler: Filler) -> None:
    """Each row has a mean and a variance of its own. The gradient has a mean too, and a part along src."""
    draw, rows, axes = filler.draw, op.variance.shape, _shared_along(op.variance)
    width = 50.0 if op.src.dtype.is_integer else 1.0
    noise, spread, centre = (
        draw.reals(op.src.shape),
        np.abs(draw.reals(rows, 1.5 * width)),
        draw.reals(rows, width),
    )
    centre += 0 if op.src.dtype.limits[0] else 128
    filler.put(op.src, noise * spread + centre)
    if is_input(op.variance):
        x = filler.inputs[op.src.name]
        mean, variance = centre, (UNIT * spread) ** 2
        if not op.given and x.size:
            mean = x.mean(axes, np.float64, keepdims=True) * bool(op.mean)
            variance = np.square(x - mean).mean(axes, keepdims=True)
        filler.put(op.variance, variance)
        if op.mean:
            filler.put(op.mean, mean)
    if op.diff_dst:
        filler.put(op.diff_dst, draw.reals(op.src.shape) + 0.5 * noise + 0.25)
    _fill_parameters(op, filler)


def _fill_parameters(op: Normalization, filler: Filler) -> None:
    scale = filler.scales(op.src.scale)
    size = aim(op, scale) / scale if op.gamma else 1.0
    for port, share in ((op.gamma, 1.0), (op.beta, 0.5)):
        if port:
            filler.numbers(port, size * share)
    if op.passed:
        filler.put(op.passed, filler.draw.integers(op.passed.shape, 0, 3) > 0)
    filler.attributes(op, size * scale)


def exact_fill(op: Normalization, filler: Filler) -> bool:
    """Rows of ±1 whose mean is 0."""
    sums = [*([] if op.given else [op.variance]), *filter(None, (op.diff_gamma, op.diff_beta))]
    if not _LONG < max((_length(op, port) for port in sums), default=0) < 2**24 or not op.src.dtype.limits[0]:
        return False
    draw, axes, count = filler.draw, _shared_along(op.variance), _length(op, op.variance)
    row = np.concatenate(
        [np.resize(np.array([1, -1], np.float32), count - count % 2), np.zeros(count % 2, np.float32)]
    )
    row = row[draw.permutation(count)].reshape(
        [size if i in axes else 1 for i, size in enumerate(op.src.shape)]
    )
    filler.put(op.src, row * draw.signs(op.variance.shape))
    if is_input(op.variance):
        filler.put(op.variance, np.abs(draw.reals(op.variance.shape)))
        if op.mean:
            filler.put(op.mean, np.zeros(op.mean.shape))
    if op.diff_dst:
        filler.put(op.diff_dst, draw.signs(op.src.shape))
    _fill_parameters(op, filler)
    return True


def _statistic(checker: Checker, op: Normalization, port: Port, block: Block, terms: Real) -> Real:
    """The mean of the terms is checked, and the device's own goes on."""
    count = float(max(1, _length(op, port)))
    sums = total(terms, _shared_along(port))
    return Real(expect(checker, op, port, block, sums / count, mean_term(sums) / count))


def _standardised(checker: Checker, op: Normalization, block: Block) -> tuple[Real, Real]:
    """src less its mean, and the reciprocal of its deviation."""
    x, given = decoded(checker, op.src.unscaled(), block), is_input(op.variance)
    if op.mean:
        x -= decoded(checker, op.mean, block) if given else _statistic(checker, op, op.mean, block, x)
    variance = (
        decoded(checker, op.variance, block) if given else _statistic(checker, op, op.variance, block, x * x)
    )
    return x, real(1.0) / sqrt(variance + float(op.eps))


def run(op: Normalization, checker: Checker) -> None:
    if op.diff_dst:
        _backward(op, op.diff_dst, checker)
        return
    for block in blocks(op.src.shape, () if op.given else _shared_along(op.variance)):
        centred, inverse = _standardised(checker, op, block)
        y = centred * inverse
        if op.gamma:
            y *= decoded(checker, op.gamma, block)
        if op.beta:
            y += decoded(checker, op.beta, block)
        if op.src.scale:
            y *= stored(checker, op.src.scale, block, op.src.shape)
        finish(checker, op, block, y)


class _Gradient:
    """A parameter's, summed over the blocks."""

    def __init__(self, port: Port) -> None:
        self.port, self._axes = port, _shared_along(port)
        self._value, self._magnitude, self._carried = np.zeros((3, *port.shape))
        self._is_exact = True

    def add(self, block: Block, terms: Real) -> None:
        own = narrowed_to(self.port, block)
        self._value[own] += terms.value.sum(self._axes, keepdims=True)
        self._magnitude[own] += np.abs(terms.value).sum(self._axes, keepdims=True)
        if np.any(terms.error):
            self._carried[own] += np.broadcast_to(terms.error, terms.value.shape).sum(
                self._axes, keepdims=True
            )
            self._is_exact = False

    def state(self, checker: Checker, op: Normalization, factor: Real | None = None) -> None:
        sums = Sum.of(self._value, self._magnitude, _length(op, self.port), self._carried)
        bounded = sums.total(checker.exact and self._is_exact)
        y, term = real(bounded), mean_term(bounded)
        if factor:
            y, term = y * factor, term * float(factor.value.mean())
        expect(checker, op, self.port, (slice(None),) * len(self.port.shape), y, term)


def _backward(op: Normalization, diff_dst: Port, checker: Checker) -> None:
    axes, count = _shared_along(op.variance), float(max(1, _length(op, op.variance)))
    gamma, beta = (port and _Gradient(port) for port in (op.diff_gamma, op.diff_beta))
    by_row = op.diff_gamma is not None and op.diff_gamma.shape == op.variance.shape
    for block in blocks(op.src.shape, () if op.given else axes):
        centred, inverse = _standardised(checker, op, block)
        diff = decoded(checker, diff_dst, block)
        if op.passed:
            diff = Real(diff.value * stored(checker, op.passed, block))
        if op.diff_addend:
            expect(checker, op, op.diff_addend, block, diff)
        if beta:
            beta.add(block, diff)
        if gamma:
            gamma.add(block, diff * centred if by_row else diff * inverse * centred)
        if op.gamma:
            diff *= decoded(checker, op.gamma, block)
        if not op.given:
            along = centred * (total(diff * centred, axes) / count * inverse * inverse)
            diff = (diff - total(diff, axes) / count if op.mean else diff) - along
        # In a row of one or two, all or nearly all of the gradient cancels.
        finish(checker, op, block, diff * inverse, float(count <= 2 and not op.given))
    if beta:
        beta.state(checker, op)
    if gamma:
        variance = Real(checker.read(op.variance.name))
        gamma.state(checker, op, real(1.0) / sqrt(variance + float(op.eps)) if by_row else None)
