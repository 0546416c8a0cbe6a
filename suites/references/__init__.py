"""What each operation must compute, in float64, and the data on which to ask for it."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from kernels.descriptors.rnn import Rnn
from suites.checking.fill import Draw
from suites.checking.tape import Arrays, Tape
from suites.references import rnn


class Reference(Struct, frozen=True):
    """Each function takes the operation's descriptor first."""

    fill: Callable[[Any, Draw], Arrays]
    run: Callable[[Any, Tape], None]
    may_degenerate: Callable[[Any], bool]  # Whether one draw of data might prove too little.


REFERENCES = {
    Rnn.name: Reference(rnn.fill, rnn.run, rnn.may_degenerate),
}
