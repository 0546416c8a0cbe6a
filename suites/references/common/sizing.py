"""How large an operation's numbers should be, so that its result neither saturates nor vanishes."""

import math

from kernels.descriptors.fused import FusedOperation, Scaling
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import BinaryPostOp, Function, Operator, PostOp, SumPostOp, Unary
from kernels.descriptors.tensor import DataType

# A size is a root mean square. This is that of `RandomStream.reals`.
UNIT = 0.66
ROOMY = 1000.0  # A result that may be larger than this need not be made large.
_ANY = 2.0**21
# The largest size at which few elements saturate, and in an integer type few are near a tie.
_CEILINGS = {
    DataType.S8: 45.0,
    DataType.U8: 80.0,
    DataType.S16: 100.0,
    DataType.U16: 100.0,
    DataType.S32: 100.0,
    DataType.F16: 4000.0,
    DataType.F8_E5M2: 2000.0,
    DataType.F8_E4M3: 30.0,
    DataType.S4: 3.0,
    DataType.U4: 5.0,
    DataType.F4_E2M1: 2.5,
}
_F4_SIZE = 2.9
_COMPUTED_SCALE = 2.0  # In the middle of the range of any type of scale.
_BENDING = 1.5  # Where tanh and its like are neither straight nor flat.
_STRAIGHT = (Function.RELU, Function.ABS, Function.SQRT, Function.LOG)


def has_fixed_range(dtype: DataType) -> bool:
    """Whether smaller numbers have fewer of its bits."""
    return dtype.is_integer or dtype is DataType.F4_E2M1


def natural_size(operand: Operand) -> float:
    """Of data that uses all the bits of a type with a fixed range, up to the 24 of f32."""
    if operand.dtype is DataType.F4_E2M1:
        return _F4_SIZE
    low, high = operand.dtype.limits
    return min(high - low, 2.0**24) / math.sqrt(12 if low else 3) if operand.dtype.is_integer else UNIT


def known_size(side: Operand | None) -> float:
    return abs(side.value or 1.0) if side else 1.0


def _gain(step: BinaryPostOp) -> float:
    """The size of a factor or a divisor."""
    return 3.0 if step.operand.dtype.is_integer and step.operand.value is None else known_size(step.operand)


def _ahead_of(step: PostOp, size: float) -> float:
    """The largest useful size ahead of a step, given that behind it."""
    if isinstance(step, SumPostOp):
        return size
    if isinstance(step, BinaryPostOp):
        if step.operator in (Operator.MUL, Operator.DIV):
            return size / _gain(step) if step.operator is Operator.MUL else size * _gain(step)
        ceiling = _ANY if step.operand.dtype is DataType.S32 else _CEILINGS.get(step.operand.dtype, _ANY)
        return min(ceiling, 3.0 if step.operator.is_comparison else size)
    if step.function in _STRAIGHT:
        return size
    if step.function is Function.LINEAR:
        return size / (abs(step.alpha) or 1.0)
    if step.function in (Function.CLIP, Function.CLIP_V2):
        return min(size, max(abs(step.alpha), abs(step.beta), 1e-3))
    return min(size, 20.0 if step.function is Function.ROUND else _BENDING)


def size_behind(step: PostOp, size: float) -> float:
    if isinstance(step, BinaryPostOp):
        gains = {Operator.MUL: _gain(step), Operator.DIV: 1 / _gain(step)}
        return 1.0 if step.operator.is_comparison else size * gains.get(step.operator, 1.0)
    if isinstance(step, Unary) and step.function in (Function.LINEAR, Function.SQRT):
        return math.sqrt(size) if step.function is Function.SQRT else size * (abs(step.alpha) or 1.0)
    return size


def ceiling(op: FusedOperation, is_whole: bool = False) -> float:
    """The largest useful size of what the operation computes. `is_whole` says that it has no fraction."""
    result = op.result
    untouched = is_whole and result.dtype is DataType.S32 and not (op.post_ops or result.scale)
    size = (_ANY if untouched else _CEILINGS.get(result.dtype, _ANY)) * known_size(result.scale)
    if op.scaling:
        size *= _COMPUTED_SCALE if op.scaling is Scaling.DYNAMIC else _ANY
    for step in reversed(op.post_ops):
        size = _ahead_of(step, size)
    return size


def aim(op: FusedOperation, natural: float, is_whole: bool = False) -> float:
    """The size to give to what the operation computes, where data of any kind would give it `natural`."""
    most = ceiling(op, is_whole)
    return most if most < ROOMY or (op.result.dtype.is_integer and not is_whole) else min(most, natural)
