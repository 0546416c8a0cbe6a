"""Operators that give shapes, or that put elements in places which the shapes decide."""

import itertools
import math

import numpy as np

from kernels.descriptors.movement import AxisMap
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Operator
from suites.graph.lowering import broadcast_shape
from suites.graph.tensors import TensorType
from suites.graph.value import Value, concatenate
from suites.onnx.lowering.arithmetic import add, compare, multiply, where, widened
from suites.onnx.lowering.call import Call, Lowering, arange, constant, value_of


def _shape(call: Call) -> Value:
    return constant(call[0].shape[call.integer("start", 0) : call.integer("end", call[0].rank)])


def _reshape(call: Call) -> Value:
    x, sizes = call[0], call.integers("shape", 1)
    if not call.integer("allowzero", 0):
        require(all(sizes[x.rank :]), "a size of 0 stands for one that the input lacks")
        sizes = [size or x.shape[axis] for axis, size in enumerate(sizes)]
    return x.reshape(*sizes)


def _flatten(call: Call) -> Value:
    x, axis = call[0], call.integer("axis", 1)
    require(-x.rank <= axis <= x.rank, f"a tensor of {x.rank} axes has no axis {axis}")
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


def _squeeze(call: Call) -> Value:
    x = call[0]
    axes = call.integers("axes", 1, (axis for axis, size in enumerate(x.shape) if size == 1))
    return x.squeeze(*map(x.axis, axes))


def _unsqueeze(call: Call) -> Value:
    x, axes = call[0], call.integers("axes", 1)
    for axis in sorted(x.axis(axis, len(axes)) for axis in axes):
        x = x.unsqueeze(axis)
    return x


def _transpose(call: Call) -> Value:
    x = call[0]
    return x.transpose(*call.integers("perm", default=reversed(range(x.rank)))) if x.rank else x


def _expand(call: Call) -> Value:
    x = call[0]
    shape = broadcast_shape([x.type, TensorType(x.codec, tuple(call.integers("shape", 1)))])
    return x.reshape(*shape) if math.prod(shape) == x.data.size else x.broadcast(shape)


def _tile(call: Call) -> Value:
    x, repeats = call[0], call.integers("repeats", 1)
    require(len(repeats) == x.rank, "it needs a count for each axis")
    pairs = [(AxisMap(count, axis, 0), AxisMap(x.shape[axis], axis)) for axis, count in enumerate(repeats)]
    tiled = x.move(itertools.chain.from_iterable(pairs)) if x.rank else x
    return tiled.reshape(*(count * size for count, size in zip(repeats, x.shape, strict=True)))


def _slice(call: Call) -> Value:
    x, starts, ends = call[0], call.integers("starts", 1), call.integers("ends", 2)
    axes, steps = call.integers("axes", 3, range(len(starts))), call.integers("steps", 4, [1] * len(starts))
    require(len(starts) == len(ends) == len(axes) == len(steps), "its lists must have one length")
    require(all(steps), "a step cannot be 0")
    spans = list(map(range, x.shape))
    for axis, start, end, step in zip(map(x.axis, axes), starts, ends, steps, strict=True):
        spans[axis] = spans[axis][max(start, -x.shape[axis]) : end : step]
    maps = (AxisMap(len(span), axis, span.step if span[1:] else 1) for axis, span in enumerate(spans))
    return x.move(maps, [span.start for span in spans]) if x.rank else x


def _split(call: Call) -> list[Value]:
    x, count = call[0], call.integer("num_outputs", len(call.node.outputs))
    length = x.shape[axis := x.axis(call.integer("axis", 0))]
    each = -(-length // max(count, 1))
    sizes = call.integers("split", 1, (min(each, max(0, length - each * part)) for part in range(count)))
    require(sum(sizes) == length, f"the sizes {sizes} do not add up to the axis's {length}")
    starts = itertools.accumulate(sizes, initial=0)
    return [x.narrow(axis, start, size) for start, size in zip(starts, sizes, strict=False)]


def _concat(call: Call) -> Value:
    return concatenate(call.all_inputs(), call[0].axis(call.integer("axis")))


def _pad(call: Call) -> Value:
    x, pads, mode = (
        call[0],
        call.integers("pads", 1),
        call.choice("mode", "constant", "edge", "reflect", "wrap"),
    )
    axes = list(map(x.axis, call.integers("axes", 3, range(x.rank))))
    require(len(pads) == 2 * len(axes), "it needs two pads for each axis")
    ends = {axis: (pads[number], pads[number + len(axes)]) for number, axis in enumerate(axes)}
    if mode == "constant":
        fill = call.optional(2) or constant(call.real("value", 0.0), x.codec)
        before, after = ([ends.get(axis, (0, 0))[side] for axis in range(x.rank)] for side in (0, 1))
        return x.slice([-pad for pad in before], map(sum, zip(before, x.shape, after, strict=True)), fill)
    for axis, (first, last) in ends.items():
        kept = np.arange(max(0, -first), x.shape[axis] - max(0, -last))
        require(kept.size, f"along axis {axis} there is nothing to pad with")
        places = np.pad(kept, (max(0, first), max(0, last)), mode)  # type: ignore[call-overload]
        x = x.gather(constant(places), axis) if first or last else x
    return x


def _constant_of_shape(call: Call) -> Value:
    backend, shape, array = call[0].backend, call.integers("shape", 0), call.node.arrays.get("value")
    element = (value_of(backend, array) if array else Value.of(backend, 0.0)).reshape()
    return element.broadcast(shape) if shape else element


def _range(call: Call) -> Value:
    start, limit, step = map(call.number, range(3))
    require(step and math.isfinite(length := (limit - start) / step), "it would not end")
    first = widened(call[0])
    counts = arange(max(0, math.ceil(length)), first.backend).convert(first.codec)
    return add(multiply(counts, widened(call[2])), first).convert(call[0].codec)


def _diagonals(x: Value) -> Value:
    """For each place of its matrices: the column less the row."""
    require(x.rank >= 2, "a matrix has two axes")
    rows, columns = (arange(size, x.backend) for size in x.shape[-2:])
    return columns - rows.unsqueeze(1)


def _trilu(call: Call) -> Value:
    operator = Operator.GE if call.integer("upper", 1) else Operator.LE
    return where(compare(operator, _diagonals(call[0]), call.optional(1) or 0), call[0], 0)


def _eye_like(call: Call) -> Value:
    ones = compare(Operator.EQ, _diagonals(call[0]), call.integer("k", 0))
    return ones.convert(call.codec("dtype", call[0].codec))


LOWERINGS: dict[str, Lowering] = {
    "Concat": _concat,
    "ConstantOfShape": _constant_of_shape,
    "Expand": _expand,
    "EyeLike": _eye_like,
    "Flatten": _flatten,
    "Identity": lambda call: call[0],
    "Pad": _pad,
    "Range": _range,
    "Reshape": _reshape,
    "Shape": _shape,
    "Size": lambda call: constant(call[0].data.size),
    "Slice": _slice,
    "Split": _split,
    "Squeeze": _squeeze,
    "Tile": _tile,
    "Transpose": _transpose,
    "Trilu": _trilu,
    "Unsqueeze": _unsqueeze,
}
