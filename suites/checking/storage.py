"""The host's side of the storage types. Numbers of a type that numpy lacks are held as f32.

A code of 4 bits is held in the low bits of a byte of its own.
"""

from functools import cache, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DIGITS, FOREIGN_TYPES, DataType
from suites.checking.accuracy import required
from suites.checking.approx import TINY, Approx, derived, if_any, undefined
from suites.checking.pieces import mapped

_INPUT_ULP = 2


class Format(NamedTuple):
    digits: int  # Of the mantissa, after the point.
    smallest_normal: float


_LEAST_EXPONENTS = {
    DataType.F16: -14,
    DataType.BF16: -126,
    DataType.F8_E5M2: -14,
    DataType.F8_E4M3: -6,
    DataType.F4_E2M1: 0,
    DataType.E8M0: -127,
}
FORMATS = {dtype: Format(DIGITS[dtype], 2.0**exponent) for dtype, exponent in _LEAST_EXPONENTS.items()}


def spacing(magnitude: NDArray[Any], dtype: DataType) -> NDArray[Any]:
    """Between the numbers of a narrow type around each magnitude, which is in f32 or f64."""
    digits, smallest = FORMATS[dtype]
    result = np.asarray(np.maximum(magnitude, smallest))
    bits = result.view(f"u{result.itemsize}")
    bits &= np.array(np.inf, result.dtype).view(bits.dtype)  # The exponent alone.
    result *= 2.0**-digits
    return result


def smallest_normal(dtype: DataType) -> float:
    return FORMATS[dtype].smallest_normal if dtype in FORMATS else TINY


def _flushable(x: Approx, dtype: DataType) -> Approx:
    """With room for a subnormal number to become 0, where a device may do that."""
    least = required().flushed_f16 if dtype is DataType.F16 else 0.0
    if required().hard_set and not dtype.is_integer:  # No other data has subnormals of f32.
        least = max(least, TINY)
    if not least:
        return x
    size = np.abs(x.value)
    result = derived(x.value, np.where(size - x.error < least, np.fmax(size, x.error), x.error), x)
    result.term = x.term
    return result


def as_loaded(x: Approx, dtype: DataType) -> Approx:
    """An input, with the bound that it has before a kernel's first step.

    A sound method gives the exact result for inputs that are off by an ulp or two. Hard data allows for that,
    since it is where equivalent formulas differ most.
    """
    if required().hard_set and (not dtype.is_integer or dtype.size > 2):
        size = np.abs(x.value)
        is_rounded = np.isfinite(size) & (size > (2**24 if dtype.is_integer else 0))
        x = derived(x.value, x.error + np.where(is_rounded, 2 * required().unit * _INPUT_ULP * size, 0.0), x)
    return _flushable(x, dtype)


def as_stored(x: Approx, dtype: DataType) -> Approx:
    """A result, with what its store may do. On hard data, one that overflows its type may be anything."""
    x = _flushable(x, dtype)
    if not required().hard_set:
        return x
    overflows = np.isfinite(x.value) & (np.abs(x.value) + x.error > dtype.limits[1]) & (dtype.bits > 4)
    overflows |= np.isinf(x.value) & (dtype is DataType.F8_E4M3)
    result = derived(x.value, x.error, x, doubt=undefined(x.value, x.error))
    return derived(x.value, x.error, result, doubt=None if dtype.is_integer else if_any(overflows))


def held_as(values: NDArray[Any], dtype: DataType) -> NDArray[Any]:
    """Rounded to nearest in a floating-point type. They must be within the type's range."""
    if dtype in FOREIGN_TYPES:
        return mapped(partial(_rounded, dtype), values)
    return mapped(lambda piece: piece.astype(dtype.numpy_name, copy=False), values)


def _rounded(dtype: DataType, values: NDArray[Any]) -> NDArray[Any]:
    values = np.asarray(values, np.float32)
    step = spacing(np.abs(values), dtype)
    return np.where(np.isfinite(values), np.rint(values / step) * step, values)


@cache
def _all_numbers(dtype: DataType) -> NDArray[np.float32]:
    """Of a float of up to 8 bits, by code."""
    codes, sign = np.arange(2**dtype.bits), 2 ** (dtype.bits - 1)
    if dtype is DataType.E8M0:
        return np.asarray(np.where(codes < 255, 2.0 ** (codes - 127), np.nan), np.float32)
    digits, smallest = FORMATS[dtype]
    exponent, fraction = np.divmod(codes % sign, 2**digits)
    sizes = smallest * 2.0 ** np.maximum(exponent - 1, 0) * ((exponent > 0) + fraction / 2**digits)
    beyond = np.where((fraction == 0) & (dtype is DataType.F8_E5M2), np.inf, np.nan)
    sizes = np.where(sizes > dtype.limits[1], beyond, sizes)
    return np.asarray(np.copysign(sizes, sign - 0.5 - codes), np.float32)


@cache
def _all_codes(dtype: DataType) -> NDArray[np.uint8]:
    """Of a float of up to 8 bits, by the number's bits in bf16, which holds them all."""
    codes = np.full(1 << 16, 0xFF, np.uint8)
    codes[codes_of(_all_numbers(dtype), DataType.BF16)] = np.arange(2**dtype.bits)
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
    if dtype is DataType.S4:
        return np.asarray((codes << 4).view(np.int8) >> 4)
    return np.asarray(_all_numbers(dtype)[codes]) if dtype in FOREIGN_TYPES else codes.view(dtype.numpy_name)
