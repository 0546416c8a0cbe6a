"""The bounds of sums, which a kernel may add up in any order and any grouping."""

import math
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from suites.checking.accuracy import required
from suites.checking.approx import TINY, Approx, Array, Bound, Number, is_zero
from suites.checking.pieces import multiplied
from suites.checking.product_cache import Pair, digest, shared

# Rounding errors of n additions are taken as independent. Each is at most U times its partial sum, with a
# deviation below 1/sqrt(3) of that, so 3 sqrt(n) is over five deviations even if every partial sum is
# as large as one can be.
_SPREAD = 3.0
# A matrix unit adds four terms or more to a sum at once. It cuts all but the largest of those addends off
# within half an ulp of the largest, and then the total within one ulp. A term so costs at most this many U.
_TRUNCATIONS = 1 + 2 / 4
# Truncating two factors to tf32 takes less than this share from their product.
TF32_LOSS = 2.0**-9
_SAMPLE = 8  # So many elements tell whether a test of them all is worth making.


class Factor:
    """A matrix, ready for many products."""

    def __init__(self, value: Array) -> None:
        self.value = value

    @cached_property
    def magnitude(self) -> NDArray[np.float32]:
        return np.abs(self.value, dtype=np.float32)  # It only sizes a bound.

    @cached_property
    def _digest(self) -> bytes:
        return digest(self.value)

    def times(self, left: Array, magnitude: NDArray[np.float32] | None = None) -> Pair:
        """left @ this, and the same of their magnitudes."""

        def compute() -> Pair:
            sizes = np.abs(left, dtype=np.float32) if magnitude is None else magnitude
            return multiplied(left, self.value), multiplied(sizes, self.magnitude)

        return shared(left, self.value, lambda: self._digest, compute)


class Sum:
    """Collects the terms of a sum, which may be those of several matrix products."""

    def __init__(self, value: Any = 0.0, magnitude: Any = 0.0, terms: int = 0, carried: Bound = 0.0) -> None:
        """It may start from some terms: their total, their total size, their number, and their bound."""
        self._value, self._magnitude, self._terms, self._carried = value, magnitude, terms, carried

    def product(self, left: Array, right: Factor) -> Self:
        """Add the matrix product of exact operands."""
        value, magnitude = right.times(left)
        self._value, self._magnitude = self._value + value, self._magnitude + magnitude
        self._terms += left.shape[-1]
        return self

    def add(self, term: Number) -> Self:
        value, error = (term.value, term.error) if isinstance(term, Approx) else (term, 0.0)
        self._value, self._magnitude = self._value + value, self._magnitude + abs(value)
        self._carried = self._carried + error
        self._terms += 1
        return self

    def total(self, exact: bool = False) -> Approx:
        """`exact` says that the terms are integers, too small for any partial sum to be rounded."""
        magnitude, result = np.asarray(self._magnitude, np.float64), Approx(self._value)
        result.term = magnitude / max(1, self._terms)
        if self._terms and not exact:
            # No partial sum exceeds the larger of the positive terms' and the negative terms' totals.
            unit = required().unit
            per_peak = unit * roundings(self._terms) / 2
            error = per_peak * np.abs(self._value) + (per_peak + unit) * magnitude
            result.error = error + (self._carried + self._terms * TINY)
        return result


def roundings(terms: int) -> float:
    """How many of the worst roundings to allow for in combining so many terms."""
    worst, bias = terms - 1.0, 0.0
    if required().on_matrix_units:
        worst = _TRUNCATIONS * terms + 2
        bias = worst / 2  # Cuts go towards zero and need not cancel. On average each is half the worst.
    if required().hard_set:  # Its terms may be alike, and then so are their roundings.
        return worst
    return min(worst, bias + _SPREAD * math.sqrt(terms))


def of_rounded_factors(loss: float, magnitude: Bound, spread: Bound) -> Bound:
    """What a sum's error gains if each term is off by up to that share, either way.

    `spread` is the root of the sum of the terms' squares.
    """
    return loss * (magnitude if required().hard_set else np.minimum(magnitude, _SPREAD * spread))


def started_from(terms: int, start: Approx, unit: float) -> Array:
    """What a sum loses if its accumulator starts at that number, as at a bias: a rounding for each term.

    It matters where the terms are small beside that number, as on hard data.
    """
    return np.asarray(max(terms, roundings(terms)) * unit * (np.abs(start.value) + start.error))


def total(x: Approx, axes: tuple[int, ...]) -> Approx:
    """The sum along some axes, which stay with a size of 1."""
    count = math.prod(x.value.shape[axis] for axis in axes)
    value, magnitude = x.value.sum(axes, keepdims=True), np.abs(x.value).sum(axes, keepdims=True)
    if is_zero(x.error):
        is_exact = count == 1 or are_multiples(x.value, _last_digit(float(magnitude.max(initial=0.0))))
        bounded = Sum(value, magnitude, count).total(is_exact)
    else:
        carried = np.broadcast_to(x.error, x.value.shape).sum(axes, keepdims=True)
        bounded = Sum(value, magnitude, count, carried).total()
    error = bounded.error
    if not (is_zero(error) or required().hard_set):
        error = np.where(magnitude + error > TINY * count, error, 0.0)
    result = Approx(value, error, None, x.is_strict)
    if required().hard_set and x.doubt is not None:
        result.doubt = np.asarray(np.broadcast_to(x.doubt, x.value.shape).any(axes, keepdims=True))
    result.term = bounded.term
    return result


def _last_digit(largest: float) -> float:
    """f32 holds every multiple of this, up to `largest`."""
    return 2.0 ** (math.ceil(math.log2(largest)) - 24) if 2.0**-100 < largest < math.inf else 1.0


def are_multiples(values: Array, unit: float = 1.0) -> bool:
    """Whether all are multiples of the unit, which is a power of two."""
    counts = (part / unit for part in (values.flat[:_SAMPLE], values))
    return all((count == np.rint(count)).all() for count in counts)
