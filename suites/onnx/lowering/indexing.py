"""Operators that take elements from the places which another input names."""

import math

from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Operator
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import dense_strides
from suites.graph.tensors import S32
from suites.graph.value import Value
from suites.onnx.lowering.arithmetic import add, cast, compare, multiply, where
from suites.onnx.lowering.call import Call, Lowering, arange, constant


def _from_start(indices: Value, length: Value | int) -> Value:
    """A negative index counts from the end."""
    return where(compare(Operator.LT, indices, 0), add(indices, length), indices)


def _take(x: Value, indices: Value, axis: int = 0) -> Value:
    taken = x.gather(indices.reshape(indices.data.size), axis)
    return taken.reshape(*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :])


def _along(length: int, axis: int, like: Value) -> Value:
    """0, 1, 2 and so on, along one of that tensor's axes."""
    return arange(length).reshape(length, *[1] * (like.rank - axis - 1))


def _gather(call: Call) -> Value:
    x, indices = call[0], call[1]
    axis = x.axis(call.integer("axis", 0))
    if call.is_constant(1) and not indices.rank:
        index = int(call.number(1))
        require(-x.shape[axis] <= index < x.shape[axis], f"axis {axis} has no index {index}")
        return x.at(index % x.shape[axis], axis)
    return _take(x, _from_start(indices, x.shape[axis]), axis)


def _gather_elements(call: Call) -> Value:
    x, indices = call[0], call[1]
    require(x.rank == indices.rank, "the indices need the rank of the data")
    axis, strides, starts = x.axis(call.integer("axis", 0)), dense_strides(x.shape), constant(0)
    for other in set(range(x.rank)) - {axis}:
        starts = add(starts, multiply(_along(indices.shape[other], other, x), strides[other]))
    return _take(
        x.reshape(x.data.size), add(multiply(_from_start(indices, x.shape[axis]), strides[axis]), starts)
    )


def _gather_nd(call: Call) -> Value:
    x, indices, batch_axes = call[0], call[1], call.integer("batch_dims", 0)
    end = batch_axes + indices.shape[indices.axis(-1)]
    require(
        0 <= batch_axes < indices.rank and end <= x.rank, "an index has more numbers than the data has axes"
    )
    sizes, batch = x.shape[batch_axes:end], x.shape[:batch_axes]
    terms = multiply(_from_start(indices, constant(sizes)), constant(dense_strides(sizes)))
    starts = multiply(arange(math.prod(batch)), math.prod(sizes)).reshape(
        *batch, *[1] * (terms.rank - len(batch))
    )
    places = add(terms.reduce(Statistic.SUM, -1, to=S32), starts).squeeze(terms.rank - 1)
    return _take(x.reshape(math.prod(x.shape[:end]), *x.shape[end:]), places)


def _one_hot(call: Call) -> Value:
    depth, values = int(call.number(1)), call[2].reshape(2)
    axis = call[0].axis(call.integer("axis", -1), extra=1)
    indices = _from_start(cast(call[0], S32), depth).unsqueeze(axis)
    return where(compare(Operator.EQ, indices, _along(depth, axis, indices)), values.at(1), values.at(0))


LOWERINGS: dict[str, Lowering] = {
    "Gather": _gather,
    "GatherElements": _gather_elements,
    "GatherND": _gather_nd,
    "OneHot": _one_hot,
}
