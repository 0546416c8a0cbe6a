"""The functions and operators of post-ops, with their derivatives, in bounded arithmetic."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from kernels.descriptors.primitives.base import Apply, Function, Operator
from suites.checking.approx import Array
from suites.checking.exacting import Real, chosen, constant, extreme, near, real, rising, rounded

_ZERO, _ONE = real(0.0), real(1.0)
_ROOT_OF_HALF, _ROOT_OF_2_OVER_PI, _CUBIC = map(constant, (0.5**0.5, (2 / math.pi) ** 0.5, 0.044715))


def _erf(x: Array) -> Array:
    return np.fromiter(map(math.erf, x.ravel().tolist()), np.float64, x.size).reshape(x.shape)


# With the accuracy that OpenCL C asks of each, in ulp, and the argument at which it must be exact.
exp = partial(rising, np.exp, ulp=3, exact_at=0)
expm1 = partial(rising, np.expm1, ulp=3, exact_at=0)
log = partial(rising, np.log, ulp=3, exact_at=1)
log1p = partial(rising, np.log1p, ulp=2, exact_at=0)
sqrt = partial(rising, np.sqrt, ulp=3, exact_at=0)
tanh = partial(rising, np.tanh, ulp=5, exact_at=0)
_POW_ULP = _ERF_ULP = 16


def erf(x: Real) -> Real:
    least = np.maximum(np.abs(x.value) - x.error, 0.0)
    carried = x.error * (2 / math.sqrt(math.pi)) * np.exp(-np.minimum(least * least, 100.0))
    return rounded(_erf(x.value), carried, x.doubt, ulp=_ERF_ULP, exact=x.value == 0)


def power(x: Real, exponent: float) -> Real:
    if exponent in (0, 1, 2, -1):
        return (
            x
            if exponent == 1
            else x * x
            if exponent == 2
            else _ONE / x
            if exponent
            else Real(np.ones_like(x.value))
        )
    value, ends = x.value**exponent, [(x.value + sign * x.error) ** exponent for sign in (-1, 1)]
    carried = np.fmax(*(np.abs(end - value) for end in ends))
    edge = None if exponent > 0 and exponent % 1 == 0 else near(x, 0.0)
    return rounded(value, carried, x.doubt, edge, ulp=_POW_ULP, exact=(x.value == 0) & (x.error == 0))


def _logistic(x: Real) -> Real:
    # Below -80 the result is lost in the least bound, and the exponential would overflow.
    y = _ONE / (exp(-extreme(np.fmax, x, -80.0)) + 1.0)
    lost = x.value - x.error < -80
    value = np.where(np.isnan(x.value), np.nan, y.value)
    return Real(value, np.where(lost, y.error + math.exp(-80), y.error), x.doubt)


def _softplus(x: Real) -> Real:
    return extreme(np.fmax, x, 0.0) + log1p(exp(-abs(x)))


def _clipped(x: Real, low: float, high: float) -> Real:
    return extreme(np.fmin, extreme(np.fmax, x, low), high)


def _rectified(x: Real, below: Real) -> Real:
    """x above 0. Both sides meet there, so the larger bound covers a kernel that takes the other."""
    y = chosen(x.value > 0, x, below)
    if (unsure := near(x, 0.0)) is not None:
        y.error = np.where(unsure, 2 * np.maximum(x.error, below.error), y.error)
    return y


def _round(x: Real) -> Real:
    value = np.rint(x.value)
    jump = np.fmax(*(np.abs(np.rint(x.value + sign * x.error) - value) for sign in (-1, 1)))
    return Real(value, np.nan_to_num(jump), x.doubt)


def _gelu_tanh(x: Real) -> Real:
    return tanh(x * _ROOT_OF_2_OVER_PI * (x * _CUBIC * x + 1.0))


_Formula = Callable[[Real, float, float], Real]

_VALUES: dict[Function, _Formula] = {
    Function.RELU: lambda x, a, _: _rectified(x, x * a),
    Function.ABS: lambda x, *_: abs(x),
    Function.CLIP: _clipped,
    Function.CLIP_V2: _clipped,
    Function.ELU: lambda x, a, _: _rectified(x, expm1(extreme(np.minimum, x, 0.0)) * a),
    Function.EXP: lambda x, *_: exp(x),
    Function.GELU_ERF: lambda x, *_: x * 0.5 * (erf(x * _ROOT_OF_HALF) + 1.0),
    Function.GELU_TANH: lambda x, *_: x * 0.5 * (_gelu_tanh(x) + 1.0),
    Function.HARDSIGMOID: lambda x, a, b: _clipped(x * a + b, 0.0, 1.0),
    Function.HARDSWISH: lambda x, a, b: x * _clipped(x * a + b, 0.0, 1.0),
    Function.LINEAR: lambda x, a, b: x * a + b,
    Function.LOG: lambda x, *_: log(x),
    Function.LOGISTIC: lambda x, *_: _logistic(x),
    Function.MISH: lambda x, *_: x * tanh(_softplus(x)),
    Function.POW: lambda x, a, b: power(x, b) * a,
    Function.ROUND: lambda x, *_: _round(x),
    Function.SOFT_RELU: lambda x, a, _: _softplus(x * a) / a,
    Function.SQRT: lambda x, *_: sqrt(x),
    Function.SQUARE: lambda x, *_: x * x,
    Function.SWISH: lambda x, a, _: x * _logistic(x * a),
    Function.TANH: lambda x, *_: tanh(x),
}


def applied(step: Apply, x: Real) -> Real:
    return _VALUES[step.function](x, float(step.alpha), float(step.beta))


def _ramp_slope(ramp: Real, inside: Real, above: Real) -> Real:
    upper = chosen(ramp.value >= 1, above, inside, near(ramp, 1.0))
    return chosen(ramp.value <= 0, _ZERO, upper, near(ramp, 0.0))


def _gelu_erf_slope(x: Real, *_: float) -> Real:
    return (erf(x * _ROOT_OF_HALF) + 1.0 + x * _ROOT_OF_2_OVER_PI * exp(x * -0.5 * x)) * 0.5


def _gelu_tanh_slope(x: Real, *_: float) -> Real:
    y = _gelu_tanh(x)
    return (y + 1.0) * 0.5 * (x * _ROOT_OF_2_OVER_PI * (1.0 - y) * (_CUBIC * 3.0 * x * x + 1.0) + 1.0)


def _mish_slope(x: Real, *_: float) -> Real:
    y = tanh(_softplus(x))
    return y + x * _logistic(x) * (1.0 - y * y)


def _swish_slope(x: Real, alpha: float, _: float) -> Real:
    y = _logistic(x * alpha)
    return y + x * alpha * y * (1.0 - y)


def _pow_slope(x: Real, alpha: float, beta: float) -> Real:
    return real(alpha) * beta * power(x, beta - 1) if beta else _ZERO


# From the function's value y. The first two also hold for its argument.
_SLOPES_BY_VALUE: dict[Function, _Formula] = {
    Function.RELU: lambda y, a, _: chosen(y.value > 0, _ONE, real(a)),
    Function.CLIP_V2: lambda y, a, b: real(np.where((a < y.value) & (y.value < b), 1.0, 0.0)),
    Function.ELU: lambda y, a, _: chosen(y.value > 0, _ONE, y + a),
    Function.EXP: lambda y, *_: y,
    Function.LOGISTIC: lambda y, *_: y * (1.0 - y),
    Function.SQRT: lambda y, *_: real(0.5) / y,
    Function.TANH: lambda y, *_: 1.0 - y * y,
}
_SLOPES: dict[Function, _Formula] = {
    Function.RELU: _SLOPES_BY_VALUE[Function.RELU],
    Function.CLIP_V2: _SLOPES_BY_VALUE[Function.CLIP_V2],
    Function.ABS: lambda x, *_: real(np.sign(x.value)),
    Function.CLIP: lambda x, a, b: real(np.where((a < x.value) & (x.value <= b), 1.0, 0.0)),
    Function.ELU: lambda x, a, _: chosen(x.value > 0, _ONE, exp(x) * a),
    Function.GELU_ERF: _gelu_erf_slope,
    Function.GELU_TANH: _gelu_tanh_slope,
    Function.HARDSIGMOID: lambda x, a, b: _ramp_slope(x * a + b, real(a), _ZERO),
    Function.HARDSWISH: lambda x, a, b: _ramp_slope(x * a + b, x * a + b + x * a, _ONE),
    Function.LINEAR: lambda x, a, _: real(a),
    Function.LOG: lambda x, *_: _ONE / x,
    Function.MISH: _mish_slope,
    Function.POW: _pow_slope,
    Function.SOFT_RELU: lambda x, a, _: _logistic(x * a),
    Function.SQUARE: lambda x, *_: x * 2.0,
    Function.SWISH: _swish_slope,
}


def slope(step: Apply, x: Real, from_value: bool) -> Real:
    """At an exact x."""
    parameters = float(step.alpha), float(step.beta)
    if not from_value and step.function in _SLOPES:
        return _SLOPES[step.function](x, *parameters)
    return _SLOPES_BY_VALUE[step.function](x if from_value else applied(step, x), *parameters)


def _compared(test: Callable[[Array, Array], Array], a: Real, b: Real) -> Real:
    unsure = near(a, b)
    return Real(
        1.0 * test(a.value, b.value), 0.0 if unsure is None else unsure.astype(float), a.doubt, b.doubt
    )


OPERATORS: dict[Operator, Callable[[Real, Real], Real]] = {
    Operator.ADD: Real.__add__,
    Operator.SUB: Real.__sub__,
    Operator.MUL: Real.__mul__,
    Operator.DIV: Real.__truediv__,
    Operator.MIN: partial(extreme, np.fmin),
    Operator.MAX: partial(extreme, np.fmax),
    Operator.GE: partial(_compared, np.greater_equal),
    Operator.GT: partial(_compared, np.greater),
    Operator.LE: partial(_compared, np.less_equal),
    Operator.LT: partial(_compared, np.less),
    Operator.EQ: partial(_compared, np.equal),
    Operator.NE: partial(_compared, np.not_equal),
    Operator.PRELU: lambda x, slopes: _rectified(x, x * slopes),
}
