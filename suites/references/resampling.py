"""The references for resampling and for regions of interest. Linear sampling is a matrix along each axis."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from kernels.descriptors.operation import Operand
from kernels.descriptors.resampling import Regions, Resampling
from kernels.descriptors.tensor import Rounding
from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array, derived, within
from suites.checking.checker import Checker
from suites.checking.quantized import to_integers
from suites.checking.random_data import RandomStream
from suites.checking.sums import Sum
from suites.references.common.blocks import CACHED, all_of, blocks, decoded, finish
from suites.references.common.edge_cases import among, corners
from suites.references.common.filler import Filler
from suites.references.common.reference import EdgeCase, FusedReference


def _linear_ulp(axes: int) -> float:
    """Of the largest pixel. Along each axis, a quotient weighs two pixels, in three more steps."""
    return axes * (2 * required().divide + 3)


class ResamplingReference(FusedReference[Resampling]):
    def row_axes(self, operand: Operand) -> Sequence[int]:
        return range(2, len(operand.shape))

    @property
    def terms(self) -> Sequence[Operand]:
        return [self.op.data]

    @property
    def own_factors(self) -> Sequence[float]:
        """Its weights are quotients, and so may be inexact."""
        return [1 / 3] if self.op.linear else []

    def fill(self, filler: Filler) -> None:
        filler.attributes(self.op, filler.source(self.op, self.op.data))

    def compute(self, checker: Checker) -> None:
        op, blends = self.op, [self._weights(*sides) for sides in self.op.sides]
        most = CACHED * op.result.elements // max(1, op.result.elements, op.data.elements)
        for block in blocks(op.result.shape, range(2, len(op.result.shape)), most):
            x, ulp = decoded(checker, op.data, block), _linear_ulp(len(blends)) * op.linear
            if op.backward:
                finish(checker, op, block, _handed_back(x, blends, ulp))
            else:
                finish(
                    checker, op, block, _sampled(_along_each(x.value, [each.T for each in blends]), x, ulp)
                )

    def _weights(self, inputs: int, outputs: int) -> Array:
        """[output, input]."""
        op = self.op
        half, rounding = Fraction(op.half_pixel_centers, 2), Fraction(op.align_corners, 2)
        is_aligned = op.align_corners and outputs > 1
        scale = Fraction(inputs - 1, outputs - 1) if is_aligned else Fraction(inputs, outputs)
        places = [(index + half) * scale for index in range(outputs)]
        return _blend([at - half if op.linear else math.floor(at + rounding) for at in places], inputs)


def _along_each(images: Array, matrices: Sequence[Array]) -> Array:
    """Each spatial axis in turn comes first, and then goes last."""
    for matrix in matrices:
        images = np.tensordot(images, matrix, (2, 0))
    return images


def _handed_back(diff: Approx, blends: Sequence[Array], ulp: float) -> Approx:
    """A weight is right to so many ulp of 1."""
    reached = [np.ceil(blend) for blend in blends]
    sizes, terms = _along_each(np.abs(diff.value), reached), math.prod(int(r.sum(0).max()) for r in reached)
    carried = _along_each(np.broadcast_to(diff.error, diff.value.shape), reached)
    carried += within(sizes, ulp).error if ulp else 0.0
    y = Sum(_along_each(diff.value, blends), sizes, terms, carried).total(
        exact=terms == 1 and not carried.any()
    )
    return derived(y.value, np.where(sizes > 0, y.error, 0.0), diff)


class RegionsReference(FusedReference[Regions]):
    """The corners are taken to be exact."""

    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return [self.op.src]

    def fill(self, filler: Filler) -> None:
        """Boxes reach past the far edges."""
        op = self.op
        filler.reals(op.boxes, self._boxes(filler.draw, *op.src.shape[2:]))
        filler.put(op.images, among(op.images, filler.draw, range(op.src.shape[0])))
        filler.attributes(op, filler.source(op, op.src))

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        """Boxes that are smaller than two pixels, or inside out."""
        boxes = self._boxes(draw, 3, 3)
        boxes[:, :2] += self.op.ratios[::-1]
        yield {self.op.boxes: boxes}

    def _boxes(self, draw: RandomStream, height: int, width: int) -> Array:
        """Of at most so many pixels."""

        def eighths(*pixels: int) -> list[int]:
            return [max(1, int(8 * self.op.ratios[axis] * pixels[axis])) for axis in (1, 0)]

        boxes = corners(self.op.boxes.shape, draw, eighths(*self.op.src.shape[2:]), eighths(height, width))
        boxes[::3] -= 1.0  # Past the near edges, where their type has a sign.
        return boxes

    def compute(self, checker: Checker) -> None:
        op, x, y = self.op, decoded(checker, self.op.src), np.zeros(self.op.result.shape)
        images = checker.read(op.images.name).astype(int)
        for number, box in enumerate(decoded(checker, op.boxes).value):
            part = x.value[images[number]]
            for axis, bins in enumerate(op.result.shape[2:]):
                (start, end), rows = box[1 - axis :: 2] / op.ratios[axis], part.swapaxes(1, 2)
                span = (rows, start, end, bins)
                part = _means(*span, op.samples[axis]) if op.samples else _maxima(*span)
            y[number] = np.where(part == -np.inf, 0.0, part)
        finish(checker, op, all_of(op.result), _sampled(y, x, self._ulp()))

    def _ulp(self) -> float:
        """An error in a sample's place moves its value by at most two pixels a step."""
        if not (samples := self.op.samples):
            return 0.0
        height, width = self.op.src.shape[2:]
        additions = (samples[0] or height + 1) * (samples[1] or width + 1)
        divide = required().divide
        return 2 * (height + width) * (divide + 2) + _linear_ulp(2) + additions / 2 + divide


def _sampled(y: Array, x: Approx, ulp: float) -> Approx:
    """Pixels of x, or means of them that are right to so many ulp of the largest."""
    carried = float(np.max(x.error, initial=0.0))
    own = within(y, ulp, of=np.abs(x.value).max(initial=0.0)).error if ulp else 0.0
    return derived(y, own + carried, x)


def _blend(places: Any, length: int) -> Array:
    """[places, length]: each pixel's weight at each place."""
    inside = np.clip(np.asarray(places, np.float64), 0, length - 1)
    return np.asarray(np.maximum(0.0, 1 - np.abs(inside[:, None] - np.arange(length))))


def _means(rows: Array, start: float, end: float, bins: int, samples: int) -> Array:
    size = max(end - start, 1.0)
    samples = samples or math.ceil(size / bins)
    places = start + size * (np.arange(bins * samples) + 0.5) / (bins * samples)
    return np.asarray(rows @ _blend(places, rows.shape[-1]).reshape(bins, samples, -1).mean(1).T)


def _maxima(rows: Array, start: float, end: float, bins: int) -> Array:
    first, last = map(int, to_integers(np.array([start, end]), Rounding.NEAREST_AWAY))
    step = Fraction(max(last - first + 1, 1), bins)
    edges = [(first + math.floor(step * n), first + math.ceil(step * (n + 1))) for n in range(bins)]
    maxima = [rows[..., max(0, low) : max(0, high)].max(-1, initial=-np.inf) for low, high in edges]
    return np.stack(maxima, -1)


REFERENCES = {Resampling: ResamplingReference, Regions: RegionsReference}
