"""Resizing, and regions of interest. Bilinear sampling is a matrix along each axis."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from kernels.descriptors.resampling import Regions, Resize
from kernels.descriptors.tensor import Rounding
from suites.checking.approx import Array
from suites.checking.quantized import rounded
from suites.references.coded.windows import ordered, unordered


def _blend(places: Any, length: int) -> Array:
    """[places, length]: each pixel's weight at each place."""
    inside = np.clip(np.asarray(places, np.float64), 0, length - 1)
    return np.asarray(np.maximum(0.0, 1 - np.abs(inside[:, None] - np.arange(length))))


def resize(one: Resize, src: Array) -> Any:
    y = ordered(src, one.src, "nchw")
    for outputs in (one.height, one.width):
        inputs, half = y.shape[2], Fraction(one.half_pixel_centers, 2)
        scale = (
            Fraction(inputs - 1, outputs - 1)
            if one.align_corners and outputs > 1
            else Fraction(inputs, outputs)
        )
        places = [(index + half) * scale for index in range(outputs)]
        rounding = Fraction(one.align_corners, 2)
        matrix = _blend([at - half if one.bilinear else math.floor(at + rounding) for at in places], inputs)
        y = y.swapaxes(2, 3) @ matrix.T  # The other spatial axis now comes first.
    return unordered(y, "nchw", one.dst)


def regions(one: Regions, src: Array, boxes: Array, images: Array) -> Any:
    x = ordered(src, one.src, "nchw")
    y = np.zeros((len(boxes), x.shape[1], one.height, one.width))
    for number, (box, image) in enumerate(zip(boxes, images.astype(int), strict=True)):
        part = x[image]
        for axis, bins in enumerate((one.height, one.width)):
            start, end = box[1 - axis :: 2] / one.ratios[axis]
            rows = part.swapaxes(1, 2)  # As in `resize`.
            part = (
                _means(rows, start, end, bins, one.samples[axis])
                if one.samples
                else _maxima(rows, start, end, bins)
            )
        y[number] = np.where(part == -np.inf, 0.0, part)
    return unordered(y, "nchw", one.dst)


def _means(rows: Array, start: float, end: float, bins: int, samples: int) -> Array:
    size = max(end - start, 1.0)
    samples = samples or math.ceil(size / bins)
    places = start + size * (np.arange(bins * samples) + 0.5) / (bins * samples)
    return np.asarray(rows @ _blend(places, rows.shape[-1]).reshape(bins, samples, -1).mean(1).T)


def _maxima(rows: Array, start: float, end: float, bins: int) -> Array:
    first, last = map(int, rounded(np.array([start, end]), Rounding.NEAREST_AWAY))
    step = Fraction(max(last - first + 1, 1), bins)
    edges = [
        (max(0, first + math.floor(step * n)), max(0, first + math.ceil(step * (n + 1)))) for n in range(bins)
    ]
    return np.stack([rows[..., low:high].max(-1, initial=-np.inf) for low, high in edges], -1)
