"""Makes the inputs that bite in production: very large, very small, masked, constant, and so on.

A *row* is what an operation works through to give one result, as a softmax does its axis. An operation that
works element by element has rows of one.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType
from suites.checking.approx import Array
from suites.checking.random_data import RandomStream
from suites.checking.storage import held_as, smallest_normal
from suites.model.data_sets import HardSet

FINITE = frozenset(HardSet) - {HardSet.MASKED, HardSet.NAN, HardSet.INFINITE}
OF_ROWS = frozenset({HardSet.OFFSET, HardSet.NEGATIVE, HardSet.CONSTANT})  # They show nothing in rows of one.

# Far beyond where `exp` and a square in f16 overflow. A sum of such numbers' fourth powers still fits f32.
_LARGE = 2.0**10
_HUGE = 2.0**30  # For single elements. f32 holds its cube.
# Below these, `exp` is 0 in f32, and a finite stand-in for -inf is too high.
_FAR_BELOW, _FARTHER_BELOW = 200.0, 2.0**17
# A row's mean, in multiples of its spread. Some digits must be left for the spread.
_OFFSETS = {DataType.F32: 1000.0, DataType.F64: 1000.0, DataType.F16: 64.0, DataType.BF16: 16.0}
_FULL_NAN = float(np.array(-1).view(np.float64))  # Rounding its bits up would carry out of them.


class _Rows(NamedTuple):
    usual: Array  # [row, element]
    dtype: DataType
    draw: RandomStream

    def reals(self) -> Array:
        return self.draw.reals(self.usual.shape).astype(np.float64)

    def in_turn(self, *values: float) -> Array:
        """One for each row."""
        return np.resize(np.array(values, np.float64), (len(self.usual), 1))

    def one_in(self, count: int) -> NDArray[np.bool_]:
        return np.asarray(self.draw.integers(self.usual.shape, 1, count) == 1)

    def planted(self, *values: float) -> Array:
        """The usual numbers, with one of these in turn in every other row."""
        numbers, rows = self.usual.copy(), np.arange(0, len(self.usual), 2)
        numbers[rows, self.draw.integers(rows.shape, 0, numbers.shape[1] - 1)] = np.resize(values, rows.shape)
        return numbers


def _large(rows: _Rows) -> Array:
    numbers = rows.reals() * _LARGE / 2.0 ** rows.draw.integers(rows.usual.shape, 0, 7)
    huge = (_HUGE, -_HUGE) if numbers.shape[1] == 1 and numbers.size > 8 else ()
    rows.draw.plant(numbers, (_LARGE, -_LARGE, *huge))
    return numbers


def _tiny(rows: _Rows) -> Array:
    return rows.reals() * np.maximum(rows.in_turn(2**-12, 2**-24, 2**-18), 4 * smallest_normal(rows.dtype))


def _offset(rows: _Rows) -> Array:
    return rows.reals() + rows.in_turn(1, -1) * _OFFSETS[rows.dtype]


def _negative(rows: _Rows) -> Array:
    if rows.dtype.is_integer:
        return -np.abs(rows.usual) - 1
    lowest = _FARTHER_BELOW if rows.dtype.size >= 4 else _FAR_BELOW
    return -np.abs(rows.reals()) - rows.in_turn(lowest, 0, _FAR_BELOW)


def _constant(rows: _Rows) -> Array:
    first = rows.usual[:, :1] if rows.dtype.is_integer else rows.reals()[:, :1] * rows.in_turn(100, 1)
    return first.repeat(rows.usual.shape[1], 1)


def _zeros(rows: _Rows) -> Array:
    whole = rows.in_turn(0, 1, 0) if len(rows.usual) > 1 else rows.draw.integers((1, 1), 0, 1)
    return np.where((whole > 0) | rows.one_in(2), np.copysign(0.0, rows.reals()), rows.usual)


def _subnormal(rows: _Rows) -> Array:
    subnormal = rows.reals() * smallest_normal(rows.dtype) / 2.0 ** rows.draw.integers(rows.usual.shape, 0, 3)
    return np.where(rows.in_turn(1, 0) > 0, subnormal, rows.usual)


def _masked(rows: _Rows) -> Array:
    """In turn, the rows lose their first half, their second half, random elements, and all."""
    kind, length = rows.in_turn(0, 1, 2, 3), rows.usual.shape[1]
    is_first_half = np.arange(length) < length // 2
    masks = [is_first_half, is_first_half[::-1], rows.one_in(2)]
    return np.where(np.select([kind == 0, kind == 1, kind == 2], masks, True), -np.inf, rows.usual)


def _ends(rows: _Rows) -> Array:
    """In turn, a row is all the lowest number, a mixture, and all the highest."""
    kind = rows.in_turn(0, 1, 2)
    return np.where((kind == 0) | ((kind == 1) & rows.one_in(2)), *rows.dtype.limits)


_MAKERS: dict[HardSet, Callable[[_Rows], Array]] = {
    HardSet.LARGE: _large,
    HardSet.TINY: _tiny,
    HardSet.OFFSET: _offset,
    HardSet.NEGATIVE: _negative,
    HardSet.CONSTANT: _constant,
    HardSet.ZEROS: _zeros,
    HardSet.SUBNORMAL: _subnormal,
    HardSet.MASKED: _masked,
    HardSet.NAN: lambda rows: rows.planted(np.nan, _FULL_NAN),
    HardSet.INFINITE: lambda rows: rows.planted(np.inf, -np.inf),
    HardSet.ENDS: _ends,
}


def sets_of_type(dtype: DataType) -> frozenset[HardSet]:
    """Those whose numbers the type holds. The checker does not hold every 64-bit integer."""
    if dtype in (DataType.BOOL, DataType.E8M0, DataType.S64, DataType.U64):
        return frozenset()
    if dtype.is_integer:
        return frozenset({HardSet.ENDS, HardSet.CONSTANT, *([HardSet.NEGATIVE] if dtype.limits[0] else [])})
    if dtype is DataType.F4_E2M1:  # The usual data has all its numbers.
        return frozenset({HardSet.ENDS, HardSet.ZEROS})
    lacking = {HardSet.ENDS, *([] if dtype in _OFFSETS else [HardSet.OFFSET])}
    lacking |= {HardSet.MASKED, HardSet.INFINITE} if dtype is DataType.F8_E4M3 else set()
    return frozenset(HardSet) - lacking - ({HardSet.SUBNORMAL} if dtype is DataType.F64 else set())


def hardened(
    hard_set: HardSet, usual: NDArray[Any], dtype: DataType, axes: Sequence[int], draw: RandomStream
) -> NDArray[Any]:
    """What to store in place of the usual numbers. A row lies along `axes`."""
    if not usual.size or hard_set not in sets_of_type(dtype):
        return usual
    last = range(usual.ndim - len(axes), usual.ndim)
    turned = np.moveaxis(usual, axes, last)
    rows = turned.reshape(-1, math.prod(usual.shape[axis] for axis in axes)).astype(np.float64)
    numbers = np.moveaxis(_MAKERS[hard_set](_Rows(rows, dtype, draw)).reshape(turned.shape), last, axes)
    return held_as(np.where(np.isfinite(numbers), numbers.clip(*dtype.limits), numbers), dtype)


def confined(values: NDArray[Any], dtype: DataType, within: tuple[float, float]) -> NDArray[Any]:
    """Numbers of a kernel's domain, which holds no NaN. Each is kept, negated, or else moved to an end."""
    numbers = values.astype(np.float64)
    if ((within[0] <= numbers) & (numbers <= within[1])).all():
        return values
    inside = numbers_inside(dtype, within)
    numbers = np.nan_to_num(numbers, nan=inside[len(inside) // 2], posinf=np.inf, neginf=-np.inf)
    is_open = np.isinf(within) & (not dtype.is_integer)
    low, high = np.where(is_open, within, inside[[0, -1]])
    is_mirrored = ((numbers < low) | (numbers > high)) & (low <= -numbers) & (-numbers <= high)
    return held_as(np.where(is_mirrored, -numbers, numbers).clip(low, high), dtype)


def numbers_inside(dtype: DataType, within: tuple[float, float]) -> Array:
    """Some numbers of the type in the domain. The first and the last are its ends, if the type holds them."""
    low, high = np.clip(within, *np.clip(dtype.limits, *DataType.F32.limits))
    numbers = held_as(np.linspace(low, high, 65), dtype).astype(np.float64)
    return numbers[(within[0] <= numbers) & (numbers <= within[1])]
