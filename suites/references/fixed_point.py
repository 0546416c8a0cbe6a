"""The fixed-point curves. Each constant is rounded here from its real value."""

import math
from collections.abc import Set

import numpy as np

from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.tensor import Rounding
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.quantized import to_integers
from suites.model.data_sets import HardSet
from suites.references.common.filler import Filler
from suites.references.common.reference import Reference

_UNIT, _LARGEST = 2**15, 2**15 - 1


def _times(a: Array | int, b: Array | int) -> Array:
    return np.asarray(np.floor(a * b / _UNIT + 0.5))


def _decay(magnitude: Array) -> Array:
    """exp(-magnitude), of a real number."""
    quarters = np.ceil(4 * magnitude) - 1
    x = (quarters / 4 - magnitude + 1 / 8) * _UNIT
    square = _times(x, x)
    higher = to_integers(_times(square, square) / 4, Rounding.NEAREST_AWAY) + _times(square, x)
    series = x + to_integers((_times(higher, round(_UNIT / 3)) + square) / 2, Rounding.NEAREST_AWAY)
    middle = round(_UNIT * math.exp(-1 / 8))
    result = np.minimum(middle + _times(middle, series), _LARGEST)
    for bit in range(10):
        factor = round(_UNIT * math.exp(-(2**bit) / 4))
        result = np.where(quarters // 2**bit % 2, _times(result, factor), result)
    return np.asarray(result)


def _squashed(op: Squash, src: Array) -> Array:
    x = src * 2.0 ** (op.integer_bits - 15)
    divisor, unit = np.ceil((_decay(np.abs(x) * (2 if op.is_tanh else 1)) + _LARGEST) / 2), _UNIT // 4
    guess = round(unit * 48 / 17) + _times(divisor, round(unit * -32 / 17))
    for _ in range(3):
        guess = guess + 4 * _times(guess, unit - _times(divisor, guess))
    if op.is_tanh:
        return np.asarray(np.sign(x) * np.minimum(4 * (guess - unit), _LARGEST))
    above = np.minimum(2 * guess, _LARGEST)
    return np.select([x > 0, x < 0], [above, _LARGEST - above], _UNIT // 2)


class SquashReference(Reference[Squash]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        """Its usual data has every input."""
        return set()

    def fill(self, filler: Filler) -> None:
        """With 65,536 elements, every input."""
        src = self.op.src
        codes = filler.draw.permutation(max(src.elements, 2**16))[: src.elements]
        filler.put(src, codes.astype(np.uint16).view(np.int16).reshape(src.shape))

    def compute(self, checker: Checker) -> None:
        checker.expect("dst", (), Approx(_squashed(self.op, checker.read("src"))))


REFERENCES = {Squash: SquashReference}
