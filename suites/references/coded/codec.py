"""Between stored elements and real numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.coded import Codec
from kernels.descriptors.tensor import DataType, Rounding
from suites.checking.approx import Array
from suites.checking.quantized import rounded


def scale_of(codec: Codec) -> float:
    """As a kernel gets it."""
    return float(np.float32(codec.scale))


def decode(stored: NDArray[Any], codec: Codec) -> Array:
    if codec.dtype is DataType.BOOL:
        return np.asarray(stored != 0, np.float64)
    # A decoder yields f32, so two quantised numbers are equal when their f32 values are.
    reals = np.asarray((stored.astype(np.float64) - codec.zero) * scale_of(codec))
    return reals if codec.scale == 1 else reals.astype(np.float32).astype(np.float64)


def encode(reals: NDArray[Any], codec: Codec) -> NDArray[Any]:
    name = codec.dtype.numpy_name
    if codec.dtype is DataType.BOOL:
        return np.asarray(reals != 0, name)
    if codec.dtype.is_integer:
        whole = rounded(np.nan_to_num(reals / scale_of(codec)), Rounding.NEAREST_AWAY) + codec.zero
        reals = np.clip(whole, np.iinfo(name).min, np.iinfo(name).max)
    return np.asarray(reals).astype(name)
