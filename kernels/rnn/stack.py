"""Where one layer of one direction finds its data, and how it launches a cell."""

from kernels.descriptors.rnn import Direction
from kernels.gemm import Block
from kernels.planning.plan import Argument, Launch
from kernels.rnn.network import PROGRAM, Network


class Stack:
    """One layer in one direction."""

    def __init__(self, network: Network, layer: int, direction: int) -> None:
        self.network, self.rnn, self.layer, self.direction = network, network.rnn, layer, direction
        self.reversed = direction == 1 or self.rnn.direction is Direction.RIGHT_TO_LEFT
        self.times = range(self.rnn.steps)[:: -1 if self.reversed else 1]

    def part(self, name: str, *index: int) -> Block:
        """This stack's part of a tensor. The gates of a row lie side by side."""
        column_axes = 2 if "gate" in self.network.tensors[name].axes else 1
        return self.network.matrix(name, self.layer, self.direction, *index, column_axes=column_axes)

    def at_time(self, sequence: Block, t: int) -> Block:
        return sequence.take_rows(t * self.rnn.batch, self.rnn.batch)

    def gate_columns(self, block: Block, first: int, count: int = 1) -> Block:
        return block.take_columns(first * self.rnn.hidden, count * self.rnn.hidden)

    def inputs(self) -> Block:
        if self.layer == 0:
            return self.network.matrix("src_layer")
        return self.network.matrix("h", self.layer - 1, self.direction)

    def state_before(self, name: str, t: int) -> Block:
        """The "h" or "c" that step t reads."""
        if t != self.times[0]:
            return self.part(name, t - self.times.step)
        if self.rnn.quantization:
            return self.part(f"{name}0")
        return self.part("src_iter" if name == "h" else "src_iter_c")

    def typed(self, block: Block) -> tuple[Block, int]:
        """The arguments of a STATE."""
        return block, self.network.type_of(block.tensor)

    def cell(self, entry: str, t: int, *arguments: Argument | Block, width: int = 0) -> Launch:
        """A cell kernel: rnn.h's STEP comes first, and each block becomes a BLOCK."""
        rnn, width = self.rnn, width or self.rnn.hidden
        flat: list[Argument] = [rnn.batch, width, rnn.steps]
        flat += (self.layer * rnn.directions + self.direction, t, rnn.linear_step)
        for item in arguments:
            if isinstance(item, Block):
                flat += (item.tensor, item.offset, item.pitch)
            else:
                flat.append(self.network.buffer(item) if isinstance(item, str) else item)
        return Launch.over(rnn.batch * width, PROGRAM, entry, *flat)
