"""Numbers that random data would miss, and how they are stored."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import FOREIGN_TYPES, DataType, Rounding
from suites.checking.approx import Array
from suites.checking.quantized import to_integers
from suites.checking.random_data import RandomStream

HALVES = [half / 2 for half in range(-8, 9)]  # Ties, equal operands, zero, and the corners of functions.
SMALL_INTEGERS = range(-7, 8)
_FULL_NAN = float(np.array(-1).view(np.float64))  # Rounding its bits up would carry out of them.
UNUSUAL = (_FULL_NAN, np.nan, np.inf, -np.inf, 0.0, 0.75, -1.5)


def among(operand: Operand, draw: RandomStream, reals: Sequence[float]) -> Array:
    """An array of the operand's shape. Each of the numbers comes up, if there is room."""
    picks = draw.permutation(max(operand.elements, len(reals))) % len(reals)
    return np.asarray(reals, np.float64)[picks[: operand.elements]].reshape(operand.shape)


def corners(shape: tuple[int, ...], draw: RandomStream, reach: Sequence[int], sides: Sequence[int]) -> Array:
    """Boxes on a grid of eighths. `reach` and `sides` limit their start and extent, in eighths."""
    start = np.stack([draw.integers(shape[:-1], 0, most) for most in reach], -1)
    extent = np.stack([draw.integers(shape[:-1], 1, most) for most in sides], -1)
    return np.asarray(np.concatenate([start, start + extent], -1) / 8)


def encoded(operand: Operand, reals: NDArray[Any]) -> NDArray[Any]:
    """What to store for the real numbers, given the scale and the zero point that the case states."""
    dtype = operand.dtype
    if dtype is DataType.BOOL:  # Not only 1 is true.
        reals = np.minimum(np.abs(np.nan_to_num(reals)), 255)
    elif dtype.is_integer:
        scale, zero = (side and side.value for side in (operand.scale, operand.zero))
        steps = to_integers(np.nan_to_num(reals / float(np.float32(scale or 1.0))), Rounding.NEAREST_AWAY)
        reals = np.clip(steps + (zero or 0.0), *dtype.limits)
    stored = np.asarray(reals).astype(dtype.numpy_name)
    return stored.astype(np.float32) if dtype in FOREIGN_TYPES else stored
