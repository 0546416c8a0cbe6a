"""Which element each tap of each window meets."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.primitives.sliding import Slide
from suites.checking.approx import Array

Places = NDArray[np.intp]


def taps_of_windows(slides: Sequence[Slide], parts: Sequence[slice]) -> Places:
    """[window, tap]: the flat place in the source, for a block of windows. Outside is one past the last."""
    places, outside = np.zeros((1, 1), np.intp), np.zeros((1, 1), bool)
    for slide, part in zip(slides, parts, strict=True):
        starts = np.arange(slide.windows)[part] * slide.stride - slide.pad
        positions = starts[:, None, None] + np.arange(slide.taps) * slide.dilation
        shape = (len(places) * len(starts), places.shape[1] * slide.taps)
        places = (places[:, None, :, None] * slide.size + positions).reshape(shape)
        outside = (outside[:, None, :, None] | (positions < 0) | (positions >= slide.size)).reshape(shape)
    return np.where(outside, math.prod(slide.size for slide in slides), places)


def met_by(slides: Sequence[Slide], tap: Sequence[int]) -> tuple[tuple[slice, ...], tuple[slice, ...]]:
    """The windows in which one tap lies inside the source, and the positions that it has there."""
    windows, positions = [], []
    for slide, along in zip(slides, tap, strict=True):
        shift = along * slide.dilation - slide.pad
        first = max(0, -(shift // slide.stride))
        count = max(0, min(slide.windows, (slide.size - 1 - shift) // slide.stride + 1) - first)
        start = first * slide.stride + shift
        windows.append(slice(first, first + count))
        positions.append(slice(start, start + count * slide.stride, slide.stride))
    return tuple(windows), tuple(positions)


def with_outside(images: Array, axis: int, padding: float = 0.0) -> Array:
    """One more element along the axis of flat places."""
    shape = (*images.shape[:axis], 1, *images.shape[axis + 1 :])
    return np.concatenate([images, np.full(shape, padding, images.dtype)], axis)
