"""The types of a test's tensors, and the numbers that are drawn for them."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import FOREIGN_TYPES, NIBBLE_TYPES, DataType
from kernels.errors import TestError, unknown
from suites.checking.approx import Array
from suites.checking.hard_data import numbers_inside
from suites.checking.random_data import RandomStream
from suites.checking.storage import held_as

Domain = tuple[float, float]  # Both ends belong to it.

# A signed integer has both names: "i32", and "s32" as in benchdnn.
_TYPES = {str(dtype): dtype for dtype in DataType if dtype not in NIBBLE_TYPES}
_TYPES |= {f"i{name[1:]}": dtype for name, dtype in _TYPES.items() if name.startswith("s")}
_BY_NUMPY_NAME = {
    "bool": DataType.BOOL,
    "bfloat16": DataType.BF16,
    **{f"float{bits}": DataType(f"f{bits}") for bits in (16, 32, 64)},
    **{
        f"{sign}int{bits}": DataType(f"{sign or 's'}{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)
    },
}
_LARGEST_SIGNED = 2**23  # f32 holds these, and sums of hundreds of them do not overflow.
_LARGEST_EXACT = 2**53


def storage_type(dtype: Any, others: Collection[str] = ()) -> DataType:
    """By its name, or as a type of numpy's. `others` are the further names that the caller takes."""
    name = np.dtype(dtype).name if isinstance(dtype, type | np.dtype) else str(dtype)
    if not (found := _TYPES.get(name) or _BY_NUMPY_NAME.get(name)):
        raise TestError(unknown("dtype", name, [*_TYPES, *others]))
    return found


def checked_domain(within: Any, dtype: DataType) -> Domain:
    """An open end lies 1 beyond the other one, or beyond 0."""
    try:
        low, high = (float(end) for end in within)
    except (TypeError, ValueError):
        raise TestError(f"within takes two numbers, (low, high), and not {within!r}") from None
    if dtype.is_integer:
        lowest, highest = max(dtype.limits[0], -_LARGEST_EXACT), min(dtype.limits[1], _LARGEST_EXACT)
        low, high = float(np.ceil(max(low, lowest))), float(np.floor(min(high, highest)))
    else:
        low, high = (
            (min(high, 0.0) - 1 if low == -math.inf else low),
            (max(low, 0.0) + 1 if high == math.inf else high),
        )
        low, high = max(low, dtype.limits[0]), min(high, dtype.limits[1])
    if not low <= high or not (dtype.is_integer or numbers_inside(dtype, (low, high)).size):
        raise TestError(f"within={within!r} holds no number of the type {dtype}")
    return low, high


def _fractions(stream: RandomStream, shape: tuple[int, ...]) -> Array:
    """From 0 to below 1, with all 53 bits drawn."""
    return np.asarray(
        (stream.integers(shape, 0, 2**26 - 1) * 2**27 + stream.integers(shape, 0, 2**27 - 1)) / 2**53
    )


def drawn(
    stream: RandomStream, shape: tuple[int, ...], dtype: DataType, within: Domain | None, scale: float = 1.0
) -> NDArray[Any]:
    """Without a domain, floats have either sign and are no smaller than a quarter of `scale`."""
    if dtype.is_integer:
        usual = (
            dtype.limits if dtype.size < 4 or dtype is DataType.U32 else (-_LARGEST_SIGNED, _LARGEST_SIGNED)
        )
        low, high = within or (max(usual[0], dtype.limits[0]), usual[1])
        numbers = np.minimum(np.floor(_fractions(stream, shape) * (high - low + 1)) + low, high)
        stream.plant(numbers, (low, high) if within else ())
        return np.asarray(numbers.astype(dtype.numpy_name))
    if within:
        numbers = held_as(within[0] + _fractions(stream, shape) * (within[1] - within[0]), dtype)
        inside, exact = numbers_inside(dtype, within), numbers.astype(np.float64)
        numbers[exact < within[0]], numbers[exact > within[1]] = inside[0], inside[-1]
        stream.plant(numbers, [end for end in within if end in inside])
        return numbers
    if dtype is DataType.E8M0:
        return held_as(scale * 2.0 ** stream.integers(shape, -2, 0), dtype)
    if dtype is DataType.F64:
        return np.asarray(stream.signs(shape) * scale * (0.25 + 0.75 * _fractions(stream, shape)))
    return held_as(stream.reals(shape, scale), dtype)


def ones(
    stream: RandomStream, shape: tuple[int, ...], dtype: DataType, within: Domain | None
) -> NDArray[Any] | None:
    """1 and -1, whose sums no order rounds. None if the domain lacks them."""
    low, high = within or dtype.limits
    return None if dtype.is_integer or low > -1 or high < 1 else held_as(stream.signs(shape), dtype)


def given(data: Any, dtype: DataType) -> NDArray[Any]:
    """A test's own values. Floats are rounded to the type, and integers must fit it."""
    if (values := np.array(data)).dtype.kind in "cOSU":
        raise TestError(f"data must be an array of real numbers, not of {values.dtype}")
    if dtype.is_integer:
        if not np.array_equal(stored := values.astype(dtype.numpy_name), values):
            raise TestError(f"data has numbers that the type {dtype} does not hold")
        return stored
    finite = values[np.isfinite(values)].astype(np.float64)
    if finite.size and not (dtype.limits[0] <= finite.min() and finite.max() <= dtype.limits[1]):
        raise TestError(f"data has numbers beyond the range of {dtype}")
    return np.asarray(values.astype(dtype.numpy_name), np.float32 if dtype in FOREIGN_TYPES else None)
