"""The reference for recurrent networks."""

from collections.abc import Sequence, Set

from kernels.descriptors.operation import Operand
from kernels.descriptors.rnn import Rnn
from suites.checking.checker import Checker
from suites.model.data_sets import HardSet
from suites.references.common.filler import Filler
from suites.references.common.reference import Reference
from suites.references.rnn import backward, data, forward


class RnnReference(Reference[Rnn]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return [Operand("src_layer", self.op.tensors["src_layer"])]

    @property
    def hard_sets(self) -> Set[HardSet]:
        """Nothing limits the states of a linear network, and an int8 one has its whole range already."""
        return (
            set() if self.op.linear or self.op.quantization else {HardSet.LARGE, HardSet.TINY, HardSet.ZEROS}
        )

    @property
    def may_degenerate(self) -> bool:
        rnn = self.op
        may_overflow = rnn.linear and rnn.layers * rnn.steps > 1
        return may_overflow or min(rnn.hidden, rnn.state_width) <= 16

    def fill(self, filler: Filler) -> None:
        filler.inputs |= data.fill(self.op, filler.draw)

    def compute(self, checker: Checker) -> None:
        forward.forward(self.op, checker)
        if self.op.backward:
            backward.backward(self.op, checker)


REFERENCES = {Rnn: RnnReference}
