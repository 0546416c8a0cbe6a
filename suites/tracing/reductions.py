"""Sums, products and extremes along axes, and products of tensors, in the arithmetic of bounds."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import DTypeLike, NDArray

from kernels.descriptors.tensor import DataType
from suites.checking.accuracy import in_precision, required
from suites.checking.approx import Approx, Array, Bound, derived, if_any, is_zero, rounded
from suites.checking.sums import Sum, are_multiples, roundings
from suites.model.data_sets import HardSet
from suites.tracing.assumptions import HALF_TINY, UNITS, assumed
from suites.tracing.elementwise import applied
from suites.tracing.numbers import (
    Untraceable,
    converted,
    is_real,
    number,
    overflowing,
    promoted,
    real,
    truth,
    unsure,
    whole,
)

_HIGHEST = DataType.F32.limits[1]

Axes = int | tuple[int, ...] | None
# Linear in each of its arrays, and with no coefficient but 1: a sum along axes, or a matrix product.
Multilinear = Callable[..., Any]


def summed(function: Multilinear, *operands: Any, terms: int | None = None) -> Approx:
    """`terms` is the length of the longest sum. It is counted if it is not given."""
    xs = list(map(number, operands))
    if not any(map(is_real, xs)):
        value = np.asarray(function(*(promoted(x.value) for x in xs)))
        result = Approx(value, _carried(function, xs), _doubt(function, xs))
        if required().hard_set:
            sizes = function(*(np.abs(x.value.astype(np.float64)) for x in xs))
            result = derived(value, result.error, result, doubt=overflowing(sizes, np.int32))
        return result
    xs = list(map(real, xs))
    value, magnitude = (np.asarray(function(*(part(x.value) for x in xs))) for part in (np.asarray, np.abs))
    if terms is None:
        terms = int(np.max(function(*(np.ones(x.value.shape, np.float32) for x in xs)), initial=0))
    carried, unit = _carried(function, xs), UNITS[assumed().sums]
    # Strict numbers are those of a data set that is meant to leave no sum inexact.
    are_whole = is_zero(carried) and all(x.is_strict and are_multiples(x.value) for x in xs)
    carried = carried + 2 * required().unit * (len(xs) - 1) * magnitude
    if assumed().sums == "f16":
        spread = np.sqrt(function(*(x.value**2 for x in xs)))
        is_exact = are_whole and (np.abs(value) + 6 * spread).max(initial=0.0) <= 1 / unit
        error: Bound = carried + _half_rounding(value, magnitude, spread, terms)
    else:
        is_exact = are_whole and magnitude.max(initial=0.0) <= 1 / unit
        with in_precision(unit):
            error = Sum(value, magnitude, terms, carried).total().error
    if is_exact or (terms == len(xs) == 1 and is_zero(xs[0].error)):
        error = 0.0
    elif not np.isfinite(value).all():
        error = np.where(np.isfinite(value), error, 0.0)
    result = Approx(value, error, _doubt(function, xs), is_exact)
    if required().hard_set not in (None, HardSet.NAN):  # A method may skip a term of zero times infinity.
        result = derived(value, error, result, doubt=if_any(~(magnitude < _HIGHEST)))
    result.term, result.terms = magnitude / max(1, terms), terms
    return result


def _half_rounding(value: Array, magnitude: Array, spread: Array, terms: int) -> Array:
    """Of a sum in f16. `spread` is the root of the sum of the terms' squares.

    Allowing for the worst order would hide everything beyond some dozens of terms. But a kernel's order does
    not depend on the signs of random data, so its partial sums stray from a straight line by about `spread`.
    """
    partial_sum = np.minimum((magnitude + np.abs(value)) / 2, 0.6 * np.abs(value) + spread)
    of_terms = np.minimum(3 * magnitude, 5 * spread)  # Two operands and their product are rounded too.
    # Terms that are small beside the spacing of the sum are rounded the same way each time, or are lost.
    is_biased = magnitude < 4 * UNITS["f16"] * partial_sum * terms
    count = np.where(is_biased, terms - 1, roundings(terms))
    return np.asarray(UNITS["f16"] * (count * partial_sum + of_terms) + terms * HALF_TINY)


def _carried(function: Multilinear, xs: list[Approx]) -> Bound:
    """What the errors of the operands can add up to."""
    carried: Bound = 0.0
    for index, x in enumerate(xs):
        if not is_zero(x.error):
            before = (np.abs(other.value.astype(np.float64)) for other in xs[:index])
            after = (np.abs(other.value.astype(np.float64)) + other.error for other in xs[index + 1 :])
            carried = carried + np.asarray(function(*before, _whole_shape(x.error, x), *after))
    return carried


def _doubt(function: Multilinear, xs: list[Approx]) -> NDArray[np.bool_] | None:
    if all(x.doubt is None for x in xs):
        return None
    certain = (_whole_shape(1.0 if x.doubt is None else 1.0 * ~x.doubt, x) for x in xs)
    return if_any(np.asarray(function(*certain) != function(*(np.ones(x.value.shape) for x in xs))))


def _whole_shape(array: Any, x: Approx) -> NDArray[Any]:
    return np.broadcast_to(array, x.value.shape)


def _count(x: Approx, axis: Axes) -> int:
    axes = range(x.value.ndim) if axis is None else normalize_axis_tuple(axis, x.value.ndim)
    return math.prod(x.value.shape[each] for each in axes)


def _in_type(x: Any, dtype: DTypeLike | None) -> Approx:
    """A float type asks for no rounding, since `sums` declares the accumulator."""
    if dtype is None:
        return number(x)
    return real(x) if np.dtype(dtype).kind == "f" else converted(number(x), dtype)


def total(a: Any, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Approx:
    x = _in_type(a, dtype)
    return summed(partial(np.sum, axis=axis, keepdims=keepdims), x, terms=_count(x, axis))


def running_total(a: Any, axis: int | None = None, dtype: DTypeLike | None = None) -> Approx:
    x = _in_type(a, dtype)
    return summed(partial(np.cumsum, axis=axis), x, terms=_count(x, axis))


def scattered(shape: tuple[int, ...], index: Any, terms: Any) -> Approx:
    """What `np.add.at` adds to an array of that shape."""
    parts = [number(part) for part in index] if isinstance(index, tuple) else [number(index)]
    if any(unsure(part) is not None for part in parts):
        raise Untraceable("at an index that may go either way")

    def add_up(values: NDArray[Any]) -> NDArray[Any]:
        places: Any = tuple(part.value for part in parts)
        np.add.at(sums := np.zeros(shape, values.dtype), places, values)
        return sums

    return summed(add_up, terms)


def counted(x: Any, weights: Any = None, minlength: int = 0) -> Approx:
    """As `np.bincount`."""
    length = max(minlength, int(number(x).value.max(initial=-1)) + 1)
    return scattered((length,), x, np.ones(number(x).value.shape, np.int64) if weights is None else weights)


def mean(a: Any, axis: Axes = None, dtype: DTypeLike | None = None, *, keepdims: bool = False) -> Approx:
    return applied("divide", total(a, axis, dtype, keepdims=keepdims), _count(number(a), axis))


def variance(a: Any, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Approx:
    squares = applied("square", applied("subtract", a, mean(a, axis, keepdims=True)))
    return applied("divide", total(squares, axis, keepdims=keepdims), _count(squares, axis) - ddof)


def deviation(a: Any, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> Approx:
    return applied("sqrt", variance(a, axis, ddof=ddof, keepdims=keepdims))


def norm(x: Any, ord: Any = None, axis: Axes = None, keepdims: bool = False) -> Approx:
    """Of vectors, and with no `ord` also the Frobenius norm."""
    is_of_matrices = (number(x).value.ndim if axis is None else np.size(axis)) > 1
    if ord == 0 or ord == -math.inf or (is_of_matrices and ord not in (None, "fro")):
        raise Untraceable(f"with ord={ord!r}{' of a matrix' if is_of_matrices else ''}")
    if ord in (None, 2, "fro"):
        return applied("sqrt", total(applied("square", real(x)), axis, keepdims=keepdims))
    if ord == math.inf:
        return extreme(np.max, applied("absolute", x), axis, keepdims=keepdims)
    powers = applied("power", applied("absolute", real(x)), ord)
    return applied("power", total(powers, axis, keepdims=keepdims), 1 / ord)


def product(function: Callable[..., Any], a: Any, axis: Axes = None, **keepdims: bool) -> Approx:
    """`function` is np.prod or np.cumprod."""
    x, along = number(a), partial(function, axis=axis, **keepdims)
    value, size = np.asarray(along(x.value)), np.abs(x.value.astype(np.float64))
    carried = 0.0 if is_zero(x.error) else along(size + x.error) - along(size)
    inherited = Approx(value, 0.0, None if x.doubt is None else along(~_whole_shape(x.doubt, x)) == 0)
    if not is_real(x):
        return derived(value, carried, inherited)
    return rounded(value, carried, inherited, ulp=max(1.0, roundings(_count(x, axis))))


def extreme(function: Callable[..., Any], a: Any, axis: Axes = None, **keepdims: bool) -> Approx:
    """`function` keeps the order of numbers: it is np.max, np.min, np.sort or a running maximum."""
    x, along = number(a), partial(function, axis=axis, **keepdims)
    value = np.asarray(along(x.value))
    error: Bound = 0.0
    if not is_zero(x.error):
        error = np.nan_to_num(np.fmax(along(x.value + x.error) - value, value - along(x.value - x.error)))
    if x.doubt is None:
        return Approx(value, error)
    lowest, highest = (along(np.where(x.doubt, end, x.value)) for end in (-np.inf, np.inf))
    return Approx(value, error, if_any(np.asarray(lowest != highest)))


def logical(function: Callable[..., Any], a: Any, axis: Axes = None, *, keepdims: bool = False) -> Approx:
    """`function` is np.max for `any`, and np.min for `all`."""
    holds = extreme(function, whole(truth(a), np.int8), axis, keepdims=keepdims)
    return derived(holds.value.astype(bool), np.minimum(holds.error, 1.0), holds)
