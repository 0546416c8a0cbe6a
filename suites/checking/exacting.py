"""Bounded arithmetic that knows where it is exact, and that follows infinities and NaN.

Integers and short scales make ties common. A result that f32 holds, of exact operands, keeps a bound of 0
here, so that its tie must round as defined.
"""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from suites.checking.approx import TINY, Approx, Array, Sum, U

Mask = NDArray[np.bool_]
Bound = Array | float

_OVERFLOW = 2.0**128
_DIVIDE = 2.5  # ulp, as OpenCL C allows.
_PEEK = 8  # So many elements tell whether a test of them all is worth making.


def _is_zero(error: Bound) -> bool:
    return isinstance(error, float) and not error


def _either(*masks: Mask | None) -> Mask | None:
    found = None
    for mask in masks:
        if mask is not None:
            found = mask if found is None else found | mask
    return found


class Real(Approx):
    """`error` and `doubt` broadcast to the value's shape."""

    __slots__ = ()

    def __init__(self, value: Array, error: Bound = 0.0, *doubts: Mask | None) -> None:
        super().__init__(value, error)
        self.doubt = _either(*doubts)

    def __neg__(self) -> "Real":
        return Real(-self.value, self.error, self.doubt)

    def __abs__(self) -> "Real":
        return Real(np.abs(self.value), self.error, self.doubt)

    def __add__(self, other: "Approx | Array | float") -> "Real":
        if isinstance(other, float) and not other:
            return self
        b = real(other)
        return rounded(self.value + b.value, _plus(self.error, b.error), self.doubt, b.doubt)

    def __sub__(self, other: "Approx | Array | float") -> "Real":
        if isinstance(other, float) and not other:
            return self
        b = real(other)
        return rounded(self.value - b.value, _plus(self.error, b.error), self.doubt, b.doubt)

    def __rsub__(self, other: "Approx | Array | float") -> "Real":
        return real(other) - self

    def __mul__(self, other: "Approx | Array | float") -> "Real":
        if isinstance(other, float) and other == 1:
            return self
        b = real(other)
        carried: Bound = 0.0 if _is_zero(self.error) else self.error * _plus(np.abs(b.value), b.error)
        if not _is_zero(b.error):
            carried = _plus(np.abs(self.value) * b.error, carried)
        return rounded(self.value * b.value, carried, self.doubt, b.doubt)

    def __truediv__(self, other: "Approx | Array | float") -> "Real":
        b = real(other)
        quotient, least, pole = self.value / b.value, np.abs(b.value), None
        carried = self.error
        if not _is_zero(b.error):
            carried, least = _plus(np.abs(quotient) * b.error, carried), least - b.error
            pole = doubtful((least <= 0) & (b.error > 0))
        carried = carried if _is_zero(carried) else carried / least
        return rounded(quotient, carried, self.doubt, b.doubt, pole, ulp=_DIVIDE)

    __radd__ = __add__
    __rmul__ = __mul__


def real(number: Approx | Array | float) -> Real:
    if isinstance(number, Approx):
        return number if isinstance(number, Real) else Real(number.value, number.error)
    return Real(np.asarray(number, np.float64))


def constant(number: float) -> Real:
    """One that a kernel has to round."""
    return Real(np.asarray(number), U * abs(number))


def doubtful(mask: Mask) -> Mask | None:
    return mask if mask.any() else None


def _plus(a: Bound, b: Bound) -> Bound:
    return a if _is_zero(b) else b if _is_zero(a) else a + b


def rounded(
    value: Array, carried: Bound, *doubts: Mask | None, ulp: float = 1.0, exact: Mask | None = None
) -> Real:
    """After a step of that accuracy. It is exact where f32 holds the value, unless `exact` says where."""
    value = np.asarray(value)
    if _is_zero(carried) or not np.minimum.reduce(carried, None, initial=1.0) > 0:
        exact = value.astype(np.float32) == value if exact is None else exact
        exact = exact if _is_zero(carried) else exact & (carried == 0)
        if exact.all():
            return Real(value, 0.0, *doubts)
    else:
        exact = None
    error = np.asarray(np.abs(value))
    if not _is_zero(carried):
        error += carried
    usual = error.max(initial=0.0) < _OVERFLOW / 2
    error *= 2 * U * ulp
    error += TINY
    if exact is not None:
        error *= ~exact
    if not _is_zero(carried):
        error += carried
    return Real(value, error, *doubts) if usual else _unusual(value, error, _either(*doubts))


def _unusual(value: Array, error: Array, doubt: Mask | None) -> Real:
    """What overflows is infinite. That and NaN have no error, nor has a number that came of them."""
    size = np.abs(value)
    edge = doubtful(np.isfinite(value) & (np.abs(size - _OVERFLOW) <= error))
    value = np.where(size >= _OVERFLOW, np.copysign(np.inf, value), value)
    return Real(value, np.where(np.isfinite(value) & np.isfinite(error), error, 0.0), doubt, edge)


def chosen(condition: Mask, a: Real, b: Real, unsure: Mask | None = None) -> Real:
    """Where the condition is `unsure`, either is right."""
    error: Bound = 0.0
    if not (_is_zero(a.error) and _is_zero(b.error)):
        error = np.where(condition, a.error, b.error)
    if unsure is not None and unsure.any():
        error = np.where(unsure, np.abs(a.value - b.value) + np.maximum(a.error, b.error), error)
    return Real(np.where(condition, a.value, b.value), error, a.doubt, b.doubt)


def near(x: Real, y: Real | float) -> Mask | None:
    """Where a kernel may order the two otherwise."""
    other = real(y)
    if _is_zero(error := _plus(x.error, other.error)):
        return None
    return doubtful((np.abs(x.value - other.value) <= error) & (error > 0))


def extreme(pick: Callable[[Array, Array], Array], x: Real, y: Real | float) -> Real:
    """`pick` is np.fmin or np.fmax, which pass over NaN."""
    other = real(y)
    value, error = pick(x.value, other.value), _plus(x.error, other.error)
    if not _is_zero(error):
        apart = ~(np.abs(x.value - other.value) <= error)
        error = np.where(
            apart, np.where(value == x.value, x.error, other.error), np.maximum(x.error, other.error)
        )
    return Real(value, error, x.doubt, other.doubt)


def rising(function: Callable[[Array], Array], x: Real, ulp: float, exact_at: float) -> Real:
    """A library function that never falls. Near the end of its domain, x may give a number or none."""
    value, edge = function(x.value), None
    carried: Bound = 0.0
    if not _is_zero(x.error):
        low, high = function(x.value - x.error), function(x.value + x.error)
        carried = np.fmax(high - value, value - low)
        edge = doubtful(np.isfinite(low) != np.isfinite(high))
        # Where float64 lost the difference, an inexact argument must not pass for an exact one.
        carried = carried + TINY * (x.error > 0)
    return rounded(value, carried, x.doubt, edge, ulp=ulp, exact=np.asarray(x.value == exact_at))


def total(x: Real, axes: tuple[int, ...]) -> Real:
    """The sum along some axes, in any order, which it keeps with a size of 1."""
    count = math.prod(x.value.shape[axis] for axis in axes)
    value, magnitude = x.value.sum(axes, keepdims=True), np.abs(x.value).sum(axes, keepdims=True)
    if _is_zero(x.error):
        exact = count == 1 or is_whole(x.value, _last_digit(float(magnitude.max(initial=0.0))))
        bounded = Sum.of(value, magnitude, count).total(exact)
    else:
        carried = np.broadcast_to(x.error, x.value.shape).sum(axes, keepdims=True)
        bounded = Sum.of(value, magnitude, count, carried).total()
    error = (
        bounded.error
        if _is_zero(bounded.error)
        else np.where(magnitude + bounded.error > TINY * count, bounded.error, 0.0)
    )
    result = Real(value, error)
    result.term = bounded.term
    return result


def _last_digit(largest: float) -> float:
    """f32 holds every multiple of this, up to `largest`."""
    return 2.0 ** (math.ceil(math.log2(largest)) - 24) if 2.0**-100 < largest < math.inf else 1.0


def is_whole(values: Array, unit: float = 1.0) -> bool:
    """Whether all are multiples of the unit, which is a power of two."""
    counts = (part / unit for part in (values.flat[:_PEEK], values))
    return all((count == np.rint(count)).all() for count in counts)
