"""Operators that look at whole axes."""

import math
from collections.abc import Callable, Sequence
from functools import partial

from kernels.descriptors.movement import AxisMap
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Function, Operator
from kernels.descriptors.reduction import Statistic
from suites.graph import lowering
from suites.graph.tensors import S32
from suites.graph.value import Value
from suites.onnx.lowering.arithmetic import add, apply, cast, compare, multiply, subtract, where, widened
from suites.onnx.lowering.call import Call, Lowering, arange, constant

_Reducer = Callable[[Value, Sequence[int]], Value]  # The reduced axes stay, with a size of 1.


def reduced(statistic: Statistic, x: Value, axes: Sequence[int]) -> Value:
    shape = [1 if axis in axes else size for axis, size in enumerate(x.shape)]
    if statistic in (Statistic.MAX, Statistic.MIN) and not math.prod(x.shape[axis] for axis in axes):
        ends = x.codec.dtype.limits if x.codec.dtype.is_integer else (-math.inf, math.inf)
        return Value.of(x.backend, ends[statistic is Statistic.MIN], x.codec).broadcast(shape)
    return x.reduce(statistic, *axes, to=x.codec).reshape(*shape)


_sum = partial(reduced, Statistic.SUM)


def _sum_of_squares(x: Value, axes: Sequence[int]) -> Value:
    return _sum(multiply(x := widened(x), x), axes)


def _log_sum_exp(x: Value, axes: Sequence[int]) -> Value:
    """Less the maximum, where that is finite, so that no power overflows."""
    top = reduced(Statistic.MAX, x := widened(x), axes)
    shift = where(compare(Operator.LT, apply(Function.ABS, top), math.inf), top, 0)
    return add(apply(Function.LOG, _sum(apply(Function.EXP, subtract(x, shift)), axes)), shift)


_REDUCERS: dict[str, _Reducer] = {
    "ReduceSum": _sum,
    "ReduceMax": partial(reduced, Statistic.MAX),
    "ReduceMin": partial(reduced, Statistic.MIN),
    "ReduceMean": partial(reduced, Statistic.MEAN),
    "ReduceProd": partial(reduced, Statistic.MUL),
    "ReduceSumSquare": _sum_of_squares,
    "ReduceL1": lambda x, axes: _sum(apply(Function.ABS, x), axes),
    "ReduceL2": lambda x, axes: apply(Function.SQRT, _sum_of_squares(x, axes)),
    "ReduceLogSum": lambda x, axes: apply(Function.LOG, _sum(widened(x), axes)),
    "ReduceLogSumExp": _log_sum_exp,
}


def _reduce(reducer: _Reducer, call: Call) -> Value:
    x = call[0]
    axes = list(map(x.axis, call.integers("axes", 1, ())))
    if not (axes or call.integer("noop_with_empty_axes", 0)):
        axes = list(range(x.rank))
    result = cast(reducer(x, axes), x.codec)
    return result if call.integer("keepdims", 1) else result.squeeze(*axes)


def _reversed(x: Value, axis: int) -> Value:
    maps = (AxisMap(size, other, -1 if other == axis else 1) for other, size in enumerate(x.shape))
    return x.move(maps, [0] * axis + [x.shape[axis] - 1])


def _position(statistic: Statistic, call: Call) -> Value:
    x = call[0]
    axis = x.axis(call.integer("axis", 0))
    if call.integer("select_last_index", 0):
        found = subtract(constant(x.shape[axis] - 1), _reversed(x, axis).reduce(statistic, axis, to=S32))
    else:
        found = x.reduce(statistic, axis, to=S32)
    return found if call.integer("keepdims", 1) else found.squeeze(axis)


def _rows(call: Call) -> tuple[Value, int]:
    """The input and its axis. Before opset 13, that axis and all behind it count as one."""
    x, is_old = call[0], call.node.version < 13
    axis = x.axis(call.integer("axis", 1 if is_old else -1))
    return (x.reshape(*x.shape[:axis], math.prod(x.shape[axis:])) if is_old else x), axis


def _softmax(call: Call, logarithm: bool) -> Value:
    x, axis = _rows(call)
    return x.run(lowering.softmax(x.type, axis, x.codec, logarithm=logarithm))[0].reshape(*call[0].shape)


def _hardmax(call: Call) -> Value:
    x, axis = _rows(call)
    places = arange(x.shape[axis]).reshape(x.shape[axis], *[1] * (x.rank - axis - 1))
    is_first = compare(Operator.EQ, x.reduce(Statistic.ARGMAX, axis, to=S32), places)
    return is_first.convert(x.codec).reshape(*call[0].shape)


def _last(x: Value, axis: int) -> Value:
    """With that axis and the last in each other's place."""
    order = list(range(x.rank))
    order[axis], order[-1] = order[-1], order[axis]
    return x if axis == x.rank - 1 else x.transpose(*order)


def _top_k(call: Call) -> list[Value]:
    x, k = call[0], call.integer("k", index=1)
    rows = _last(x, axis := x.axis(call.integer("axis", -1)))
    if call.integer("largest", 1):
        values, indices = rows.top_k(k)
    else:
        pivot = constant(
            -1 if x.codec.dtype.is_integer else -0.0, widened(rows).codec
        )  # No integer overflows.
        mirrored, indices = subtract(pivot, widened(rows)).top_k(k)
        values = subtract(pivot, mirrored).convert(x.codec)
    return [_last(values, axis), _last(indices, axis)]


def _cumulative(statistic: Statistic, call: Call) -> Value:
    """Each result is a reduction of its own, over the terms that count for it."""
    x = call[0]
    axis = x.axis(call.integer("axis", index=1))
    length, behind = x.shape[axis], [1] * (x.rank - axis - 1)
    require(length**2 < 2**31, f"an axis of {length} is too long")
    forward, backward = (
        (Operator.LT, Operator.GT) if call.integer("exclusive", 0) else (Operator.LE, Operator.GE)
    )
    places = arange(length, x.backend).reshape(length, *behind)
    counts = compare(backward if call.integer("reverse", 0) else forward, places, places.unsqueeze(1))
    terms = where(counts, widened(x).unsqueeze(axis), int(statistic is Statistic.MUL))
    return cast(reduced(statistic, terms, [axis + 1]).squeeze(axis + 1), x.codec)


LOWERINGS: dict[str, Lowering] = {
    **{name: partial(_reduce, reducer) for name, reducer in _REDUCERS.items()},
    "ArgMax": partial(_position, Statistic.ARGMAX),
    "ArgMin": partial(_position, Statistic.ARGMIN),
    "CumProd": partial(_cumulative, Statistic.MUL),
    "CumSum": partial(_cumulative, Statistic.SUM),
    "Hardmax": _hardmax,
    "LogSoftmax": partial(_softmax, logarithm=True),
    "Softmax": partial(_softmax, logarithm=False),
    "TopK": _top_k,
}
