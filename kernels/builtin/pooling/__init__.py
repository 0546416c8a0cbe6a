"""Pooling, with a work item for each window."""

from collections.abc import Sequence

from kernels.builtin.steps.builder import TABLE, PlanBuilder
from kernels.builtin.steps.ending import finish
from kernels.builtin.steps.kernel import general_kernels
from kernels.descriptors.pooling import Pool, PoolAlgorithm
from kernels.descriptors.post_ops import Function, Unary
from kernels.descriptors.tensor import DataType
from kernels.descriptors.windows import Window, in_three_axes
from kernels.planning.plan import number_of

POOL_FILE = "pooling/pool.cl"


def tabled_windows(builder: PlanBuilder, spatial: Sequence[Window]) -> int:
    """As pool.cl reads them."""
    return builder.tabled([number for window in in_three_axes(spatial) for number in window])


def _pool(builder: PlanBuilder, op: Pool) -> None:
    of_squares = op.algorithm is PoolAlgorithm.ROOT_MEAN_SQUARE
    algorithm = PoolAlgorithm.MEAN_INSIDE if of_squares else op.algorithm
    how = TABLE, tabled_windows(builder, op.spatial), number_of(algorithm)
    shape = (op.diff_dst or op.result).shape
    out, notes = builder.new(shape), builder.new(shape, DataType.S32)
    src = builder.read(op.src) if op.src else out
    if of_squares:
        src = builder.apply(src, Unary(Function.SQUARE))
    lowest = max(op.result.dtype.limits[0], DataType.F32.limits[0])
    arrays = src.name, int(bool(op.src)), out.name, notes.name
    builder.launch(POOL_FILE, "pool", out.elements, *how, lowest, *arrays, flops=op.flops)
    if op.diff_dst:
        diff, out = builder.read(op.diff_dst), builder.new(op.result.shape)
        names = diff.name, notes.name, out.name
        builder.launch(POOL_FILE, "unpool", out.elements, *how, *names, flops=op.flops)
    finish(builder, builder.apply(out, Unary(Function.SQRT)) if of_squares else out, op)


KERNELS = tuple(general_kernels(Pool, _pool, "pooling"))
