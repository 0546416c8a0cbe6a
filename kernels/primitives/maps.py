"""Plans for the primitives that work element by element."""

import math

from kernels.descriptors.primitives.base import Operator
from kernels.descriptors.primitives.maps import Binary, Concat, Eltwise, Reorder, WeightedSum
from kernels.primitives.steps import Steps, linear
from kernels.primitives.walks import plain


def eltwise(steps: Steps, op: Eltwise) -> None:
    x = steps.read(op.data)
    if op.diff_dst:
        steps.finish(steps.derive(x, steps.read(op.diff_dst), op.step, op.from_dst), op)
    else:
        steps.finish(steps.apply(x, op.step), op)


def binary(steps: Steps, op: Binary) -> None:
    first = steps.read(op.first, op.result.shape)
    steps.finish(steps.combine(first, op.operator, op.second, condition=op.condition), op)


def reorder(steps: Steps, op: Reorder) -> None:
    steps.finish(steps.read(op.src), op)
    for port, factor in op.compensations:
        total = steps.fold(steps.read(op.result.unscaled()), port.shape)
        steps.store(steps.apply(total, linear(factor)), port)


def weighted_sum(steps: Steps, op: WeightedSum) -> None:
    total = steps.weighted(op.sources[0], op.weights[0])
    for source, weight in zip(op.sources[1:], op.weights[1:], strict=True):
        total = steps.combine(total, Operator.ADD, source, scale=weight)
    steps.finish(total, op)


def concat(steps: Steps, op: Concat) -> None:
    whole, start = steps.new(op.result.shape), 0
    for source in op.sources:
        steps.scatter(
            steps.read(source), whole, plain(zip(source.shape, whole.tensor.strides, strict=True), start)
        )
        start += math.prod(source.shape[op.axis :])
    steps.finish(whole, op)
