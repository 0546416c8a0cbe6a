"""Operations that work element by element."""

import math

from kernels.builtin.steps.builder import PlanBuilder, linear
from kernels.builtin.steps.ending import finish
from kernels.builtin.steps.integers import int32_kernel, map_integers
from kernels.builtin.steps.kernel import StepKernel, general_kernels
from kernels.descriptors.elementwise import Binary, Count, Eltwise, Prelu, Reorder, WeightedSum
from kernels.descriptors.post_ops import Function, Operator, Unary

_CLIP = "post-op:clip"
_INT32_FUNCTIONS = (Function.NEGATE, Function.ABS, Function.NOT)
_INT32_OPERATORS = set(Operator) - {Operator.PRELU, Operator.POWER}


def _eltwise(builder: PlanBuilder, op: Eltwise) -> None:
    x = builder.read(op.data)
    if op.diff_dst:
        finish(builder, builder.derive(x, builder.read(op.diff_dst), op.step, op.from_dst), op)
    else:
        finish(builder, builder.apply(x, op.step), op)


def _binary(builder: PlanBuilder, op: Binary) -> None:
    first = builder.read(op.first, op.result.shape)
    finish(builder, builder.combine(first, op.operator, op.second, condition=op.condition), op)


def _prelu(builder: PlanBuilder, op: Prelu) -> None:
    x = builder.read(op.src)
    if not (op.diff_dst and op.diff_weights):
        finish(builder, builder.combine(x, Operator.PRELU, op.weights), op)
        return
    diff, below = builder.read(op.diff_dst), builder.apply(x, Unary(Function.CLIP, -math.inf), keep=True)
    builder.store(builder.fold(diff, op.weights.shape, factor=below), op.diff_weights)
    sloped = builder.combine(diff, Operator.MUL, op.weights, keep=True)
    is_above = builder.apply(x, Unary(Function.RELU))
    finish(builder, builder.combine(diff, Operator.SELECT, sloped, condition=is_above), op)


def _reorder(builder: PlanBuilder, op: Reorder) -> None:
    finish(builder, builder.read(op.src), op)
    for output, factor in op.compensations:
        total = builder.fold(builder.read(op.result.unscaled()), output.shape)
        builder.store(builder.apply(total, linear(factor)), output)


def _weighted_sum(builder: PlanBuilder, op: WeightedSum) -> None:
    total = builder.weighted(op.sources[0], op.weights[0], op.sources[0].shape)
    for source, weight in zip(op.sources[1:], op.weights[1:], strict=True):
        total = builder.combine(total, Operator.ADD, source, scale=weight)
    finish(builder, total, op)


def _eltwise_int32(builder: PlanBuilder, op: Eltwise) -> None:
    map_integers(builder, op, op.step.function, [op.data])


def _binary_int32(builder: PlanBuilder, op: Binary) -> None:
    map_integers(builder, op, op.operator, op.own_operands())


def _reorder_int32(builder: PlanBuilder, op: Reorder) -> None:
    map_integers(builder, op, None, [op.src])


def _count(builder: PlanBuilder, op: Count) -> None:
    builder.launch("steps/integers.cl", "count_up", op.length, "dst")


KERNELS = (
    *general_kernels(Eltwise, _eltwise, "elementwise"),
    int32_kernel(Eltwise, _eltwise_int32, "elementwise", *_INT32_FUNCTIONS, _CLIP),
    *general_kernels(Binary, _binary, "elementwise"),
    int32_kernel(Binary, _binary_int32, "elementwise", *_INT32_OPERATORS, "broadcast", _CLIP),
    *general_kernels(Prelu, _prelu),
    *general_kernels(Reorder, _reorder, "elementwise"),
    int32_kernel(Reorder, _reorder_int32, "elementwise", _CLIP),
    *general_kernels(WeightedSum, _weighted_sum),
    StepKernel.of(Count, _count),
)
