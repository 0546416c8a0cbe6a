"""Operations that rearrange elements."""

import itertools
import math
from collections.abc import Sequence

from kernels.descriptors.movement import AxisMap
from kernels.descriptors.operation import require
from kernels.descriptors.post_ops import Operator
from kernels.descriptors.reduction import Statistic
from kernels.descriptors.tensor import DataType
from suites.graph.builder import Value
from suites.graph.tensors import BOOL, S32, Codec
from suites.nnapi.lowering.call import Call, Lowering


def _zero_of(x: Value) -> Value:
    return Value.of(x.codec.zero, x.codec)


def _squeeze(call: Call) -> Value:
    x = call[0]
    ones = {axis for axis, size in enumerate(x.shape) if size == 1}
    axes = set(map(x.axis, call.integers(1))) if call.optional(1) else ones
    require(axes <= ones, "only an axis of size 1 can be squeezed")
    return call.copy(x.viewed(*[size for axis, size in enumerate(x.shape) if axis not in axes] or [1]))


def _expanded(x: Value, axis: int) -> Value:
    axis = x.axis(axis, extra=1)
    return x.viewed(*x.shape[:axis], 1, *x.shape[axis:])


def _transpose(call: Call) -> Value:
    x = call[0]
    return call.transposed(x, call.integers(1) if call.optional(1) else range(len(x.shape))[::-1])


def _per_axis(call: Call, index: int, each: int = 1) -> list[int]:
    numbers, rank = call.integers(index), len(call[0].shape)
    require(
        len(numbers) == each * rank, f"input {index} has {len(numbers)} numbers, for a tensor of {rank} axes"
    )
    return numbers


def _slice(call: Call) -> Value:
    x, begin = call[0], _per_axis(call, 1)
    sizes = [
        full - first if size == -1 else size
        for full, first, size in zip(x.shape, begin, _per_axis(call, 2), strict=True)
    ]
    return call.move(x, (AxisMap(size, axis) for axis, size in enumerate(sizes)), begin)


def _strided_slice(call: Call) -> Value:
    x, masks = call[0], [call.integer(index, 0) for index in (4, 5, 6)]
    maps, origin = [], []
    for axis, (size, begin, end, stride) in enumerate(
        zip(x.shape, *(_per_axis(call, n) for n in (1, 2, 3)), strict=True)
    ):
        require(stride, "a stride is 0")
        any_begin, any_end, shrinks = (mask >> axis & 1 for mask in masks)
        taken = range(size)[None if any_begin else begin : None if any_end or shrinks else end : stride]
        require(taken or not shrinks, f"axis {axis} has no index {begin}")
        origin.append(taken.start)
        maps += [] if shrinks else [AxisMap(len(taken), axis, stride)]
    return call.move(x, maps or [AxisMap(1)], origin)


def _pad(call: Call) -> Value:
    """PAD_V2's third input is the value; for a quantised tensor, the stored one."""
    x, pads = call[0], _per_axis(call, 1, each=2)
    require(min(pads, default=0) >= 0, "a padding is negative")
    fill = Value(call.recoded(call[2], Codec(x.codec.dtype)).data, x.codec) if len(call) > 2 else _zero_of(x)
    maps = (AxisMap(size + sum(pads[2 * axis : 2 * axis + 2]), axis) for axis, size in enumerate(x.shape))
    return call.move(x, maps, [-pad for pad in pads[::2]], fill)


def _tile(call: Call) -> Value:
    x, times = call[0], _per_axis(call, 1)
    maps = (
        axis_map
        for axis, size in enumerate(x.shape)
        for axis_map in (AxisMap(times[axis], axis, 0), AxisMap(size, axis))
    )
    return call.move(x, maps).viewed(*(size * count for size, count in zip(x.shape, times, strict=True)))


def _reverse(call: Call) -> Value:
    x = call[0]
    axes = set(map(x.axis, call.integers(1)))
    maps = (AxisMap(size, axis, -1 if axis in axes else 1) for axis, size in enumerate(x.shape))
    return call.move(x, maps, [(size - 1) * (axis in axes) for axis, size in enumerate(x.shape)])


def _parts(call: Call, axis: int, sizes: Sequence[int]) -> list[Value]:
    length = call[0].shape[axis]
    require(
        sum(sizes) == length and min(sizes, default=-1) >= 0,
        f"the sizes {list(sizes)} do not add up to the axis's {length}",
    )
    require(
        len(sizes) == len(call.outputs), f"it makes {len(sizes)} parts, and has {len(call.outputs)} outputs"
    )
    return [
        call.part(call[0], axis, first, size)
        for first, size in zip(itertools.accumulate([0, *sizes]), sizes, strict=False)
    ]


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
    parts = _parts(call, axis, [1] * call[0].shape[axis])
    return [part.viewed(*part.shape[:axis], *part.shape[axis + 1 :]) for part in parts]


def _concatenation(call: Call) -> Value:
    parts = [call.recoded(call[index], call.out()) for index in range(len(call) - 1)]
    return call.join(parts, call[0].axis(call.integer(len(call) - 1)))


def _pack(call: Call) -> Value:
    axis = call[0].axis(call.integer(len(call) - 1), extra=1)
    return call.join([_expanded(call[index], axis) for index in range(len(call) - 2)], axis)


def _gather(call: Call, x: int, axis: int, indices: int) -> Value:
    length = call[x].shape[axis := call[x].axis(axis)]
    require(
        all(0 <= index < length for index in call.integers(indices)),
        f"an index lies outside an axis of {length}",
    )
    return call.gather(call[x], axis, call[indices])


def _hashtable_lookup(call: Call) -> list[Value]:
    """lookups, keys, values. A key that is not there gives zero bits."""
    lookups, keys, values = call[0], call[1], call[2]
    require(keys.shape == values.shape[:1], "each key needs a row of values")
    equal = call.map(Operator.EQ, lookups.viewed(-1, 1), keys, to=BOOL)
    hits = call.reduce(Statistic.MAX, equal, [1], Codec(DataType.U8)).viewed(-1)
    rows = call.map(
        Operator.SELECT, hits, call.reduce(Statistic.ARGMAX, equal, [1], S32).viewed(-1), -1, to=S32
    )
    return [call.gather(values, 0, rows), Value(hits.data, call.out(1))]


def _shuffled(
    call: Call, x: Value, layout: str, before: dict[str, str], after: dict[str, str], /, **sizes: int
) -> Value:
    """Each side spells every axis of the image as the parts that it is a product of, the outermost first."""
    for letter, size in zip(layout, x.sizes(4, "the input"), strict=True):
        rest, parts = size, before.get(letter, letter)
        for part in parts.replace(letter, ""):
            require(
                sizes[part] > 0 and rest % sizes[part] == 0,
                f"a size of {size} does not divide into blocks of {sizes[part]}",
            )
            rest //= sizes[part]
        sizes[letter] = rest
    old, new = ("".join(side.get(letter, letter) for letter in layout) for side in (before, after))
    moved = call.transposed(x.viewed(*(sizes[part] for part in old)), [old.index(part) for part in new])
    return moved.viewed(*(math.prod(sizes[part] for part in after.get(letter, letter)) for letter in layout))


# y and x are a block's row and column.
_IN_SPACE, _IN_DEPTH, _IN_BATCH = {"h": "hy", "w": "wx"}, {"c": "yxc"}, {"n": "yxn"}


def _blocks(call: Call) -> dict[str, int]:
    require(len(sizes := call.integers(1)) in (1, 2), "a block has a height and a width")
    return {"y": sizes[0], "x": sizes[-1]}


def _space_to_batch(call: Call) -> Value:
    x, layout, pads = call[0], call.layout(3), call.integers(2)
    require(len(pads) == 4 and min(pads) >= 0, "it needs two paddings each for the height and the width")
    x.sizes(4, "the input")
    around = [{"h": pads[:2], "w": pads[2:]}.get(letter, [0, 0]) for letter in layout]
    maps = (AxisMap(size + sum(around[axis]), axis) for axis, size in enumerate(x.shape))
    padded = call.move(x, maps, [-first for first, _ in around], _zero_of(x))
    return _shuffled(call, padded, layout, _IN_SPACE, _IN_BATCH, **_blocks(call))


def _channel_shuffle(call: Call) -> Value:
    x, groups = call[0], call.integer(1)
    outer, length, inner = x.type.stored("src").tensor.around(x.axis(call.integer(2)))
    require(groups > 0 and length % groups == 0, f"{length} channels do not make {groups} groups")
    return call.transposed(x.viewed(outer, groups, length // groups, inner), (0, 2, 1, 3)).viewed(*x.shape)


LOWERINGS: dict[str, Lowering] = {
    "RESHAPE": lambda call: call.copy(call[0].viewed(*call.integers(1))),
    "EXPAND_DIMS": lambda call: call.copy(_expanded(call[0], call.integer(1))),
    "SQUEEZE": _squeeze,
    "TRANSPOSE": _transpose,
    "SLICE": _slice,
    "STRIDED_SLICE": _strided_slice,
    **dict.fromkeys(("PAD", "PAD_V2"), _pad),
    "TILE": _tile,
    "REVERSE_EX": _reverse,
    "BROADCAST_TO_EX": lambda call: call.spread(call[0], call.integers(1)),
    **dict.fromkeys(("FILL", "FILL_EX"), lambda call: call.spread(call[1].viewed(), call.integers(0))),
    "ZEROS_LIKE_EX": lambda call: call.spread(_zero_of(call[0]), call[0].shape),
    "SHAPE_EX": lambda call: call.copy(Value.of(call[0].shape, S32)),
    "RANK": lambda call: call.copy(Value.of(len(call[0].shape), S32)),
    "SPLIT": _split,
    "SPLIT_V_EX": _split_v,
    "UNPACK_EX": _unpack,
    "CONCATENATION": _concatenation,
    "PACK_EX": _pack,
    "GATHER": lambda call: _gather(call, 0, call.integer(1), 2),
    "EMBEDDING_LOOKUP": lambda call: _gather(call, 1, 0, 0),
    "HASHTABLE_LOOKUP": _hashtable_lookup,
    "DEPTH_TO_SPACE": lambda call: _shuffled(
        call, call[0], call.layout(2), _IN_DEPTH, _IN_SPACE, **_blocks(call)
    ),
    "SPACE_TO_DEPTH": lambda call: _shuffled(
        call, call[0], call.layout(2), _IN_SPACE, _IN_DEPTH, **_blocks(call)
    ),
    "BATCH_TO_SPACE_ND": lambda call: _shuffled(
        call, call[0], call.layout(2), _IN_BATCH, _IN_SPACE, **_blocks(call)
    ),
    "SPACE_TO_BATCH_ND": _space_to_batch,
    "CHANNEL_SHUFFLE": _channel_shuffle,
}
