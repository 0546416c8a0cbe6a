"""Plans for reductions, softmax and the normalisations."""

import math

from kernels.descriptors.primitives.base import Apply, Function, Operator, Port
from kernels.descriptors.primitives.folds import Normalization, Reduction, Softmax, Statistic
from kernels.primitives.steps import Steps, linear

_ADD, _SUB, _MUL, _DIV = Operator.ADD, Operator.SUB, Operator.MUL, Operator.DIV
_EXP = Apply(Function.EXP)


def reduction(steps: Steps, op: Reduction) -> None:
    x, statistic = steps.read(op.src), op.statistic
    if not statistic.is_norm:
        operator = _ADD if statistic in (Statistic.SUM, Statistic.MEAN) else Operator(statistic.value)
        steps.finish(steps.fold(x, op.result.shape, operator, mean=statistic is Statistic.MEAN), op)
        return
    power = Apply(Function.POW, 1.0, op.power)
    total = steps.fold(steps.apply(steps.apply(x, Apply(Function.ABS)), power), op.result.shape)
    floored = statistic in (Statistic.NORM_MAX, Statistic.POWER_MAX)
    total = steps.apply(total, Apply(Function.CLIP, op.eps, math.inf) if floored else linear(1.0, op.eps))
    if statistic in (Statistic.NORM_MAX, Statistic.NORM_SUM):
        total = steps.apply(total, power, root=True)
    steps.finish(total, op)


def softmax(steps: Steps, op: Softmax) -> None:
    x = steps.read(op.data.unscaled())
    rows = (*x.shape[: op.axis], 1, *x.shape[op.axis + 1 :])
    if op.diff_dst:
        diff = steps.read(op.diff_dst)
        if op.logarithm:
            share = steps.combine(steps.apply(x, _EXP), _MUL, steps.fold(diff, rows))
            y = steps.combine(diff, _SUB, share)
        else:
            y = steps.combine(steps.combine(diff, _SUB, steps.fold(diff, rows, factor=x)), _MUL, x)
    else:
        shifted = steps.combine(x, _SUB, steps.fold(x, rows, Operator.MAX))
        powers = steps.apply(shifted, _EXP, keep=op.logarithm)
        total = steps.fold(powers, rows)
        if op.logarithm:
            y = steps.combine(shifted, _SUB, steps.apply(total, Apply(Function.LOG)))
        else:
            y = steps.combine(powers, _DIV, total)
    steps.finish(steps.combine(y, _MUL, op.data.scale) if op.data.scale else y, op)


def normalization(steps: Steps, op: Normalization) -> None:
    x, rows = steps.read(op.src.unscaled()), op.variance.shape
    computes = not (op.given or op.diff_dst)
    if op.mean:
        if computes:
            steps.store(steps.fold(x, rows, mean=True), op.mean)
        x = steps.combine(x, _SUB, op.mean)
    if computes:
        steps.store(steps.fold(x, rows, factor=x, mean=True), op.variance)
    padded = steps.apply(steps.read(op.variance), linear(1.0, op.eps))
    inverse = steps.apply(steps.apply(padded, Apply(Function.SQRT)), Apply(Function.POW, 1.0, -1.0))
    if op.diff_dst:
        _gradients(steps, op, op.diff_dst, x, inverse)
        return
    for operator, operand in ((_MUL, inverse), (_MUL, op.gamma), (_ADD, op.beta), (_MUL, op.src.scale)):
        x = steps.combine(x, operator, operand) if operand else x
    steps.finish(x, op)


def _gradients(steps: Steps, op: Normalization, diff_dst: Port, centred: Port, inverse: Port) -> None:
    diff, rows = steps.read(diff_dst), op.variance.shape
    if op.passed:
        diff = steps.combine(diff, _MUL, op.passed)
    if op.diff_addend:
        steps.store(diff, op.diff_addend)
    if op.diff_beta:
        steps.store(steps.fold(diff, op.diff_beta.shape), op.diff_beta)
    if op.diff_gamma and op.diff_gamma.shape == rows:
        total = steps.fold(diff, rows, factor=centred)
        steps.store(steps.combine(total, _MUL, inverse), op.diff_gamma)
    elif op.diff_gamma:
        scaled = steps.combine(diff, _MUL, inverse, keep=True)
        steps.store(steps.fold(scaled, op.diff_gamma.shape, factor=centred), op.diff_gamma)
    if op.gamma:
        diff = steps.combine(diff, _MUL, op.gamma)
    if not op.given:
        slope = steps.fold(diff, rows, factor=centred, mean=True)
        slope = steps.combine(steps.combine(slope, _MUL, inverse), _MUL, inverse)
        if op.mean:
            diff = steps.combine(diff, _SUB, steps.fold(diff, rows, mean=True))
        diff = steps.combine(diff, _SUB, steps.combine(centred, _MUL, slope))
    steps.finish(steps.combine(diff, _MUL, inverse), op)
