"""The fixed-point curves. Each constant is rounded here from its real value."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.tensor import Rounding
from suites.checking.approx import Array
from suites.checking.quantized import rounded

_UNIT, _LARGEST = 2**15, 2**15 - 1


def _times(a: Array | int, b: Array | int) -> Array:
    return np.asarray(np.floor(a * b / _UNIT + 0.5))


def _decay(magnitude: Array) -> Array:
    """exp(-magnitude), of a real number."""
    quarters = np.ceil(4 * magnitude) - 1
    x = (quarters / 4 - magnitude + 1 / 8) * _UNIT
    square = _times(x, x)
    higher = rounded(_times(square, square) / 4, Rounding.NEAREST_AWAY) + _times(square, x)
    series = x + rounded((_times(higher, round(_UNIT / 3)) + square) / 2, Rounding.NEAREST_AWAY)
    middle = round(_UNIT * math.exp(-1 / 8))
    result = np.minimum(middle + _times(middle, series), _LARGEST)
    for bit in range(10):
        factor = round(_UNIT * math.exp(-(2**bit) / 4))
        result = np.where(quarters // 2**bit % 2, _times(result, factor), result)
    return np.asarray(result)


def squash(one: Squash, src: NDArray[Any]) -> NDArray[Any]:
    x = src * 2.0 ** (one.integer_bits - 15)
    divisor, unit = np.ceil((_decay(np.abs(x) * (1 + one.is_tanh)) + _LARGEST) / 2), _UNIT // 4
    guess = round(unit * 48 / 17) + _times(divisor, round(unit * -32 / 17))
    for _ in range(3):
        guess = guess + 4 * _times(guess, unit - _times(divisor, guess))
    if one.is_tanh:
        return np.asarray(np.sign(x) * np.minimum(4 * (guess - unit), _LARGEST), np.int16)
    above = np.minimum(2 * guess, _LARGEST)
    return np.select([x > 0, x < 0], [above, _LARGEST - above], _UNIT // 2).astype(np.int16)
