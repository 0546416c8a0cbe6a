"""Which element each tap of each window meets."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.windows import Window
from suites.checking.approx import Array

Places = NDArray[np.intp]


def taps_of_windows(spatial: Sequence[Window], parts: Sequence[slice]) -> Places:
    """[window, tap]: the flat place in the source, for a block of windows. Outside is one past the last."""
    places, outside = np.zeros((1, 1), np.intp), np.zeros((1, 1), bool)
    for window, part in zip(spatial, parts, strict=True):
        starts = np.arange(window.windows)[part] * window.stride - window.pad
        positions = starts[:, None, None] + np.arange(window.taps) * window.dilation
        shape = (len(places) * len(starts), places.shape[1] * window.taps)
        places = (places[:, None, :, None] * window.size + positions).reshape(shape)
        outside = (outside[:, None, :, None] | (positions < 0) | (positions >= window.size)).reshape(shape)
    return np.where(outside, math.prod(window.size for window in spatial), places)


def met_by(spatial: Sequence[Window], tap: Sequence[int]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The windows in which one tap lies inside the source, and the positions that it has there."""
    windows, positions = [], []
    for window, along in zip(spatial, tap, strict=True):
        shift = along * window.dilation - window.pad
        first = max(0, -(shift // window.stride))
        count = max(0, min(window.windows, (window.size - 1 - shift) // window.stride + 1) - first)
        start = first * window.stride + shift
        windows.append(slice(first, first + count))
        positions.append(slice(start, start + count * window.stride, window.stride))
    return tuple(windows), tuple(positions)


def with_outside(images: Array, axis: int, padding: float = 0.0) -> Array:
    """One more element along the axis of flat places."""
    shape = (*images.shape[:axis], 1, *images.shape[axis + 1 :])
    return np.concatenate([images, np.full(shape, padding, images.dtype)], axis)
