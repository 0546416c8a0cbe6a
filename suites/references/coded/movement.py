"""Data movement, on elements as they are stored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.movement import Gather, Join, Move

Stored = NDArray[Any]


def move(one: Move, src: Stored, fill: Stored | None = None) -> Stored:
    shape = tuple(walk.size for walk in one.walks)
    places = [np.full(shape, index) for index in one.origin]
    for walk, indices in zip(one.walks, np.indices(shape, sparse=True), strict=True):
        places[walk.axis] += walk.step * indices
    if fill is None:
        return np.asarray(src[tuple(places)]).reshape(shape)
    inside = np.logical_and.reduce(
        [(at >= 0) & (at < size) for at, size in zip(places, src.shape, strict=True)]
    )
    dst = np.full(shape, fill[0])
    dst[inside] = src[tuple(at[inside] for at in places)]
    return dst


def gather(one: Gather, src: Stored, indices: Stored) -> Stored:
    length = src.shape[one.axis]
    with_zeros = np.insert(src, length, 0, one.axis)
    return np.asarray(
        with_zeros.take(np.where((indices >= 0) & (indices < length), indices, length), one.axis)
    )


def join(one: Join, **parts: Stored) -> Stored:
    return np.concatenate(list(parts.values()), one.axis)
