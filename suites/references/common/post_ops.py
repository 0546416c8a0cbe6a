"""The functions and operators of post-ops, with their derivatives, in bounded arithmetic."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.tensor import Rounding
from suites.checking import functions
from suites.checking.approx import Approx, constant, extreme, near, strict, where
from suites.checking.functions import compared, erf, exp, log, logistic, power, rectified, stepped, tanh
from suites.checking.quantized import to_integers

_ZERO, _ONE = strict(0.0), strict(1.0)
_ROOT_OF_HALF, _ROOT_OF_2_OVER_PI, _CUBIC = map(constant, (0.5**0.5, (2 / math.pi) ** 0.5, 0.044715))


def _softplus(x: Approx) -> Approx:
    return extreme(np.fmax, x, 0.0) + functions.log1p(exp(-abs(x)))


def _clipped(x: Approx, low: float, high: float) -> Approx:
    return extreme(np.fmin, extreme(np.fmax, x, low), high)


def _truth(x: Approx) -> Approx:
    return compared(np.not_equal, x, _ZERO)


def _gelu_tanh(x: Approx) -> Approx:
    return tanh(x * _ROOT_OF_2_OVER_PI * (x * _CUBIC * x + 1.0))


_Formula = Callable[[Approx, float, float], Approx]

_VALUES: dict[Function, _Formula] = {
    Function.RELU: lambda x, a, _: rectified(x, x * a),
    Function.ABS: lambda x, *_: abs(x),
    Function.CLIP: _clipped,
    Function.CLIP_V2: _clipped,
    Function.ELU: lambda x, a, _: rectified(x, functions.expm1(extreme(np.minimum, x, 0.0)) * a),
    Function.EXP: lambda x, *_: exp(x),
    Function.GELU_ERF: lambda x, *_: x * 0.5 * (erf(x * _ROOT_OF_HALF) + 1.0),
    Function.GELU_TANH: lambda x, *_: x * 0.5 * (_gelu_tanh(x) + 1.0),
    Function.HARDSIGMOID: lambda x, a, b: _clipped(x * a + b, 0.0, 1.0),
    Function.HARDSWISH: lambda x, a, b: x * _clipped(x * a + b, 0.0, 1.0),
    Function.LINEAR: lambda x, a, b: x * a + b,
    Function.LOG: lambda x, *_: log(x),
    Function.LOGISTIC: lambda x, *_: logistic(x),
    Function.MISH: lambda x, *_: x * tanh(_softplus(x)),
    Function.POW: lambda x, a, b: power(x, b) * a,
    Function.ROUND: lambda x, *_: stepped(np.rint, x),
    Function.SOFT_RELU: lambda x, a, _: _softplus(x * a) / a,
    Function.SQRT: lambda x, *_: functions.sqrt(x),
    Function.SQUARE: lambda x, *_: x * x,
    Function.SWISH: lambda x, a, _: x * logistic(x * a),
    Function.TANH: lambda x, *_: tanh(x),
    Function.NEGATE: lambda x, *_: -x,
    Function.NOT: lambda x, *_: compared(np.equal, x, _ZERO),
    Function.FLOOR: lambda x, *_: stepped(np.floor, x),
    Function.TRUNCATE: lambda x, *_: stepped(np.trunc, x),
    Function.ROUND_AWAY: lambda x, *_: stepped(partial(to_integers, rounding=Rounding.NEAREST_AWAY), x),
    Function.RSQRT: lambda x, *_: functions.rsqrt(x),
    Function.SIN: lambda x, *_: functions.sin(x),
    Function.COS: lambda x, *_: functions.cos(x),
    Function.ERF: lambda x, *_: erf(x),
    Function.EXPM1: lambda x, *_: functions.expm1(x),
    Function.LOG1P: lambda x, *_: functions.log1p(x),
}


def applied(step: Unary, x: Approx) -> Approx:
    return _VALUES[step.function](x, float(step.alpha), float(step.beta))


def _ramp_slope(ramp: Approx, inside: Approx, above: Approx) -> Approx:
    upper = where(ramp.value >= 1, above, inside, near(ramp, 1.0))
    return where(ramp.value <= 0, _ZERO, upper, near(ramp, 0.0))


def _gelu_erf_slope(x: Approx, *_: float) -> Approx:
    return (erf(x * _ROOT_OF_HALF) + 1.0 + x * _ROOT_OF_2_OVER_PI * exp(x * -0.5 * x)) * 0.5


def _gelu_tanh_slope(x: Approx, *_: float) -> Approx:
    y = _gelu_tanh(x)
    return (y + 1.0) * 0.5 * (x * _ROOT_OF_2_OVER_PI * (1.0 - y) * (_CUBIC * 3.0 * x * x + 1.0) + 1.0)


def _mish_slope(x: Approx, *_: float) -> Approx:
    y = tanh(_softplus(x))
    return y + x * logistic(x) * (1.0 - y * y)


def _swish_slope(x: Approx, alpha: float, _: float) -> Approx:
    y = logistic(x * alpha)
    return y + x * alpha * y * (1.0 - y)


def _pow_slope(x: Approx, alpha: float, beta: float) -> Approx:
    return strict(alpha) * beta * power(x, beta - 1) if beta else _ZERO


# From the function's value y. The first two also hold for its argument.
_SLOPES_BY_VALUE: dict[Function, _Formula] = {
    Function.RELU: lambda y, a, _: where(y.value > 0, _ONE, strict(a)),
    Function.CLIP_V2: lambda y, a, b: strict(np.where((a < y.value) & (y.value < b), 1.0, 0.0)),
    Function.ELU: lambda y, a, _: where(y.value > 0, _ONE, y + a),
    Function.EXP: lambda y, *_: y,
    Function.LOGISTIC: lambda y, *_: y * (1.0 - y),
    Function.SQRT: lambda y, *_: strict(0.5) / y,
    Function.TANH: lambda y, *_: 1.0 - y * y,
}
_SLOPES: dict[Function, _Formula] = {
    Function.RELU: _SLOPES_BY_VALUE[Function.RELU],
    Function.CLIP_V2: _SLOPES_BY_VALUE[Function.CLIP_V2],
    Function.ABS: lambda x, *_: strict(np.sign(x.value)),
    Function.CLIP: lambda x, a, b: strict(np.where((a < x.value) & (x.value <= b), 1.0, 0.0)),
    Function.ELU: lambda x, a, _: where(x.value > 0, _ONE, exp(x) * a),
    Function.GELU_ERF: _gelu_erf_slope,
    Function.GELU_TANH: _gelu_tanh_slope,
    Function.HARDSIGMOID: lambda x, a, b: _ramp_slope(x * a + b, strict(a), _ZERO),
    Function.HARDSWISH: lambda x, a, b: _ramp_slope(x * a + b, x * a + b + x * a, _ONE),
    Function.LINEAR: lambda x, a, _: strict(a),
    Function.LOG: lambda x, *_: _ONE / x,
    Function.MISH: _mish_slope,
    Function.POW: _pow_slope,
    Function.SOFT_RELU: lambda x, a, _: logistic(x * a),
    Function.SQUARE: lambda x, *_: x * 2.0,
    Function.SWISH: _swish_slope,
}


def slope(step: Unary, x: Approx, from_value: bool) -> Approx:
    """At an exact x."""
    parameters = float(step.alpha), float(step.beta)
    if not from_value and step.function in _SLOPES:
        return _SLOPES[step.function](x, *parameters)
    return _SLOPES_BY_VALUE[step.function](x if from_value else applied(step, x), *parameters)


OPERATORS: dict[Operator, Callable[[Approx, Approx], Approx]] = {
    Operator.ADD: Approx.__add__,
    Operator.SUB: Approx.__sub__,
    Operator.MUL: Approx.__mul__,
    Operator.DIV: Approx.__truediv__,
    Operator.MIN: partial(extreme, np.fmin),
    Operator.MAX: partial(extreme, np.fmax),
    Operator.GE: partial(compared, np.greater_equal),
    Operator.GT: partial(compared, np.greater),
    Operator.LE: partial(compared, np.less_equal),
    Operator.LT: partial(compared, np.less),
    Operator.EQ: partial(compared, np.equal),
    Operator.NE: partial(compared, np.not_equal),
    Operator.PRELU: lambda x, slopes: rectified(x, x * slopes),
    Operator.AND: lambda a, b: extreme(np.fmin, _truth(a), _truth(b)),
    Operator.OR: lambda a, b: extreme(np.fmax, _truth(a), _truth(b)),
    Operator.SQUARED_DIFFERENCE: lambda a, b: applied(Unary(Function.SQUARE), a - b),
    Operator.POWER: power,
}
