"""The reference and the data for pooling."""

import math

import numpy as np

from kernels.descriptors.primitives.base import Port
from kernels.descriptors.primitives.sliding import Pool, Pooler
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Array, Sum
from suites.checking.checker import Checker
from suites.checking.exacting import Real, real, total
from suites.references.primitives.data import Filler
from suites.references.primitives.edges import CACHED, Block, blocks, decoded, finish, mean_term
from suites.references.primitives.windows import Places, taps_of_windows, with_outside


def fill(op: Pool, filler: Filler) -> None:
    size = 1.0
    if op.diff_dst:
        filler.operand(op.diff_dst, 1.0)
        if op.src:
            filler.operand(op.src, 50.0 if op.src.dtype.is_integer else 1.0)
    elif op.src:
        size = filler.source(op, op.src, is_whole=op.pooler is Pooler.MAX)
    filler.attributes(op, size)


def _images(checker: Checker, port: Port, block: Block) -> Array:
    """[image, channel, flat place]."""
    values = decoded(checker, port, block).value
    return values.reshape(*values.shape[:2], math.prod(values.shape[2:]))


def run(op: Pool, checker: Checker) -> None:
    space = op.result.shape[2:]
    places = taps_of_windows(op.slides, [slice(None)] * len(space))
    pixels = math.prod(slide.size for slide in op.slides)
    inside = np.count_nonzero(places < pixels, axis=1)
    divisors = (
        np.maximum(inside, 1) if op.pooler is Pooler.MEAN_INSIDE else np.full(len(places), places.shape[1])
    )
    most = 4 * CACHED * math.prod(space) // max(pixels, places.size)
    for block in blocks(op.result.shape, range(2, 2 + len(space)), most):
        taps, term = np.empty(()), 0.0
        if op.src:  # As [image, channel, tap, window], since numpy is slow along a short last axis.
            padding = -np.inf if op.pooler is Pooler.MAX else 0.0
            taps = with_outside(_images(checker, op.src, block), 2, padding).take(places.T, 2)
        if op.diff_dst:
            y = _gradient(op, _images(checker, op.diff_dst, block), taps, places, divisors, pixels)
        elif op.pooler is Pooler.MAX:
            lowest = max(op.result.dtype.limits[0], DataType.F32.limits[0])
            y = Real(np.where(inside, taps.max(2), lowest))
        else:
            sums = total(Real(taps), (2,))
            y, term = sums / divisors.astype(np.float64), mean_term(sums) / places.shape[1]
        shape = (*y.value.shape[:2], *space)
        error = np.broadcast_to(y.error, y.value.shape).reshape(shape) if np.any(y.error) else 0.0
        finish(checker, op, block, Real(y.value.reshape(shape), error), term)


def _gradient(op: Pool, diff: Array, taps: Array, places: Places, divisors: Places, pixels: int) -> Real:
    rows = (pixels + 1) * np.arange(len(diff) * diff.shape[1]).reshape(*diff.shape[:2], 1, 1)
    if op.pooler is Pooler.MAX:
        terms, targets = Real(diff), rows + places[np.arange(len(places)), taps.argmax(2)][..., None]
    else:
        terms, targets = Real(diff) / divisors.astype(np.float64), rows + places

    def spread(each: Array | float) -> Array:
        weights = np.broadcast_to(np.asarray(each)[..., None], targets.shape).ravel()
        sums = np.bincount(targets.ravel(), weights, rows.size * (pixels + 1))
        return sums.reshape(*diff.shape[:2], pixels + 1)[..., :pixels].astype(np.float64, copy=False)

    overlap = math.prod(min(s.taps, s.windows, -(-s.extent // s.stride)) for s in op.slides)
    magnitude, carried = spread(np.abs(terms.value)), spread(terms.error) if np.any(terms.error) else 0.0
    y = real(Sum.of(spread(terms.value), magnitude, overlap, carried).total())
    y.error = np.where(magnitude > 0, y.error, 0.0)
    return y
