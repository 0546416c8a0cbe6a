"""numpy's ufuncs in the arithmetic of bounds, by their names."""

import itertools
import math
import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from suites.checking import approx, functions
from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array, derived, extreme, is_zero, rounded
from suites.checking.sums import started_from
from suites.tracing.assumptions import HALF_TINY, UNITS, assumed
from suites.tracing.numbers import (
    holds,
    is_real,
    is_short,
    number,
    overflowing,
    promoted,
    real,
    truth,
    unsure,
    whole,
)

Function = Callable[..., Approx]

# OpenCL leaves the accuracy of `native_` functions to the device. This is what it requires of the `half_`
# ones, and near their zeros what it requires under -cl-fast-relaxed-math.
_NATIVE_RELATIVE, _NATIVE_ABSOLUTE = 2.0**-10, 2.0**-11
_NATIVE_WITH_ZEROS = "sin cos tan log log2 log10".split()

_erfc = np.vectorize(math.erfc, otypes=[np.float64])
# The accuracies that OpenCL C requires, in ulp, of the functions that no built-in reference needs.
_ULP = {
    np.exp2: 3,
    np.log2: 3,
    np.log10: 3,
    np.cbrt: 2,
    np.tan: 5,
    np.arcsin: 4,
    np.arccos: 4,
    np.arctan: 5,
    np.sinh: 4,
    np.cosh: 4,
    np.arcsinh: 4,
    np.arccosh: 4,
    np.arctanh: 5,
}


def _arithmetic(operation: Callable[[Any, Any], Any], a: Approx, b: Approx) -> Approx:
    """Short numbers land on ties often, so their sums and products must not pass for inexact."""
    result: Approx = operation(a, b)
    if is_zero(a.error) and is_zero(b.error) and is_short(a.value) and is_short(b.value):
        return derived(result.value, 0.0, a, b) if holds(result.value) else result
    if operation is operator.mul and (a.term is None) != (b.term is None):
        result.term = a.term * np.abs(b.value) if a.term is not None else np.abs(a.value) * b.term
    elif operation is not operator.mul:
        result.term = a.term if a.term is not None else b.term
    result.terms = max(a.terms, b.terms)
    if required().hard_set and result.terms and operation is not operator.mul:
        unit = UNITS[assumed().sums]
        return _widened(result, started_from(a.terms, b, unit) + started_from(b.terms, a, unit))
    return result


_add, _subtract, _multiply = (
    partial(_arithmetic, each) for each in (operator.add, operator.sub, operator.mul)
)


def _divide(a: Approx, b: Approx) -> Approx:
    if b.value.size == 1 and is_zero(b.error) and abs(np.frexp(b.value)[0]) == 0.5:  # A power of two.
        return _multiply(a, derived(1 / b.value, 0.0, b))
    result = a / b
    result.term = None if a.term is None else a.term / np.abs(b.value)
    return result


def _power(x: Approx, exponent: Approx) -> Approx:
    if exponent.value.ndim or not is_zero(exponent.error):
        return functions.power(x, exponent)
    return _multiply(x, x) if exponent.value == 2 else functions.power(x, float(exponent.value))


def _root(x: Approx) -> Approx:
    """A sum of squares that is 0 has a bound that reaches below 0, but no kernel makes it negative."""
    result = functions.sqrt(x)
    edge = None if result.doubt is None else approx.if_any(result.doubt & (x.value < 0))
    return derived(result.value, result.error, x, doubt=edge)


def _of_two(function: Callable[[Array, Array], Array], ulp: float, a: Approx, b: Approx) -> Approx:
    value, signs = function(a.value, b.value), itertools.product((-1, 1), repeat=2)
    corners = [function(a.value + s * a.error, b.value + t * b.error) for s, t in signs]
    return rounded(value, np.fmax.reduce(np.abs(np.array(corners) - value)), a, b, ulp=ulp)


def _quotient(rounding: np.ufunc, a: Approx, b: Approx) -> Approx:
    return functions.stepped(rounding, _divide(a, b))


def _remainder(function: np.ufunc, rounding: np.ufunc, a: Approx, b: Approx) -> Approx:
    if is_zero(a.error) and is_zero(b.error):
        return rounded(function(a.value, b.value), 0.0, a, b)
    return a - b * _quotient(rounding, a, b)


def _log_of_sum(a: Approx, b: Approx) -> Approx:
    larger = extreme(np.maximum, a, b)
    return larger + functions.log(functions.exp(a - larger) + functions.exp(b - larger))


def where(condition: Any, first: Any, second: Any) -> Approx:
    condition, first, second = truth(condition), number(first), number(second)
    if is_real(first) or is_real(second):
        first, second = real(first), real(second)
    dtype, holds_there = np.result_type(first.value, second.value), condition.value.astype(bool)
    a, b = (derived(side.value.astype(np.float64), side.error, side) for side in (first, second))
    error = approx.where(holds_there, a, b, unsure(condition)).error
    doubt = None
    if first.doubt is not None or second.doubt is not None:  # That of the other side does not count.
        doubts = (False if side.doubt is None else side.doubt for side in (first, second))
        doubt = np.where(holds_there, *doubts)
    return Approx(np.where(holds_there, first.value, second.value).astype(dtype), error, doubt)


def _copy_sign(size: Approx, sign: Approx) -> Approx:
    either = (np.abs(sign.value) < sign.error).astype(np.float64)
    return where(Approx(np.signbit(sign.value), either), -abs(size), abs(size))


def _test(function: np.ufunc, x: Approx) -> Approx:
    return derived(np.asarray(function(x.value)), 0.0, x)


def _comparison(test: np.ufunc, a: Approx, b: Approx) -> Approx:
    return whole(functions.compared(test, a, b), np.bool_)


_COMPARISONS = (np.less, np.less_equal, np.greater, np.greater_equal, np.equal, np.not_equal)
_EXTREMES = (np.maximum, np.minimum, np.fmax, np.fmin)
_ROUNDINGS = (np.floor, np.ceil, np.rint, np.trunc, np.sign)
_OF_REALS: dict[str, Function] = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "divide": _divide,
    "reciprocal": lambda x: 1.0 / x,
    "square": lambda x: _multiply(x, x),
    "sqrt": _root,
    "power": _power,
    "float_power": _power,
    "negative": operator.neg,
    "positive": lambda x: x,
    "absolute": abs,
    "fabs": abs,
    "copysign": _copy_sign,
    "floor_divide": partial(_quotient, np.floor),
    "remainder": partial(_remainder, np.remainder, np.floor),
    "fmod": partial(_remainder, np.fmod, np.trunc),
    "hypot": partial(_of_two, np.hypot, 4),
    "arctan2": partial(_of_two, np.arctan2, 6),
    "heaviside": lambda x, at_zero: where(applied("equal", x, 0), at_zero, real(applied("greater", x, 0))),
    "logaddexp": _log_of_sum,
    "expit": functions.logistic,
    "erfc": partial(functions.monotonic, _erfc, ulp=16, exact_at=0),
    **{name: getattr(functions, name) for name in "exp expm1 log log1p tanh sin cos erf".split()},
    **{f.__name__: partial(functions.monotonic, f, ulp=ulp, exact_at=math.nan) for f, ulp in _ULP.items()},
    **{f.__name__: partial(extreme, f) for f in _EXTREMES},
    **{f.__name__: partial(functions.stepped, f) for f in _ROUNDINGS},
    **{f.__name__: partial(_comparison, f) for f in _COMPARISONS},
    **{f.__name__: partial(_test, f) for f in (np.isnan, np.isinf, np.isfinite, np.signbit)},
}
_LOGICAL = "logical_and logical_or logical_xor logical_not".split()
_BITWISE = "bitwise_and bitwise_or bitwise_xor invert left_shift right_shift bitwise_count".split()
_GROWING = "add subtract multiply square power negative absolute floor_divide".split()
_OF_INTEGERS = {
    *"add subtract multiply square power negative positive absolute sign floor_divide remainder fmod".split(),
    *(function.__name__ for function in (*_EXTREMES, *_COMPARISONS)),
}
NAMES = frozenset({*_OF_REALS, *_LOGICAL, *_BITWISE})


def applied(name: str, *operands: Any) -> Approx:
    """The ufunc of that name."""
    if name in _LOGICAL:
        return _of_integers(getattr(np, name), *map(truth, operands))
    numbers = list(map(number, operands))
    if name in _BITWISE or (name in _OF_INTEGERS and not any(map(is_real, numbers))):
        # As in numpy, a Python integer takes the type of the other operand.
        kept = (given if isinstance(given, int) else x for given, x in zip(operands, numbers, strict=True))
        return _of_integers(getattr(np, name), *kept)
    result = _OF_REALS[name](*map(real, numbers))
    if assumed().math == "f16" and is_real(result) and not is_zero(result.error):
        return _widened(result, HALF_TINY)
    if assumed().is_native(name):
        absolute = _NATIVE_ABSOLUTE if name in _NATIVE_WITH_ZEROS else 0.0
        return _widened(result, _NATIVE_RELATIVE * np.abs(result.value) + absolute)
    return result


def _widened(x: Approx, more: Array | float) -> Approx:
    result = derived(x.value, np.where(np.isfinite(x.value), x.error + more, 0.0), x)
    result.term, result.terms = x.term, x.terms
    return result


def _of_integers(ufunc: np.ufunc, *operands: Approx | int) -> Approx:
    """Exact, unless an operand is not. One that may be off by 1 is tried either way."""
    traced = [x for x in operands if isinstance(x, Approx)]
    value = np.asarray(ufunc(*(promoted(x.value) if isinstance(x, Approx) else x for x in operands)))
    if required().hard_set and value.dtype.kind == "i" and ufunc.__name__ in _GROWING:
        exact = ufunc(*(x.value.astype(np.float64) if isinstance(x, Approx) else x for x in operands))
        traced.append(Approx(value, 0.0, overflowing(exact, value.dtype)))
    if all(is_zero(x.error) for x in traced):
        return derived(value, 0.0, *traced)
    error, doubt = np.zeros(value.shape), np.zeros(value.shape, bool)
    for others in itertools.product(*map(_possible_values, operands)):
        error = np.maximum(error, np.abs(np.asarray(ufunc(*others), np.float64) - value))
    for x in traced:
        doubt |= np.asarray(x.error) > 1
    return derived(value, error, *traced, doubt=approx.if_any(doubt))


def _possible_values(x: Approx | int) -> list[Any]:
    if not isinstance(x, Approx):
        return [x]
    value, step = promoted(x.value), np.asarray(x.error) > 0
    return [value, value ^ step] if value.dtype.kind == "b" else [value, value - step, value + step]
