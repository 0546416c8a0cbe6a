"""The steps before and after a contraction, which all operations with products share."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

from kernels.builtin.steps.builder import TILE_COLUMNS, Contraction, PlanBuilder
from kernels.builtin.steps.ending import finish
from kernels.descriptors.matmul import product_shape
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
    integers: bool


def packed(
    builder: PlanBuilder, array: Operand, order: Sequence[int], batches: Sequence[int], integers: bool
) -> RightFactor:
    """`order` lists the array's axes: those of the batches, those of the terms, and that of the columns."""
    columns, shape = array.shape[order[-1]], list(array.shape)
    shape[order[-1]] = -(-columns // TILE_COLUMNS) * TILE_COLUMNS
    strides = dense_strides(shape, order)
    copy = array
    if integers or strides != array.tensor.strides or columns % TILE_COLUMNS:
        copy = builder.new(shape, DataType.S32 if integers else None)
        if columns % TILE_COLUMNS:
            builder.clear(copy)
        builder.scatter(array, copy, strided(zip(array.shape, strides, strict=True)))
    steps = (strides[axis] if shape[axis] > 1 else 0 for axis in order)
    return RightFactor(copy, list(zip(batches, steps, strict=False)), columns, integers)


def multiplied(builder: PlanBuilder, a: LeftFactor, b: RightFactor, c: tuple[Axes, Axes, int]) -> Operand:
    """`c` says where the product's batches, rows and columns lie."""
    left = a.array, strided(a.batches, a.start), strided(a.rows), strided(a.terms)
    right, out = (b.array, strided(b.batches), b.columns), (strided(c[0]), strided(c[1]), c[2])
    return builder.contract(Contraction(*left, *right, *out, b.integers))


def matrix_product(
    builder: PlanBuilder,
    a: Operand,
    b: Operand,
    transposed: Literal["", "a", "b"] = "",
    integers: bool = False,
) -> Operand:
    """Of two arrays of matrices. Along the other axes a size of 1 broadcasts."""
    *batches, rows, terms = zip(a.shape, a.tensor.steps, strict=True)
    rows, terms = (terms, rows) if transposed == "a" else (rows, terms)
    counts, last = product_shape(a.shape, b.shape)[:-2], len(batches) + 1
    matrices = [(count, step) for count, (_, step) in zip(counts, batches, strict=True)]
    left = LeftFactor(a, matrices, [rows], [terms])
    order = (*range(last - 1), last, last - 1) if transposed == "b" else range(last + 1)
    right = packed(builder, b, order, counts, integers)
    places = [(math.prod(counts), rows[0] * right.columns)], [(rows[0], right.columns)], 1
    return multiplied(builder, left, right, places).reshaped(*counts, rows[0], right.columns)


def finish_sums(builder: PlanBuilder, op: SumOfProducts, sums: Operand) -> None:
    out = sums.reshaped(*op.result.shape)
    for scale in op.factored()[2]:
        out = builder.combine(out, Operator.MUL, scale)
    finish(builder, builder.combine(out, Operator.ADD, op.bias) if op.bias else out, op)
