"""Reductions over any set of axes, and top-k."""

import math

from kernels.builtin.steps.builder import TABLE, PlanBuilder, linear
from kernels.builtin.steps.ending import finish
from kernels.builtin.steps.integers import int32_kernel
from kernels.builtin.steps.kernel import StepKernel, general_kernels
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.reduction import Reduction, Statistic, TopK
from kernels.planning.index_map import map_of, strided
from kernels.planning.plan import number_of

_FILE = "reduction/reduce.cl"
_IN_INT32 = [statistic for statistic in Statistic if not statistic.is_norm]


def _reduction(builder: PlanBuilder, op: Reduction) -> None:
    x, statistic = builder.read(op.src), op.statistic
    if statistic.is_norm:
        y = _norm(builder, op, x)
    elif statistic.is_position:
        _scan(builder, op, "find_extreme", x, y := builder.new(op.result.shape))
    else:
        operator = Operator.ADD if statistic in (Statistic.SUM, Statistic.MEAN) else Operator(statistic.value)
        y = builder.fold(x, op.result.shape, operator, mean=statistic is Statistic.MEAN)
    finish(builder, y, op)


def _norm(builder: PlanBuilder, op: Reduction, x: Operand) -> Operand:
    power = Unary(Function.POW, 1.0, op.power)
    total = builder.fold(builder.apply(builder.apply(x, Unary(Function.ABS)), power), op.result.shape)
    is_floored = op.statistic in (Statistic.NORM_MAX, Statistic.POWER_MAX)
    step = Unary(Function.CLIP, op.eps, math.inf) if is_floored else linear(1.0, op.eps)
    total = builder.apply(total, step)
    has_root = op.statistic in (Statistic.NORM_MAX, Statistic.NORM_SUM)
    return builder.apply(total, power, root=True) if has_root else total


def _scan(builder: PlanBuilder, op: Reduction, entry: str, src: Operand, dst: Operand) -> None:
    """With a work item for each element of dst, which goes through its terms in order."""
    axes = list(enumerate(zip(src.shape, src.tensor.strides, strict=True)))
    kept = strided((axis for number, axis in axes if number not in op.axes), src.tensor.start)
    reduced = strided(axis for number, axis in axes if number in op.axes)
    maps = map(builder.tabled, (kept, reduced, map_of(dst.tensor, dst.shape)))
    how = number_of(op.statistic), op.length
    builder.launch(_FILE, entry, dst.elements, *how, TABLE, *maps, src.name, dst.name)


def _reduction_int32(builder: PlanBuilder, op: Reduction) -> None:
    _scan(builder, op, "reduce_integers", op.src, op.result)


def _top_k(builder: PlanBuilder, op: TopK) -> None:
    sizes = op.src.shape[-1], op.k, op.src.dtype.size, number_of(op.src.dtype)
    comparisons = op.src.elements * op.src.shape[-1]
    builder.launch(_FILE, "top_k", op.src.elements, *sizes, "src", "values", "indices", flops=comparisons)


KERNELS = (
    *general_kernels(Reduction, _reduction, "reduce"),
    int32_kernel(Reduction, _reduction_int32, "reduce", *_IN_INT32, "separate-axes", with_bool=False),
    StepKernel.of(TopK, _top_k),
)
