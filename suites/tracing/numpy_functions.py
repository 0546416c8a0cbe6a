"""The functions of numpy that can be traced, each with its counterpart in the arithmetic of bounds."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx
from suites.tracing import elementwise, movement, ordering, reductions
from suites.tracing.elementwise import applied
from suites.tracing.numbers import Untraceable, converted, number, truth

# It takes numpy's arguments, with an `Approx` for each traced one, and gives one or a list of them.
Counterpart = Callable[..., Any]

_HIGHEST = DataType.F32.limits[1]

# These only copy elements of their first argument.
REARRANGING: frozenset[Callable[..., Any]] = frozenset(
    getattr(np, name)
    for name in """reshape ravel transpose swapaxes moveaxis matrix_transpose squeeze expand_dims broadcast_to
    flip fliplr flipud roll rot90 repeat tile diagonal copy atleast_1d atleast_2d delete""".split()
)


def _with_first(move: Counterpart, function: Callable[..., Any], a: Any, *more: Any, **named: Any) -> Approx:
    if any(isinstance(other, Approx) for other in (*more, *named.values())):
        raise Untraceable("with a tensor for any argument but the first")
    return move(lambda array: function(array, *more, **named), a)  # type: ignore[no-any-return]


def _joined(function: Callable[..., Any], arrays: Any, *more: Any, **named: Any) -> Approx:
    parts = [arrays[index] for index in range(len(arrays.value))] if isinstance(arrays, Approx) else arrays
    return movement.moved(lambda *each: function(each, *more, **named), *parts)


def _split(function: Callable[..., Any], a: Approx, *more: Any, **named: Any) -> list[Approx]:
    def part(index: int, array: Any) -> Any:
        return function(array, *more, **named)[index]

    count = len(function(a.value, *more, **named))
    return [movement.rearranged(partial(part, index), a) for index in range(count)]


def _product_of_two(function: Callable[..., Any], a: Any, b: Any, *more: Any, **named: Any) -> Approx:
    return reductions.summed(lambda x, y: function(x, y, *more, **named), a, b)


def _einsum(subscripts: Any, *operands: Any, optimize: Any = True) -> Approx:
    if not isinstance(subscripts, str):
        raise Untraceable("with lists for subscripts")
    return reductions.summed(partial(np.einsum, subscripts, optimize=True), *operands)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Approx:
    for name, limit in (("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max)):
        a = a if limit is None else applied(name, a, limit)
    return number(a)


def _round(a: Any, decimals: int = 0) -> Approx:
    if decimals:
        raise Untraceable("to decimals")
    return applied("rint", a)


def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Approx:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = elementwise.where(condition, choice, default)
    return number(default)


def _without_nan(x: Any, *, nan: float = 0.0, posinf: float = _HIGHEST, neginf: float = -_HIGHEST) -> Approx:
    tests = applied("isnan", x), applied("equal", x, np.inf), applied("equal", x, -np.inf)
    return _select(tests, (nan, posinf, neginf), x)


def _polynomial(p: Any, x: Any) -> Approx:
    result = number(0)
    for index in range(len(number(p).value)):
        result = applied("add", applied("multiply", result, x), number(p)[index])
    return result


def _difference(a: Any, *, axis: int = -1) -> Approx:
    later, earlier = (movement.moved(partial(np.delete, obj=end, axis=axis), a) for end in (0, -1))
    return applied("subtract", later, earlier)


def _take(a: Any, indices: Any, axis: int | None = None) -> Approx:
    return movement.gathered(lambda array, at: np.take(array, at, axis), a, indices)


def _sort(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool = False) -> Approx:
    return reductions.extreme(np.sort, a, axis)


def _astype(x: Approx, dtype: DTypeLike, copy: bool = True) -> Approx:
    if isinstance(x, ordering.Ranked) and np.dtype(dtype).kind != "b":  # Any type holds an index.
        return x
    return converted(x, dtype)


def _count(a: Any, axis: reductions.Axes = None, *, keepdims: bool = False) -> Approx:
    return reductions.total(truth(a), axis, keepdims=keepdims)


FUNCTIONS: dict[Callable[..., Any], Counterpart] = {
    np.sum: reductions.total,
    np.cumsum: reductions.running_total,
    np.mean: reductions.mean,
    np.var: reductions.variance,
    np.std: reductions.deviation,
    np.linalg.norm: reductions.norm,
    np.any: partial(reductions.logical, np.max),
    np.all: partial(reductions.logical, np.min),
    np.count_nonzero: _count,
    np.bincount: reductions.counted,
    np.einsum: _einsum,
    np.where: elementwise.where,
    np.clip: _clip,
    np.round: _round,
    np.around: _round,
    np.diff: _difference,
    np.take: _take,
    np.take_along_axis: movement.taken_along,
    np.pad: movement.padded,
    np.sort: _sort,
    np.argsort: ordering.sorting_order,
    np.astype: _astype,
    np.select: _select,
    np.nan_to_num: _without_nan,
    np.polyval: _polynomial,
    **{f: partial(ordering.index_of, f) for f in (np.argmax, np.argmin)},
    **{f: partial(reductions.extreme, f) for f in (np.max, np.min, np.amax, np.amin)},
    **{f: partial(reductions.product, f) for f in (np.prod, np.cumprod)},
    np.trace: partial(_with_first, reductions.summed, np.trace),
    **{f: partial(_with_first, movement.moved, f) for f in (np.tril, np.triu, np.diag)},
    **{f: partial(_with_first, movement.rearranged, f) for f in REARRANGING},
    sliding_window_view: partial(_with_first, movement.rearranged, sliding_window_view),
    **{
        f: partial(_joined, f)
        for f in (np.concatenate, np.stack, np.hstack, np.vstack, np.dstack, np.column_stack)
    },
    **{f: partial(_split, f) for f in (np.split, np.array_split, np.hsplit, np.vsplit)},
    **{
        f: partial(_product_of_two, f)
        for f in (np.dot, np.vdot, np.inner, np.outer, np.tensordot, np.kron, np.convolve, np.correlate)
    },
}

_PRODUCT_UFUNCS = ("matmul", "vecdot", "matvec", "vecmat")
_UFUNC_METHODS: dict[tuple[str, str], Counterpart] = {
    ("add", "reduce"): reductions.total,
    ("add", "accumulate"): reductions.running_total,
    ("multiply", "reduce"): FUNCTIONS[np.prod],
    ("multiply", "accumulate"): FUNCTIONS[np.cumprod],
    ("maximum", "reduce"): FUNCTIONS[np.max],
    ("minimum", "reduce"): FUNCTIONS[np.min],
    ("maximum", "accumulate"): partial(reductions.extreme, np.maximum.accumulate),
    ("minimum", "accumulate"): partial(reductions.extreme, np.minimum.accumulate),
}


def _outer(name: str, a: Any, b: Any) -> Approx:
    return applied(name, movement.indexed(a, ..., *[None] * number(b).value.ndim), b)


def of_ufunc(ufunc: np.ufunc, method: str) -> Counterpart | None:
    """It goes by the name, so that SciPy's `erf`, `erfc` and `expit` are traced too."""
    if (name := ufunc.__name__) in _PRODUCT_UFUNCS and method == "__call__":
        return partial(_product_of_two, ufunc)
    if name in elementwise.NAMES and method in ("__call__", "outer"):
        return partial(applied if method == "__call__" else _outer, name)
    counterpart = _UFUNC_METHODS.get((name, method))
    return counterpart and partial(counterpart, axis=0)
