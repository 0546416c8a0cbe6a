"""Operations that rearrange elements."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from kernels.descriptors.movement import AxisMap
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Operator
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import DataType
from kernels.errors import Invalid
from suites.graph.tensors import BOOL, S32, Codec
from suites.graph.value import Value, concatenate
from suites.nnapi.lowering.call import Call, Lowering

# How an axis of an image splits into factors, the outermost first. y and x are a block's row and column.
_IN_SPACE, _IN_DEPTH, _IN_BATCH = {"h": "hy", "w": "wx"}, {"c": "yxc"}, {"n": "yxn"}


def _zero_of(x: Value) -> Value:
    return Value.of(x.backend, x.codec.zero, x.codec)


def _squeeze(call: Call) -> Value:
    x = call[0]
    unit_axes = {axis for axis, size in enumerate(x.shape) if size == 1}
    axes = set(map(x.axis, call.integers(1))) if call.optional(1) else unit_axes
    require(axes <= unit_axes, "only an axis of size 1 can be squeezed")
    return x.squeeze(*axes).at_least_1d().copy()


def _transpose(call: Call) -> Value:
    return call[0].transpose(*call.integers(1) if call.optional(1) else reversed(range(call[0].rank)))


def _per_axis(call: Call, index: int, each: int = 1) -> list[int]:
    numbers, rank = call.integers(index), call[0].rank
    if len(numbers) != each * rank:
        raise Invalid(f"input {index} has {len(numbers)} numbers, for a tensor of {rank} axes")
    return numbers


def _slice(call: Call) -> Value:
    x, begin, sizes = call[0], _per_axis(call, 1), _per_axis(call, 2)
    return x.slice(begin, (x.shape[n] - begin[n] if size == -1 else size for n, size in enumerate(sizes)))


def _strided_slice(call: Call) -> Value:
    x, masks = call[0], [call.integer(index) if index < len(call) else 0 for index in (4, 5, 6)]
    ranges = zip(*(_per_axis(call, index) for index in (1, 2, 3)), strict=True)
    maps, origin = [], []
    for axis, (begin, end, stride) in enumerate(ranges):
        require(stride, "a stride is 0")
        no_begin, no_end, shrinks = (mask >> axis & 1 for mask in masks)
        indices = slice(None if no_begin else begin, None if no_end or shrinks else end, stride)
        taken = range(x.shape[axis])[indices]
        require(taken or not shrinks, f"axis {axis} has no index {begin}")
        origin.append(taken.start)
        maps += [] if shrinks else [AxisMap(len(taken), axis, stride)]
    return x.move(maps or [AxisMap(1)], origin)


def _padded(x: Value, pads: Sequence[int], fill: Value) -> Value:
    """`pads` has two numbers for each axis: before it, and after it."""
    sizes = map(sum, zip(pads[::2], x.shape, pads[1::2], strict=True))
    return x.slice([-pad for pad in pads[::2]], sizes, fill)


def _pad(call: Call) -> Value:
    """PAD_V2's third input is the value; for a quantised tensor, the stored one."""
    x, pads = call[0], _per_axis(call, 1, each=2)
    require(min(pads, default=0) >= 0, "a padding is negative")
    return _padded(x, pads, call[2].convert(Codec(x.codec.dtype)) if len(call) > 2 else _zero_of(x))


def _tile(call: Call) -> Value:
    x, times = call[0], _per_axis(call, 1)
    maps = []
    for axis, size in enumerate(x.shape):
        maps += [AxisMap(times[axis], axis, step=0), AxisMap(size, axis)]
    return x.move(maps).reshape(*(size * count for size, count in zip(x.shape, times, strict=True)))


def _reverse(call: Call) -> Value:
    x = call[0]
    axes = set(map(x.axis, call.integers(1)))
    maps = (AxisMap(size, axis, -1 if axis in axes else 1) for axis, size in enumerate(x.shape))
    return x.move(maps, [size - 1 if axis in axes else 0 for axis, size in enumerate(x.shape)])


def _parts(call: Call, axis: int, sizes: list[int]) -> list[Value]:
    length, outputs = call[0].shape[axis], len(call.outputs)
    if sum(sizes) != length or min(sizes, default=-1) < 0:
        raise Invalid(f"the sizes {sizes} do not add up to the axis's {length}")
    require(len(sizes) == outputs, f"it makes {len(sizes)} parts, and has {outputs} outputs")
    return [call[0].narrow(axis, sum(sizes[:number]), size) for number, size in enumerate(sizes)]


def _split(call: Call) -> list[Value]:
    axis, count = call[0].axis(call.integer(1)), call.integer(2)
    require(count == len(call.outputs) > 0, f"it makes {count} parts, and has {len(call.outputs)} outputs")
    return _parts(call, axis, [call[0].shape[axis] // count] * count)


def _split_v(call: Call) -> list[Value]:
    axis, sizes = call[0].axis(call.integer(2)), call.integers(1)
    rest = call[0].shape[axis] - sum(sizes) - 1
    return _parts(call, axis, [rest if size == -1 else size for size in sizes])


def _unpack(call: Call) -> list[Value]:
    axis = call[0].axis(call.integer(2))
    return [part.squeeze(axis) for part in _parts(call, axis, [1] * call[0].shape[axis])]


def _concatenation(call: Call) -> Value:
    parts = [call[index].convert(call.out()) for index in range(len(call) - 1)]
    return concatenate(parts, call[0].axis(call.integer(len(call) - 1)))


def _pack(call: Call) -> Value:
    axis = call[0].axis(call.integer(len(call) - 1), extra=1)
    return concatenate([call[index].unsqueeze(axis) for index in range(len(call) - 2)], axis)


def _gather(call: Call, x: int, axis: int, indices: int) -> Value:
    length = call[x].shape[axis := call[x].axis(axis)]
    if not all(0 <= index < length for index in call.integers(indices)):
        raise Invalid(f"an index lies outside an axis of {length}")
    return call[x].gather(call[indices], axis)


def _hashtable_lookup(call: Call) -> list[Value]:
    """lookups, keys, values. A key that is not there gives zero bits."""
    lookups, keys, values = call[0], call[1], call[2]
    require(keys.shape == values.shape[:1], "each key needs a row of values")
    equal = lookups.reshape(-1, 1).map(Operator.EQ, keys, to=BOOL)
    hits = equal.reduce(Statistic.MAX, 1, to=Codec(DataType.U8)).reshape(-1)
    rows = hits.map(Operator.SELECT, equal.reduce(Statistic.ARGMAX, 1, to=S32).reshape(-1), -1, to=S32)
    return [values.gather(rows), hits.reinterpret(call.out(1))]


def _move_blocks(before: dict[str, str], after: dict[str, str], call: Call) -> Value:
    """x, the block's sizes, nchw."""
    x, layout, block = call[0], call.layout(2), call.integers(1)
    require(len(block) in (1, 2), "a block has a height and a width")
    sizes = {"y": block[0], "x": block[-1]}
    for letter, size in zip(layout, x.sizes(4, "the input"), strict=True):
        sizes[letter] = size
        for factor in before.get(letter, letter).replace(letter, ""):
            if sizes[factor] <= 0 or sizes[letter] % sizes[factor]:
                raise Invalid(f"a size of {size} does not divide into blocks of {sizes[factor]}")
            sizes[letter] //= sizes[factor]
    old, new = ("".join(side.get(letter, letter) for letter in layout) for side in (before, after))
    moved = x.reshape(*(sizes[factor] for factor in old)).transpose(*map(old.index, new))
    return moved.reshape(*(math.prod(sizes[factor] for factor in after.get(axis, axis)) for axis in layout))


def _space_to_batch(call: Call) -> Value:
    """x, the block's sizes, paddings, nchw."""
    x, is_nchw, pads = call[0], call.optional_flag(3), call.integers(2)
    require(len(pads) == 4 and min(pads) >= 0, "it needs two paddings each for the height and the width")
    x.sizes(4, "the input")
    padded = _padded(x, [0, 0, 0, 0, *pads] if is_nchw else [0, 0, *pads, 0, 0], _zero_of(x))
    return _move_blocks(_IN_SPACE, _IN_BATCH, replace(call, inputs=[padded, call[1], call.optional(3)]))


def _channel_shuffle(call: Call) -> Value:
    x, groups = call[0], call.integer(1)
    outer, length, inner = x.type.stored("src").tensor.around(x.axis(call.integer(2)))
    require(groups > 0 and length % groups == 0, f"{length} channels do not make {groups} groups")
    return x.reshape(outer, groups, length // groups, inner).transpose(0, 2, 1, 3).reshape(*x.shape)


LOWERINGS: dict[str, Lowering] = {
    "RESHAPE": lambda call: call[0].reshape(*call.integers(1)).copy(),
    "EXPAND_DIMS": lambda call: call[0].unsqueeze(call.integer(1)).copy(),
    "SQUEEZE": _squeeze,
    "TRANSPOSE": _transpose,
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    **dict.fromkeys(("PAD", "PAD_V2"), _pad),
    "TILE": _tile,
    "REVERSE_EX": _reverse,
    "BROADCAST_TO_EX": lambda call: call[0].broadcast(call.integers(1)),
    **dict.fromkeys(("FILL", "FILL_EX"), lambda call: call[1].reshape().broadcast(call.integers(0))),
    "ZEROS_LIKE_EX": lambda call: _zero_of(call[0]).broadcast(call[0].shape),
    "SHAPE_EX": lambda call: call.constant(call[0].shape, S32).copy(),
    "RANK": lambda call: call.constant(call[0].rank, S32).copy(),
    "SPLIT": _split,
    "SPLIT_V_EX": _split_v,
    "UNPACK_EX": _unpack,
    "CONCATENATION": _concatenation,
    "PACK_EX": _pack,
    "GATHER": lambda call: _gather(call, 0, call.integer(1), 2),
    "EMBEDDING_LOOKUP": lambda call: _gather(call, 1, 0, 0),
    "HASHTABLE_LOOKUP": _hashtable_lookup,
    "DEPTH_TO_SPACE": partial(_move_blocks, _IN_DEPTH, _IN_SPACE),
    "SPACE_TO_DEPTH": partial(_move_blocks, _IN_SPACE, _IN_DEPTH),
    "BATCH_TO_SPACE_ND": partial(_move_blocks, _IN_BATCH, _IN_SPACE),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "CHANNEL_SHUFFLE": _channel_shuffle,
}
