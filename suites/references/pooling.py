"""The reference and the data for pooling."""

import math
from collections.abc import Sequence, Set

import numpy as np

from kernels.descriptors.operation import Operand
from kernels.descriptors.pooling import Pool, PoolAlgorithm
from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Array, derived, is_zero, strict
from suites.checking.checker import Checker
from suites.checking.functions import sqrt
from suites.checking.hard_data import FINITE
from suites.checking.sums import Sum, total
from suites.model.data_sets import HardSet
from suites.references.common.blocks import CACHED, Block, blocks, decoded, finish
from suites.references.common.filler import Filler
from suites.references.common.reference import FusedReference
from suites.references.common.windows import Places, taps_of_windows, with_outside


class PoolReference(FusedReference[Pool]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return list(filter(None, [self.op.diff_dst or self.op.src]))

    def row_axes(self, operand: Operand) -> Sequence[int]:
        return range(2, len(operand.shape))

    @property
    def hard_sets(self) -> Set[HardSet]:
        return FINITE - {HardSet.SUBNORMAL} if self.op.diff_dst else FINITE

    @property
    def terms(self) -> Sequence[Operand]:
        return [self.op.src] if self.op.src and not self.op.diff_dst else []

    def fill(self, filler: Filler) -> None:
        op, size = self.op, 1.0
        if op.diff_dst:
            filler.operand(op.diff_dst, 1.0)
            if op.src:
                filler.operand(op.src, 50.0 if op.src.dtype.is_integer else 1.0)
        elif op.src:
            size = filler.source(op, op.src, is_whole=op.algorithm is PoolAlgorithm.MAX)
        filler.attributes(op, size)

    def compute(self, checker: Checker) -> None:
        op, space = self.op, self.op.result.shape[2:]
        places = taps_of_windows(op.spatial, [slice(None)] * len(space))
        pixels = math.prod(window.size for window in op.spatial)
        inside = np.count_nonzero(places < pixels, axis=1)
        counts_padding = op.algorithm is PoolAlgorithm.MEAN_WITH_PADDING
        divisors = np.full(len(places), places.shape[1]) if counts_padding else np.maximum(inside, 1)
        most = 4 * CACHED * math.prod(space) // max(pixels, places.size)
        for block in blocks(op.result.shape, range(2, 2 + len(space)), most):
            taps, term = self._taps(checker, op.src, block, places) if op.src else strict(0.0), 0.0
            if op.diff_dst:
                diff = _flat(decoded(checker, op.diff_dst, block).value)
                y = _gradient(op, diff, taps.value, places, divisors, pixels)
            elif op.algorithm is PoolAlgorithm.MAX:
                lowest = max(op.result.dtype.limits[0], DataType.F32.limits[0])
                error = taps.error if is_zero(taps.error) else np.max(taps.error, 2)
                y = derived(np.where(inside, taps.value.max(2), lowest), error, taps)
            elif op.algorithm is PoolAlgorithm.ROOT_MEAN_SQUARE:
                y = sqrt(total(taps * taps, (2,)) / divisors.astype(np.float64))
            else:
                sums = total(taps, (2,))
                y, term = sums / divisors.astype(np.float64), sums.mean_term / places.shape[1]
            finish(checker, op, block, y.reshaped(*y.value.shape[:2], *space), term)

    def _taps(self, checker: Checker, src: Operand, block: Block, places: Places) -> Approx:
        """As [image, channel, tap, window], since numpy is slow along a short last axis."""
        x, padding = decoded(checker, src, block), -np.inf if self.op.algorithm is PoolAlgorithm.MAX else 0.0
        values = with_outside(_flat(x.value), 2, padding).take(places.T, 2)
        if is_zero(x.error):
            return derived(values, 0.0, x)
        return derived(values, with_outside(_flat(np.asarray(x.error)), 2).take(places.T, 2), x)


def _flat(images: Array) -> Array:
    """[image, channel, flat place]."""
    return images.reshape(*images.shape[:2], math.prod(images.shape[2:]))


def _gradient(op: Pool, diff: Array, taps: Array, places: Places, divisors: Places, pixels: int) -> Approx:
    rows = (pixels + 1) * np.arange(len(diff) * diff.shape[1]).reshape(*diff.shape[:2], 1, 1)
    if op.algorithm is PoolAlgorithm.MAX:
        terms, targets = strict(diff), rows + places[np.arange(len(places)), taps.argmax(2)][..., None]
    else:
        terms, targets = strict(diff) / divisors.astype(np.float64), rows + places

    def spread(each: Array | float) -> Array:
        weights = np.broadcast_to(np.asarray(each)[..., None], targets.shape).ravel()
        sums = np.bincount(targets.ravel(), weights, rows.size * (pixels + 1))
        return sums.reshape(*diff.shape[:2], pixels + 1)[..., :pixels].astype(np.float64, copy=False)

    overlap = math.prod(min(s.taps, s.windows, -(-s.extent // s.stride)) for s in op.spatial)
    magnitude, carried = spread(np.abs(terms.value)), spread(terms.error) if np.any(terms.error) else 0.0
    y = strict(Sum(spread(terms.value), magnitude, overlap, carried).total())
    y.error = np.where(magnitude > 0, y.error, 0.0)
    return y


REFERENCES = {Pool: PoolReference}
