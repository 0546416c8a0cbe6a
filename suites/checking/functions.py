"""OpenCL C's library functions in the arithmetic of bounds, each with the accuracy that is required of it."""

import math
from collections.abc import Callable

import numpy as np

from suites.checking import approx
from suites.checking.accuracy import required
from suites.checking.approx import TINY, Approx, Array, Bound, derived, if_any, is_zero, near, rounded

_POW_ULP = _ERF_ULP = 16.0


def monotonic(function: Callable[[Array], Array], x: Approx, ulp: float, exact_at: float) -> Approx:
    """Near the end of the function's domain, x may give a number or none."""
    value, edge = function(x.value), None
    carried: Bound = 0.0
    if not is_zero(x.error):
        low, high = function(x.value - x.error), function(x.value + x.error)
        carried = np.fmax(np.abs(high - value), np.abs(value - low))
        edge = if_any(np.isfinite(low) != np.isfinite(high))
        # Where float64 lost the difference, an inexact argument must not pass for an exact one.
        carried = carried + TINY * (x.error > 0)
    return rounded(value, carried, x, ulp=ulp, exact=np.asarray(x.value == exact_at), doubt=edge)


def exp(x: Approx) -> Approx:
    return monotonic(np.exp, x, required().exp, exact_at=0)


def expm1(x: Approx) -> Approx:
    return monotonic(np.expm1, x, required().exp, exact_at=0)


def log(x: Approx) -> Approx:
    return monotonic(np.log, x, required().log, exact_at=1)


def log1p(x: Approx) -> Approx:
    return monotonic(np.log1p, x, required().log1p, exact_at=0)


def sqrt(x: Approx) -> Approx:
    return monotonic(np.sqrt, x, required().sqrt, exact_at=0)


def rsqrt(x: Approx) -> Approx:
    return monotonic(lambda value: 1 / np.sqrt(value), x, required().rsqrt, exact_at=0)


def tanh(x: Approx) -> Approx:
    return monotonic(np.tanh, x, ulp=5, exact_at=0)


def sin(x: Approx) -> Approx:
    return rounded(np.sin(x.value), x.error, x, ulp=4, exact=x.value == 0)


def cos(x: Approx) -> Approx:
    return rounded(np.cos(x.value), x.error, x, ulp=4, exact=x.value == 0)


def erf(x: Approx) -> Approx:
    value = np.fromiter(map(math.erf, x.value.ravel().tolist()), np.float64).reshape(x.value.shape)
    least = np.maximum(np.abs(x.value) - x.error, 0.0)
    carried = x.error * (2 / math.sqrt(math.pi)) * np.exp(-np.minimum(least * least, 100.0))
    return rounded(value, carried, x, ulp=_ERF_ULP, exact=x.value == 0)


def power(x: Approx, exponent: Approx | float) -> Approx:
    """Constant exponents of 1, 2 and -1 are taken as the simple formulas that they stand for."""
    if not isinstance(exponent, Approx):
        if exponent == 0:
            return derived(np.ones_like(x.value), 0.0, x)
        if exponent in (1, 2, -1):
            return x if exponent == 1 else x * x if exponent == 2 else 1.0 / x
        exponent = Approx(np.asarray(exponent))
    value = x.value**exponent.value
    carried = np.fmax(*(np.abs((x.value + sign * x.error) ** exponent.value - value) for sign in (-1, 1)))
    if not is_zero(exponent.error):
        carried = carried + np.nan_to_num(np.abs(value * np.log(np.abs(x.value)))) * exponent.error
    is_polynomial = ((exponent.value > 0) & (exponent.value % 1 == 0)).all()
    edge, exact = None if is_polynomial else near(x, 0.0), (x.value == 0) & (x.error == 0)
    return rounded(value, carried, x, exponent, ulp=_POW_ULP, exact=exact, doubt=edge)


def logistic(x: Approx) -> Approx:
    """As 1 / (1 + exp(-x))."""
    value = 1 / (1 + np.exp(-x.value))
    # Within the error, the slope is at most exp(error) times as steep, and it is never above a quarter.
    carried: Bound = 0.0
    if not is_zero(x.error):
        carried = np.fmin(value * (1 - value) * np.expm1(x.error), x.error / 4) + TINY * (x.error > 0)
    ulp = required().exp * (1 - value) + 1 + required().divide
    result = rounded(value, carried, x, ulp=ulp, exact=x.value == 0)
    # Below -80 the divisor nears the end of f32's range, where a division may give 0.
    if (lost := if_any(x.value - x.error < -80)) is not None:
        result.error = result.error + lost * math.exp(-80)
    return result


def rectified(x: Approx, below: Approx) -> Approx:
    """x above 0, and else `below`.

    They meet there, so the larger bound covers a kernel that takes the other.
    """
    result = approx.where(x.value > 0, x, below)
    if (unsure := near(x, 0.0)) is not None:
        result.error = np.where(unsure, 2 * np.maximum(x.error, below.error), result.error)
    return result


def stepped(function: Callable[[Array], Array], x: Approx) -> Approx:
    """A function that rounds to integers. Within its bound of a jump, x may give either side."""
    value = function(x.value)
    jump = np.fmax(*(np.abs(function(x.value + sign * x.error) - value) for sign in (-1, 1)))
    return derived(value, np.nan_to_num(jump), x)


def compared(test: np.ufunc, first: Approx, second: Approx) -> Approx:
    """1 where the test holds, else 0. Numbers within their bounds of each other may give either."""
    holds, unsure = test(first.value, second.value), near(first, second)
    if unsure is None:
        return derived(1.0 * holds, 0.0, first, second)
    likely = test(first.value.astype(np.float32), second.value.astype(np.float32))
    return derived(1.0 * np.where(unsure, likely, holds), unsure.astype(float), first, second)
