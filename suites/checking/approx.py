"""float64 values that carry a bound on how far a correct f32 kernel may be from them.

A reference is written once in this arithmetic, and so derives every element's bound as it goes.
"""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suites.checking.pieces import multiplied
from suites.checking.product_cache import Pair, digest, shared

Array = NDArray[np.float64]

# Half the spacing of f32 numbers, relative to their size. An error of n ulp is at most 2n of these.
U = 2.0**-24
# OpenCL lets a device flush anything below this to zero.
TINY = 2.0**-126

# OpenCL C's accuracy requirements, in ulp. A lone sum or product needs half of one, but gets a whole one,
# since `mad` may truncate and a compiler may regroup a formula.
_BASIC, _DIVIDE, _SQRT, _EXP, _TANH = 1.0, 2.5, 3.0, 3.0, 5.0

# Rounding errors of n additions are taken as independent. Each is at most U times its partial sum, with a
# deviation below 1/sqrt(3) of that, so 3 sqrt(n) is over five deviations even if every partial sum is
# as large as one can be.
_SPREAD = 3.0

THIN = 16  # A product with so few rows or columns is bound by memory, and not by BLAS.


class Approx:
    __slots__ = ("doubt", "error", "term", "value")
    __array_ufunc__ = None  # So that `array * approx` comes here.

    def __init__(self, value: Array, error: Array | float = 0.0, term: Array | None = None) -> None:
        self.value = value
        self.error = error
        self.term = term  # For a sum: the size of its mean term.
        self.doubt: NDArray[np.bool_] | None = (
            None  # Where it may be a number or none, so that anything goes.
        )

    def __getitem__(self, index: Any) -> "Approx":
        error = self.error if isinstance(self.error, float) else self.error[index]
        return Approx(self.value[index], error, None if self.term is None else self.term[index])

    def __add__(self, other: "Operand") -> "Approx":
        value, error = _parts(other)
        return _rounded(self.value + value, self.error + error)

    def __sub__(self, other: "Operand") -> "Approx":
        value, error = _parts(other)
        return _rounded(self.value - value, self.error + error)

    def __rsub__(self, other: "Operand") -> "Approx":
        value, error = _parts(other)
        return _rounded(value - self.value, self.error + error)

    def __mul__(self, other: "Operand") -> "Approx":
        value, error = _parts(other)
        return _rounded(self.value * value, self.error * (np.abs(value) + error) + np.abs(self.value) * error)

    def __truediv__(self, other: "Operand") -> "Approx":
        value, error = _parts(other)
        quotient = self.value / value
        return _rounded(quotient, (self.error + np.abs(quotient) * error) / (np.abs(value) - error), _DIVIDE)

    __radd__ = __add__
    __rmul__ = __mul__

    def as_f32(self) -> "Approx":
        """An integer, converted."""
        return _rounded(self.value, self.error)


Operand = Approx | Array | float


def _parts(operand: Operand) -> tuple[Array | float, Array | float]:
    return (operand.value, operand.error) if isinstance(operand, Approx) else (operand, 0.0)


def _rounded(value: Array, error: Array | float, ulp: float = _BASIC) -> Approx:
    return Approx(value, error + (2 * U * ulp) * (np.abs(value) + error) + TINY)


def _carried(slope: Array, error: Array | float) -> Array:
    """An error after tanh or the logistic function, whose second derivatives are both below 1."""
    return (slope + error) * error


def logistic(x: Approx) -> Approx:
    """As 1 / (1 + exp(-x))."""
    y = np.exp(-np.logaddexp(0.0, -x.value))
    return _rounded(y, _carried(y * (1 - y), x.error), _EXP + _BASIC + _DIVIDE)


def tanh(x: Approx) -> Approx:
    y = np.tanh(x.value)
    return _rounded(y, _carried(1 - y * y, x.error), _TANH)


def sqrt(x: Approx) -> Approx:
    y = np.sqrt(x.value)
    return _rounded(y, y - np.sqrt(np.maximum(x.value - x.error, 0.0)), _SQRT)


def relu(x: Approx, slope: float) -> Approx:
    """Continuous, so a sum that lies within its bound of zero needs no rule of its own."""
    below = x * slope
    value = np.where(x.value > 0, x.value, below.value)
    either = np.maximum(x.error, below.error)
    return Approx(value, np.where(x.value < -x.error, below.error, either))


class Factor:
    """A matrix, ready for many products."""

    def __init__(self, value: Array) -> None:
        self.value = value
        self.magnitude = np.abs(value, dtype=np.float32)  # It only sizes a bound.

    @cached_property
    def _digest(self) -> bytes:
        return digest(self.value)

    def times(self, a: Array, magnitude: NDArray[np.float32] | None = None) -> Pair:
        """a @ this, and the same of their magnitudes."""

        def compute() -> Pair:
            sizes = np.abs(a, dtype=np.float32) if magnitude is None else magnitude
            return multiplied(a, self.value), multiplied(sizes, self.magnitude)

        return shared(a, self.value, lambda: self._digest, compute)


class Sum:
    """Terms that a kernel may add up in f32, in any order and any grouping."""

    def __init__(self) -> None:
        self._value: Any = 0.0
        self._magnitude: Any = 0.0
        self._carried: Any = 0.0
        self._terms = 0

    def product(self, a: Array, b: Factor) -> Self:
        """Add the matrix product of exact operands."""
        value, magnitude = b.times(a)
        self._value, self._magnitude = self._value + value, self._magnitude + magnitude
        self._terms += a.shape[-1]
        return self

    def add(self, term: Operand) -> Self:
        value, error = _parts(term)
        self._value = self._value + value
        self._magnitude = self._magnitude + abs(value)
        self._carried = self._carried + error
        self._terms += 1
        return self

    @classmethod
    def of(cls, value: Array, magnitude: Array, terms: int, carried: Array | float = 0.0) -> Self:
        """From the terms' total, that of their sizes, their number, and the total of their own bounds."""
        made = cls()
        made._value, made._magnitude, made._terms, made._carried = value, magnitude, terms, carried
        return made

    def total(self, exact: bool = False) -> Approx:
        """`exact` says that the terms are whole numbers, too small for any partial sum to be rounded."""
        magnitude = np.asarray(self._magnitude, np.float64)
        term = magnitude / max(1, self._terms)
        if exact or not self._terms:
            return Approx(self._value, 0.0, term)
        # No partial sum exceeds the larger of the positive terms' and the negative terms' totals.
        per_peak = U * roundings(self._terms) / 2
        error = per_peak * np.abs(self._value) + (per_peak + U) * magnitude
        return Approx(self._value, error + (self._carried + self._terms * TINY), term)


def roundings(terms: int) -> float:
    """How many of the worst roundings to allow for in combining so many terms."""
    return min(terms - 1, _SPREAD * math.sqrt(terms))
