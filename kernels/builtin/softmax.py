"""Softmax, and its gradient."""

from kernels.builtin.steps.builder import PlanBuilder, linear
from kernels.builtin.steps.ending import finish
from kernels.builtin.steps.kernel import general_kernels
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.softmax import Softmax

_EXP = Unary(Function.EXP)


def _softmax(builder: PlanBuilder, op: Softmax) -> None:
    x = builder.read(op.data)
    rows = (*x.shape[: op.axis], 1, *x.shape[op.axis + 1 :])
    diff = op.diff_dst and builder.read(op.diff_dst)
    y = _gradient(builder, op, x, diff, rows) if diff else _forward(builder, op, x, rows)
    finish(builder, builder.combine(y, Operator.MUL, op.factor) if op.factor else y, op)


def _forward(builder: PlanBuilder, op: Softmax, x: Operand, rows: tuple[int, ...]) -> Operand:
    """With the largest exponent of each row taken off, no power overflows."""
    peak = builder.fold(x, rows, Operator.MAX if op.beta >= 0 else Operator.MIN)
    shifted = builder.combine(x, Operator.SUB, peak)
    if op.beta != 1:
        shifted = builder.apply(shifted, linear(op.beta))
    powers = builder.apply(shifted, _EXP, keep=op.logarithm)
    if op.logarithm:
        return builder.combine(shifted, Operator.SUB, _log_of_sum(builder, shifted, powers, rows))
    return builder.combine(powers, Operator.DIV, builder.fold(powers, rows))


def _log_of_sum(builder: PlanBuilder, shifted: Operand, powers: Operand, rows: tuple[int, ...]) -> Operand:
    """The peak's power is 1. It stays out of the sum, in which it would hide terms that are tiny."""
    peaks = builder.apply(shifted, Unary(Function.NOT), keep=True)
    others = builder.fold(builder.combine(powers, Operator.SUB, peaks), rows)
    ties = builder.apply(builder.fold(peaks, rows), linear(1.0, -1.0))
    return builder.apply(builder.combine(others, Operator.ADD, ties), Unary(Function.LOG1P))


def _gradient(builder: PlanBuilder, op: Softmax, y: Operand, diff: Operand, rows: tuple[int, ...]) -> Operand:
    if op.logarithm:
        share = builder.combine(builder.apply(y, _EXP), Operator.MUL, builder.fold(diff, rows))
        return builder.combine(diff, Operator.SUB, share)
    centred = builder.combine(diff, Operator.SUB, builder.fold(diff, rows, factor=y))
    return builder.combine(centred, Operator.MUL, y)


KERNELS = tuple(general_kernels(Softmax, _softmax, "normalize"))
