"""From the nodes that graphs are made of to operations. Nothing here loads numpy."""

import itertools
import math
from collections.abc import Collection, Sequence
from typing import Any

from kernels.descriptors.elementwise import Binary, Eltwise, Reorder
from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.movement import Concat
from kernels.descriptors.normalization import LocalResponse, Normalize
from kernels.descriptors.operation import require, require_axis
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.reduction import Reduction, Statistic
from kernels.descriptors.softmax import Softmax
from kernels.descriptors.tensor import Role, Rounding, nearest_f32
from kernels.errors import Invalid
from suites.graph.tensors import BOOL, S32, Codec, ImageType, TensorType

Limits = tuple[float, float]  # Of a real result.
UNLIMITED = (-math.inf, math.inf)
Step = Operator | Function | Unary | None  # What is done to each element. None only converts it.

_NEEDS_FLOATS = {Operator.PRELU, Operator.POWER}
_EXACT_ON_INTEGERS = {None, Function.NEGATE, Function.ABS, Function.NOT, *Operator} - _NEEDS_FLOATS

HARD_SWISH = Unary(Function.HARDSWISH, nearest_f32(1 / 6), 0.5)


def result_fields(
    dst: TensorType | ImageType, limits: Limits = UNLIMITED, int32: bool = False, name: str = "dst"
) -> dict[str, Any]:
    """The fields of a fused operation that say how its result is clipped, rounded and stored."""
    clips = () if limits == UNLIMITED else (Unary(Function.CLIP, *map(nearest_f32, limits)),)
    are_whole = all(math.isinf(limit) or limit % 1 == 0 for limit in limits)
    arithmetic = {"int32": True} if int32 and are_whole else {"rounding": Rounding.NEAREST_AWAY}
    return {"result": dst.operand(name, Role.OUTPUT), "post_ops": clips, **arithmetic}


def sources_of(step: Step) -> int:
    return 3 if step is Operator.SELECT else 2 if isinstance(step, Operator) else 1


def broadcast_shape(sources: Sequence[TensorType]) -> tuple[int, ...]:
    """As in numpy."""
    shape = []
    for sizes in itertools.zip_longest(*(reversed(source.shape) for source in sources), fillvalue=1):
        if len(larger := set(sizes) - {1}) > 1:
            shapes = " and ".join(str(list(source.shape)) for source in sources)
            raise Invalid(f"the shapes {shapes} do not broadcast")
        shape.append(max(larger, default=1))
    return tuple(reversed(shape))


def elementwise(
    step: Step, sources: Sequence[TensorType], to: Codec, limits: Limits = UNLIMITED
) -> FusedOperation:
    """A select takes its two choices first, and then its condition."""
    require(len(sources) == sources_of(step), f"it takes {sources_of(step)} operands")
    dst = TensorType(to, broadcast_shape(sources))
    names, rank = ("src", "src1", "src2"), max(1, len(dst.shape))
    first, *others = (source.operand(name, rank=rank) for name, source in zip(names, sources, strict=False))
    codecs = {to, *(source.codec for source in sources)}
    fields = result_fields(dst, limits, int32=step in _EXACT_ON_INTEGERS and codecs - {BOOL} == {S32})
    if isinstance(step, Operator):
        condition = others[1] if step is Operator.SELECT else None
        return Binary(operator=step, first=first, second=others[0], condition=condition, **fields)
    if step is None:
        return Reorder(src=first, **fields)
    return Eltwise(step=step if isinstance(step, Unary) else Unary(step), data=first, **fields)


def reduction(statistic: Statistic, src: TensorType, axes: Collection[int], to: Codec) -> Reduction:
    """The reduced axes stay, with a size of 1."""
    for axis in axes:
        require_axis(src.shape, axis)
    dst = TensorType(to, tuple(1 if axis in axes else size for axis, size in enumerate(src.shape)))
    fields = result_fields(dst, int32=src.codec == to == S32)
    return Reduction(statistic=statistic, src=src.operand("src"), **fields)


def softmax(src: TensorType, axis: int, to: Codec, beta: float = 1.0, logarithm: bool = False) -> Softmax:
    require(logarithm or beta > 0, "a softmax needs a beta above 0")
    fields = result_fields(TensorType(to, src.shape))
    return Softmax(data=src.operand("src"), axis=axis, logarithm=logarithm, beta=nearest_f32(beta), **fields)


def normalize(src: TensorType, axis: int, to: Codec, floor: float) -> Normalize:
    return Normalize(
        src=src.operand("src"), axis=axis, floor=floor, **result_fields(TensorType(to, src.shape))
    )


def local_response(src: TensorType, axis: int, to: Codec, radius: int, **formula: float) -> LocalResponse:
    fields = result_fields(TensorType(to, src.shape))
    fields |= formula
    return LocalResponse(src=src.operand("src"), axes=(axis,), radius=radius, **fields)


def concat(parts: Sequence[TensorType], axis: int) -> Concat:
    """Joins the elements as they are stored."""
    require(parts, "there is nothing to join")
    for part in parts:
        require_axis(part.shape, axis)
    require(len({part.codec for part in parts}) == 1, "the parts must have one type")
    codec, shape, length = parts[0].codec, parts[0].shape, sum(part.shape[axis] for part in parts)
    result = TensorType(codec, (*shape[:axis], length, *shape[axis + 1 :])).stored("dst", Role.OUTPUT)
    sources = tuple(part.stored(f"src{number}") for number, part in enumerate(parts))
    return Concat(sources=sources, axis=axis, int32=codec.dtype is S32.dtype, result=result)
