"""The reference for recurrent networks."""

from kernels.descriptors.rnn import Rnn
from suites.checking.checker import Checker
from suites.references.rnn.backward import backward
from suites.references.rnn.data import fill, may_degenerate
from suites.references.rnn.forward import forward

__all__ = ["fill", "may_degenerate", "run"]


def run(rnn: Rnn, checker: Checker) -> None:
    forward(rnn, checker)
    if rnn.backward:
        backward(rnn, checker)
