"""Where one layer of one direction finds its data, and how it launches a cell."""

from kernels.builtin.rnn.gemm import Submatrix
from kernels.builtin.rnn.workspace import PROGRAM, Workspace
from kernels.descriptors.rnn import Direction
from kernels.planning.arguments import Argument
from kernels.planning.plan import Launch


class Stack:
    """One layer in one direction."""

    def __init__(self, workspace: Workspace, layer: int, direction: int) -> None:
        self.workspace, self.rnn, self.layer, self.direction = workspace, workspace.rnn, layer, direction
        self.reversed = direction == 1 or self.rnn.direction is Direction.RIGHT_TO_LEFT
        self.times = range(self.rnn.steps)[:: -1 if self.reversed else 1]

    def part(self, name: str, *index: int) -> Submatrix:
        """This stack's part of a tensor. The gates of a row lie side by side."""
        column_axes = 2 if "gate" in self.workspace.tensors[name].axes else 1
        return self.workspace.matrix(name, self.layer, self.direction, *index, column_axes=column_axes)

    def at_time(self, sequence: Submatrix, t: int) -> Submatrix:
        return sequence.take_rows(t * self.rnn.batch, self.rnn.batch)

    def gate_columns(self, block: Submatrix, first: int, count: int = 1) -> Submatrix:
        return block.take_columns(first * self.rnn.hidden, count * self.rnn.hidden)

    def inputs(self) -> Submatrix:
        if self.layer == 0:
            return self.workspace.matrix("src_layer")
        return self.workspace.matrix("h", self.layer - 1, self.direction)

    def state_before(self, name: str, t: int) -> Submatrix:
        """The "h" or "c" that step t reads."""
        if t != self.times[0]:
            return self.part(name, t - self.times.step)
        if self.rnn.quantization:
            return self.part(f"{name}0")
        return self.part("src_iter" if name == "h" else "src_iter_c")

    def typed(self, block: Submatrix) -> tuple[Submatrix, int]:
        """The arguments of a STATE."""
        return block, self.workspace.type_of(block.tensor)

    def cell(self, entry: str, t: int, *arguments: Argument | Submatrix, width: int = 0) -> Launch:
        """A cell kernel: rnn.h's STEP comes first, and each block becomes a BLOCK."""
        rnn, width = self.rnn, width or self.rnn.hidden
        flat: list[Argument] = [rnn.batch, width, rnn.steps]
        flat += (self.layer * rnn.directions + self.direction, t, rnn.linear_step)
        for item in arguments:
            if isinstance(item, Submatrix):
                flat += (item.tensor, item.offset, item.pitch)
            else:
                flat.append(self.workspace.buffer(item) if isinstance(item, str) else item)
        return Launch.over(rnn.batch * width, PROGRAM, entry, *flat)
