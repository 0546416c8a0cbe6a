"""The steps before and after a contraction, which matrix products and convolutions share."""

from collections.abc import Sequence
from typing import NamedTuple

from kernels.builtin.steps.builder import TILE_COLUMNS, Contraction, PlanBuilder
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Operator
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.tensor import DataType, dense_strides
from kernels.planning.index_map import strided

Axes = Sequence[tuple[int, int]]  # Each with its size and stride.


class LeftFactor(NamedTuple):
    array: Operand
    batches: Axes
    rows: Axes
    terms: Axes
    start: int = 0


class RightFactor(NamedTuple):
    """Dense, as [batch..., term..., column] with the columns filled up to whole tiles."""

    array: Operand
    batches: Axes
    columns: int


def packed(
    builder: PlanBuilder, op: SumOfProducts, array: Operand, order: Sequence[int], batches: Sequence[int]
) -> RightFactor:
    """`order` lists the array's axes: those of the batches, those of the terms, and that of the columns."""
    columns, shape = array.shape[order[-1]], list(array.shape)
    shape[order[-1]] = -(-columns // TILE_COLUMNS) * TILE_COLUMNS
    strides = dense_strides(shape, order)
    copy = array
    if op.sums_integers or strides != array.tensor.strides or columns % TILE_COLUMNS:
        copy = builder.new(shape, DataType.S32 if op.sums_integers else None)
        if columns % TILE_COLUMNS:
            builder.clear(copy)
        builder.scatter(array, copy, strided(zip(array.shape, strides, strict=True)))
    steps = (strides[axis] if shape[axis] > 1 else 0 for axis in order)
    return RightFactor(copy, list(zip(batches, steps, strict=False)), columns)


def multiplied(
    builder: PlanBuilder, op: SumOfProducts, a: LeftFactor, b: RightFactor, c: tuple[Axes, Axes, int]
) -> Operand:
    """`c` says where the product's batches, rows and columns lie."""
    left = a.array, strided(a.batches, a.start), strided(a.rows), strided(a.terms)
    right, out = (b.array, strided(b.batches), b.columns), (strided(c[0]), strided(c[1]), c[2])
    return builder.contract(Contraction(*left, *right, *out, op.sums_integers))


def finish_sums(builder: PlanBuilder, op: SumOfProducts, sums: Operand) -> None:
    out = sums.reshaped(*op.result.shape)
    for scale in op.factored()[2]:
        out = builder.combine(out, Operator.MUL, scale)
    builder.finish(builder.combine(out, Operator.ADD, op.bias) if op.bias else out, op)
