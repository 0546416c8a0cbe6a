"""Where one layer of one direction finds its data, and the launches that both passes use."""

import math
from collections.abc import Mapping

from kernels.descriptors.rnn import Direction, Rnn
from kernels.descriptors.tensor import Tensor
from kernels.gemm import Block
from kernels.plan import Argument, Launch, Program, number_of

PROGRAM = Program(("codec.h", "rnn/rnn.h", "rnn/forward.cl", "rnn/backward.cl", "rnn/transfer.cl"))


def matrix(tensors: Mapping[str, Tensor], name: str, *index: int, column_axes: int = 1) -> Block:
    """The part of a tensor under `index`. Its last axes are the columns, and the others the rows."""
    tensor = tensors[name]
    columns = math.prod(tensor.shape[-column_axes:])
    rows = math.prod(tensor.shape[len(index) : -column_axes])
    return Block(name, tensor.offset(*index), rows, columns, columns)


def transfer(
    rnn: Rnn, tensors: Mapping[str, Tensor], src: Block, dst: Block, twin: Block | None = None
) -> Launch:
    q = rnn.quantization
    return Launch.over(
        dst.rows * dst.columns,
        PROGRAM,
        "transfer",
        *(dst.rows, dst.columns),
        *(src.tensor, number_of(tensors[src.tensor].dtype), src.offset, twin.offset if twin else -1),
        *(src.pitch, src.column_stride),
        *(dst.tensor, number_of(tensors[dst.tensor].dtype), dst.offset, dst.pitch),
        *((q.scale, q.zero, number_of(q.rounding)) if q else (1.0, 0, 0)),
    )


class Stack:
    """One layer in one direction."""

    def __init__(self, rnn: Rnn, tensors: Mapping[str, Tensor], layer: int, direction: int) -> None:
        self.rnn, self.tensors, self.layer, self.direction = rnn, tensors, layer, direction
        self.reversed = direction == 1 or rnn.direction is Direction.RIGHT_TO_LEFT
        self.times = range(rnn.steps)[:: -1 if self.reversed else 1]

    def part(self, name: str, *index: int) -> Block:
        """This stack's part of a tensor. The gates of a row lie side by side."""
        column_axes = 2 if "gate" in self.tensors[name].axes else 1
        return matrix(self.tensors, name, self.layer, self.direction, *index, column_axes=column_axes)

    def at_time(self, sequence: Block, t: int) -> Block:
        return sequence.take_rows(t * self.rnn.batch, self.rnn.batch)

    def gate_columns(self, block: Block, first: int, count: int = 1) -> Block:
        return block.take_columns(first * self.rnn.hidden, count * self.rnn.hidden)

    def inputs(self) -> Block:
        if self.layer == 0:
            return matrix(self.tensors, "src_layer")
        return matrix(self.tensors, "h", self.layer - 1, self.direction)

    def state_before(self, name: str, t: int) -> Block:
        """The "h" or "c" that step t reads."""
        if t != self.times[0]:
            return self.part(name, t - self.times.step)
        if self.rnn.quantization:
            return self.part(f"{name}0")
        return self.part("src_iter" if name == "h" else "src_iter_c")

    def cell(self, entry: str, t: int, *arguments: Argument | Block) -> Launch:
        """A cell kernel: rnn.h's STEP comes first, and each block becomes a BLOCK."""
        rnn = self.rnn
        flat: list[Argument] = [rnn.batch, rnn.hidden, rnn.steps]
        flat += (self.layer * rnn.directions + self.direction, t)
        for item in arguments:
            flat += (item.tensor, item.offset, item.pitch) if isinstance(item, Block) else (item,)
        return Launch.over(rnn.batch * rnn.hidden, PROGRAM, entry, *flat)

    def transfer(self, src: Block, dst: Block) -> Launch:
        return transfer(self.rnn, self.tensors, src, dst)
