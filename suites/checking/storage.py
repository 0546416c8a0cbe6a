"""The host's side of the storage types. Numbers of a type that numpy lacks are held as f32."""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import FOREIGN_TYPES, DataType
from suites.checking.accuracy import required
from suites.checking.approx import Approx, derived
from suites.checking.pieces import mapped


class Format(NamedTuple):
    digits: int  # Of the mantissa, after the point.
    smallest_normal: float


FORMATS = {
    DataType.F16: Format(10, 2.0**-14),
    DataType.BF16: Format(7, 2.0**-126),
    DataType.F8_E5M2: Format(2, 2.0**-14),
    DataType.F8_E4M3: Format(3, 2.0**-6),
    DataType.E8M0: Format(0, 2.0**-127),
}


def spacing(magnitude: NDArray[Any], dtype: DataType) -> NDArray[Any]:
    """Between the numbers of a narrow type around each magnitude, which is in f32 or f64."""
    digits, smallest = FORMATS[dtype]
    result = np.asarray(np.maximum(magnitude, smallest))
    bits = result.view(f"u{result.itemsize}")
    bits &= np.array(np.inf, result.dtype).view(bits.dtype)  # The exponent alone.
    result *= 2.0**-digits
    return result


def flushable(x: Approx, dtype: DataType) -> Approx:
    """With room for a subnormal f16 to become 0, where the device's profile allows that."""
    if dtype is not DataType.F16 or not (least := required().flushed_f16):
        return x
    size = np.abs(x.value)
    result = derived(x.value, np.where(size - x.error < least, np.fmax(size, x.error), x.error), x)
    result.term = x.term
    return result


def held_as(values: NDArray[Any], dtype: DataType) -> NDArray[Any]:
    """Rounded to nearest in a floating-point type. They must be within the type's range."""
    if dtype in FOREIGN_TYPES:
        return mapped(partial(_rounded, dtype), values)
    return mapped(lambda piece: piece.astype(dtype.numpy_name, copy=False), values)


def _rounded(dtype: DataType, values: NDArray[Any]) -> NDArray[Any]:
    values = np.asarray(values, np.float32)
    step = spacing(np.abs(values), dtype)
    return np.asarray(np.rint(values / step) * step)


@cache
def _all_numbers(dtype: DataType) -> NDArray[np.float32]:
    """Of an 8-bit float, by code."""
    codes = np.arange(256)
    if dtype is DataType.E8M0:
        return np.asarray(np.where(codes < 255, 2.0 ** (codes - 127), np.nan), np.float32)
    digits, smallest = FORMATS[dtype]
    exponent, fraction = np.divmod(codes % 128, 2**digits)
    sizes = smallest * 2.0 ** np.maximum(exponent - 1, 0) * ((exponent > 0) + fraction / 2**digits)
    beyond = np.where((fraction == 0) & (dtype is DataType.F8_E5M2), np.inf, np.nan)
    sizes = np.where(sizes > dtype.limits[1], beyond, sizes)
    return np.asarray(np.copysign(sizes, 127.5 - codes), np.float32)


@cache
def _all_codes(dtype: DataType) -> NDArray[np.uint8]:
    """Of an 8-bit float, by the number's bits in bf16, which holds them all."""
    codes = np.full(1 << 16, 0xFF, np.uint8)
    codes[codes_of(_all_numbers(dtype), DataType.BF16)] = np.arange(256)
    return codes


def codes_of(numbers: NDArray[Any], dtype: DataType) -> NDArray[Any]:
    """The bits of numbers that the type holds, as unsigned integers."""
    if dtype not in FOREIGN_TYPES:
        return np.asarray(numbers, dtype.numpy_name).view(f"u{dtype.size}")
    return mapped(partial(_foreign_codes, dtype), numbers)


def _foreign_codes(dtype: DataType, numbers: NDArray[Any]) -> NDArray[Any]:
    upper = (np.asarray(numbers, np.float32).view(np.uint32) >> 16).astype(np.uint16)
    return np.asarray(upper if dtype is DataType.BF16 else _all_codes(dtype).take(upper))


def numbers_of(codes: NDArray[Any], dtype: DataType) -> NDArray[Any]:
    if dtype is DataType.BF16:
        return np.asarray(codes.astype(np.uint32) << 16).view(np.float32)
    return np.asarray(_all_numbers(dtype)[codes]) if dtype in FOREIGN_TYPES else codes.view(dtype.numpy_name)
