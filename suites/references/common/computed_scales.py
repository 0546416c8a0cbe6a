"""Scales that an operation computes for its result. Each serves a block of the last two axes."""

import math

import numpy as np

from kernels.descriptors.fused import FusedOperation, Scaling
from kernels.descriptors.operation import Operand
from suites.checking.approx import Approx, Array, derived, extreme, if_any

_LEAST_MX, _MOST_MX = 2.0**-127, 2.0**126


def block_shape(op: FusedOperation) -> list[int]:
    """Of the elements that share a computed scale."""
    scales = op.result.scale if op.scaling and op.result.scale else op.result
    return [size // max(1, count) or 1 for size, count in zip(op.result.shape, scales.shape, strict=True)]


def scaled_together(op: FusedOperation) -> list[int]:
    """The axes of the result along which a computed scale serves several elements."""
    return [axis for axis, size in enumerate(block_shape(op)) if size > 1] if op.scaling else []


def in_whole_blocks(op: FusedOperation, axis: int, length: int) -> int:
    return length + -length % block_shape(op)[axis]


def wanted_scales(op: FusedOperation, scales: Operand, x: Approx) -> Approx:
    """For some whole blocks. Near a jump either side is right, and with no finite number anything is."""
    pairs = zip(x.value.shape, block_shape(op), strict=True)
    by_block = x.reshaped(*(size for length, step in pairs for size in (length // step, step)))
    sizes, axes = np.abs(by_block.value), tuple(range(1, 2 * x.value.ndim, 2))
    low, value, high = ((sizes + sign * by_block.error).max(axes) for sign in (-1, 0, 1))
    unknown = ~np.isfinite(sizes) | (False if by_block.doubt is None else by_block.doubt)
    doubt, highest = if_any(np.asarray(unknown.any(axes))), op.result.dtype.limits[1]
    if op.scaling is Scaling.MX:
        top = 2.0 ** math.floor(math.log2(highest))
        low, value, high = ((_power_below(m) / top).clip(_LEAST_MX, _MOST_MX) for m in (low, value, high))
        return Approx(value, np.maximum(value - low, high - value), doubt)
    largest = derived(value, np.maximum(value - low, high - value), doubt=doubt)
    return extreme(np.fmin, extreme(np.fmax, largest / highest, scales.dtype.epsilon), scales.dtype.limits[1])


def _power_below(sizes: Array) -> Array:
    return np.asarray(np.ldexp(0.5 * (sizes > 0), np.frexp(sizes)[1]))
