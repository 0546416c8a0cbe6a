"""The reference for recurrent networks."""

from kernels.descriptors.rnn import Rnn
from suites.checking.tape import Tape
from suites.references.rnn.backward import backward
from suites.references.rnn.data import fill, may_degenerate
from suites.references.rnn.forward import forward

__all__ = ["fill", "may_degenerate", "run"]


def run(rnn: Rnn, tape: Tape) -> None:
    forward(rnn, tape)
    if rnn.backward:
        backward(rnn, tape)
