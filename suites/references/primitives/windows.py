"""Which element each tap of each window meets."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.primitives.sliding import Slide
from suites.checking.approx import Array

Places = NDArray[np.intp]


def _crossed(along: Sequence[tuple[Places, int]]) -> Places:
    """Flat places, from each axis's positions [row, tap] and size. The outside is one past the last."""
    places, outside = np.zeros((1, 1), np.intp), np.zeros((1, 1), bool)
    for positions, size in along:
        shape = (len(places) * len(positions), places.shape[1] * positions.shape[1])
        positions = positions[:, None]
        places = (places[:, None, :, None] * size + positions).reshape(shape)
        outside = (outside[:, None, :, None] | (positions < 0) | (positions >= size)).reshape(shape)
    return np.where(outside, math.prod(size for _, size in along), places)


def taps_of_windows(slides: Sequence[Slide], parts: Sequence[slice]) -> Places:
    """[window, tap]: the place in the source, for a block of the windows."""
    return _crossed(
        [
            (np.arange(s.windows)[part, None] * s.stride - s.pad + np.arange(s.taps) * s.dilation, s.size)
            for s, part in zip(slides, parts, strict=True)
        ]
    )


def windows_of_taps(slides: Sequence[Slide], parts: Sequence[slice]) -> Places:
    """[place in the source, tap]: the window, for a block of the source."""
    along = []
    for s, part in zip(slides, parts, strict=True):
        window, rest = np.divmod(
            np.arange(s.size)[part, None] + s.pad - np.arange(s.taps) * s.dilation, s.stride
        )
        along.append((np.where(rest, -1, window), s.windows))
    return _crossed(along)


def with_outside(images: Array, axis: int, padding: float = 0.0) -> Array:
    """One more element along the axis of flat places."""
    shape = (*images.shape[:axis], 1, *images.shape[axis + 1 :])
    return np.concatenate([images, np.full(shape, padding, images.dtype)], axis)
