"""The normalisations, with their gradients."""

from kernels.builtin.steps.builder import PlanBuilder, linear
from kernels.builtin.steps.ending import finish
from kernels.builtin.steps.kernel import StepKernel, general_kernels
from kernels.descriptors.normalization import (
    BatchNormalization,
    GroupNormalization,
    LayerNormalization,
    LocalResponse,
    Normalize,
    Standardization,
)
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Function, Operator, Unary

_FILE = "normalization/normalize.cl"


def _standardize(builder: PlanBuilder, op: Standardization) -> None:
    x, rows = builder.read(op.src), op.variance.shape
    computes = not (op.given or op.diff_dst)
    if op.mean:
        if computes:
            builder.store(builder.fold(x, rows, mean=True), op.mean)
        x = builder.combine(x, Operator.SUB, op.mean)
    if computes:
        builder.store(builder.fold(x, rows, factor=x, mean=True), op.variance)
    padded = builder.apply(builder.read(op.variance), linear(1.0, op.eps))
    inverse = builder.apply(builder.apply(padded, Unary(Function.SQRT)), Unary(Function.POW, 1.0, -1.0))
    if op.diff_dst:
        _gradients(builder, op, op.diff_dst, x, inverse)
        return
    x = builder.combine(x, Operator.MUL, inverse)
    for operator, operand in ((Operator.MUL, op.gamma), (Operator.ADD, op.beta), (Operator.MUL, op.factor)):
        x = builder.combine(x, operator, operand) if operand else x
    finish(builder, x, op)


def _gradients(
    builder: PlanBuilder, op: Standardization, diff_dst: Operand, centred: Operand, inverse: Operand
) -> None:
    diff, rows = builder.read(diff_dst), op.variance.shape
    if op.passed:
        diff = builder.combine(diff, Operator.MUL, op.passed)
    if op.diff_addend:
        builder.store(diff, op.diff_addend)
    if op.diff_beta:
        builder.store(builder.fold(diff, op.diff_beta.shape), op.diff_beta)
    if op.diff_gamma and op.diff_gamma.shape == rows:
        total = builder.fold(diff, rows, factor=centred)
        builder.store(builder.combine(total, Operator.MUL, inverse), op.diff_gamma)
    elif op.diff_gamma:
        scaled = builder.combine(diff, Operator.MUL, inverse, keep=True)
        builder.store(builder.fold(scaled, op.diff_gamma.shape, factor=centred), op.diff_gamma)
    if op.gamma:
        diff = builder.combine(diff, Operator.MUL, op.gamma)
    if not op.given:
        slope = builder.fold(diff, rows, factor=centred, mean=True)
        slope = builder.combine(builder.combine(slope, Operator.MUL, inverse), Operator.MUL, inverse)
        if op.mean:
            diff = builder.combine(diff, Operator.SUB, builder.fold(diff, rows, mean=True))
        diff = builder.combine(diff, Operator.SUB, builder.combine(centred, Operator.MUL, slope))
    finish(builder, builder.combine(diff, Operator.MUL, inverse), op)


def _normalize(builder: PlanBuilder, op: Normalize) -> None:
    x, y = builder.read(op.src), builder.new(op.src.shape)
    outer, length, inner = op.src.tensor.around(op.axis)
    rows = (outer * inner if length else 0, length, inner)
    builder.launch(_FILE, "l2_norm", *rows, float(op.floor), x.name, y.name)
    finish(builder, y, op)


def _window_sums(builder: PlanBuilder, op: LocalResponse, array: Operand) -> Operand:
    for axis in op.axes:
        out, (_, length, inner) = builder.new(array.shape), array.tensor.around(axis)
        window = length, inner, min(op.radius, length)
        builder.launch(_FILE, "window_sums", out.elements, *window, array.name, out.name, flops=op.flops)
        array = out
    return array


def _local_response(builder: PlanBuilder, op: LocalResponse) -> None:
    x = builder.read(op.src)
    squares = builder.apply(x, Unary(Function.SQUARE), keep=True)
    base = builder.apply(_window_sums(builder, op, squares), linear(op.alpha, op.bias))
    y = builder.apply(base, Unary(Function.POW, 1.0, -op.beta), keep=bool(op.diff_dst))
    y = builder.combine(y, Operator.MUL, op.diff_dst or x)
    if op.diff_dst:
        terms = builder.combine(builder.combine(y, Operator.MUL, x, keep=True), Operator.DIV, base)
        others = builder.apply(_window_sums(builder, op, terms), linear(op.alpha))
        y = builder.combine(y, Operator.SUB, builder.combine(others, Operator.MUL, x), scale=2 * op.beta)
    finish(builder, y, op)


KERNELS = (
    *general_kernels(BatchNormalization, _standardize, "batch_norm"),
    *general_kernels(LayerNormalization, _standardize),
    *general_kernels(GroupNormalization, _standardize),
    StepKernel.of(Normalize, _normalize),
    *general_kernels(LocalResponse, _local_response, "normalize"),
)
