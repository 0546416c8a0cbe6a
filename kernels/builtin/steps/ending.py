"""The steps from what a fused operation computed to its stored result."""

import math
from collections.abc import Sequence

from kernels.builtin.steps.builder import PlanBuilder, linear
from kernels.descriptors.dropout import Dropout
from kernels.descriptors.fused import FusedOperation, Scaling
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import BinaryPostOp, Function, Operator, Unary
from kernels.descriptors.tensor import Rounding


def finish(builder: PlanBuilder, array: Operand, operation: FusedOperation) -> None:
    result = operation.result
    array = array.reshaped(*result.shape)
    if dropout := operation.dropout:
        array = dropped(builder, array, draw_kept(builder, dropout, result.shape), dropout)
    for step in operation.post_ops:
        if isinstance(step, Unary):
            array = builder.apply(array, step)
        elif isinstance(step, BinaryPostOp):
            array = builder.combine(array, step.operator, step.operand, condition=step.condition)
        else:
            before = Operand(result.name, result.tensor.of_type(step.dtype))
            array = builder.combine(array, Operator.ADD, before, scale=step.scale, zero=step.zero)
    if operation.scaling and result.scale:
        array = _over_computed_scales(builder, array, result.scale, operation)
        result = result.unscaled()
    write(builder, array, result, operation.rounding)


def write(builder: PlanBuilder, array: Operand, operand: Operand, rounding: Rounding) -> None:
    """Stores the numbers that the operand is to stand for: over its scale, and with its zero point."""
    array = array.reshaped(*operand.shape)
    if operand.scale:
        array = builder.combine(array, Operator.DIV, operand.scale)
    if rounding is Rounding.NEAREST_AWAY:
        if operand.dtype.is_rounded:
            array = builder.apply(array, Unary(Function.ROUND_AWAY))
        rounding = Rounding.NEAREST_EVEN
    if operand.zero:
        array = builder.combine(array, Operator.ADD, operand.zero)
    builder.store(array, operand, rounding)


def draw_kept(builder: PlanBuilder, dropout: Dropout, shape: Sequence[int]) -> Operand:
    """An array of 1 and 0, which is also stored as the mask."""
    words = (dropout.seed, dropout.seed >> 32, dropout.offset, dropout.offset >> 32, dropout.threshold)
    as_ints, kept = ((word + 2**31) % 2**32 - 2**31 for word in words), builder.new(shape)
    builder.launch("steps/dropout.cl", "draw_kept", kept.elements, *as_ints, kept.name)
    if dropout.mask:
        builder.store(kept, dropout.mask)
    return kept


def dropped(builder: PlanBuilder, array: Operand, kept: Operand, dropout: Dropout) -> Operand:
    """A new array. What is dropped becomes 0 even if it was no number."""
    shares = builder.apply(kept, linear(-dropout.probability, 1.0), keep=True)
    grown = builder.combine(array, Operator.DIV, shares, keep=True)
    return builder.combine(grown, Operator.SELECT, kept, condition=kept)


def _over_computed_scales(
    builder: PlanBuilder, array: Operand, scales: Operand, op: FusedOperation
) -> Operand:
    """It stores the scales too."""
    if not array.elements:
        return array
    largest = builder.fold(builder.apply(array, Unary(Function.ABS), keep=True), scales.shape, Operator.MAX)
    lowest, highest = op.result.dtype.limits
    if op.scaling is Scaling.MX:
        reciprocals, top = builder.new(scales.shape), math.floor(math.log2(highest))
        arrays = largest.name, scales.name, reciprocals.name
        builder.launch("steps/scales.cl", "mx_scales", scales.elements, top, *arrays)
        array = builder.combine(array, Operator.MUL, reciprocals)
    else:
        limited = Unary(Function.CLIP, scales.dtype.epsilon, scales.dtype.limits[1])
        builder.store(builder.apply(builder.apply(largest, linear(1 / highest)), limited), scales)
        array = builder.combine(array, Operator.DIV, scales)
    return builder.apply(array, Unary(Function.CLIP, lowest, highest))
