"""Data movement. A move and a gather copy elements as bits, so one program serves every type."""

import math
from collections.abc import Iterator

from kernels.builtin.steps.builder import TABLE, PlanBuilder
from kernels.builtin.steps.ending import finish
from kernels.builtin.steps.integers import int32_kernel, map_integers
from kernels.builtin.steps.kernel import StepKernel, general_kernels
from kernels.descriptors.movement import Concat, Gather, Move, Shuffle
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import dense_strides
from kernels.planning.index_map import IndexMap, strided

_FILE = "movement/move.cl"


def _move(builder: PlanBuilder, op: Move) -> None:
    builder.tabled(op.table("axes"))
    sizes, fill = (op.src.dtype.size, len(op.axes), len(op.origin)), "fill" if op.padded else None
    builder.launch(_FILE, "move", op.tensors["dst"].elements, *sizes, TABLE, "src", fill, "dst")


def _gather(builder: PlanBuilder, op: Gather) -> None:
    sizes = (op.src.dtype.size, *op.src.tensor.around(op.axis)[1:], math.prod(op.indices))
    builder.launch(_FILE, "gather", op.tensors["dst"].elements, *sizes, "src", "indices", "dst")


def _parts(op: Concat, strides: tuple[int, ...]) -> Iterator[tuple[Operand, IndexMap]]:
    """Each source, with its places in a result that has those strides."""
    start = 0
    for source in op.sources:
        yield source, strided(zip(source.shape, strides, strict=True), start)
        start += source.shape[op.axis] * strides[op.axis]


def _concat(builder: PlanBuilder, op: Concat) -> None:
    whole = builder.new(op.result.shape)
    for source, places in _parts(op, dense_strides(whole.shape)):
        builder.scatter(builder.read(source), whole, places)
    finish(builder, whole, op)


def _concat_int32(builder: PlanBuilder, op: Concat) -> None:
    for source, places in _parts(op, op.result.tensor.strides):
        map_integers(builder, op, None, [source], places)


def _shuffle(builder: PlanBuilder, op: Shuffle) -> None:
    (outer, length, inner), (rows, columns) = op.data.tensor.around(op.axis), op.matrix
    places = strided([(outer, length * inner), (rows, inner), (columns, rows * inner), (inner, 1)])
    builder.scatter(builder.read(op.data), shuffled := builder.new(op.result.shape), places)
    finish(builder, shuffled, op)


KERNELS = (
    StepKernel.of(Move, _move),
    StepKernel.of(Gather, _gather),
    *general_kernels(Concat, _concat, "join"),
    int32_kernel(Concat, _concat_int32, "join"),
    *general_kernels(Shuffle, _shuffle),
)
