"""The base class of every reference."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from typing import Any, Generic, TypeVar

from numpy.typing import NDArray

from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand, Operation
from kernels.descriptors.post_ops import Function, Operator
from suites.checking.checker import Checker
from suites.checking.hard_data import FINITE, OF_ROWS
from suites.checking.random_data import RandomStream
from suites.model.data_sets import HardSet
from suites.references.common.filler import Filler
from suites.references.common.ties import avoid_ties, may_have_ties

Op = TypeVar("Op", bound=Operation)
FusedOp = TypeVar("FusedOp", bound=FusedOperation)
EdgeCase = Mapping[Operand, NDArray[Any]]  # The real numbers that some inputs are to stand for.

_FEW = 8  # Elements of a result, all of which one draw may leave at zero.
# NaN goes through these. A minimum, a maximum, a clip or a comparison may as well drop it.
_PASSING_NAN = {*Function, "add", "sub", "mul", "div", "sum"} - set("clip clip_v2 hardsigmoid not".split())


class Reference(ABC, Generic[Op]):
    """Of one problem. Only `compute` must be written."""

    def __init__(self, op: Op) -> None:
        self.op = op

    @abstractmethod
    def compute(self, checker: Checker) -> None:
        """Reads the inputs from the checker, and states each output element to it, with its bound."""

    def run(self, checker: Checker) -> None:
        self.compute(checker)

    def fill(self, filler: Filler) -> None:
        """Random inputs, on which every element matters."""
        for operand in filter(None, self.op.operands()):
            if operand.is_read:
                filler.operand(operand)

    def avoid_ties(self, filler: Filler) -> None:
        """Changes what `fill` gave, if too many results would lie within their bounds of a tie."""

    def fill_exactly(self, filler: Filler) -> bool:
        """Where one term of a sum would hide in the bound: inputs whose sums are exact.

        Says whether it filled.
        """
        return False

    def edge_cases(self, draw: RandomStream) -> Iterable[EdgeCase]:
        """What random numbers would miss, such as ties and NaN. The `operations` suite runs these too."""
        return ()

    @property
    def hard_inputs(self) -> Sequence[Operand]:
        """The inputs that a hard data set replaces. By default that is the first one."""
        return [operand for operand in self.op.operands() if operand and operand.is_read][:1]

    def row_axes(self, operand: Operand) -> Sequence[int]:
        """The axes along which it works through one of those to give a result."""
        return range(len(operand.shape))[-1:]

    @property
    def hard_sets(self) -> Set[HardSet]:
        """Those for which the operation is defined. Its inputs' types narrow them further."""
        return FINITE - {HardSet.SUBNORMAL}

    @property
    def may_degenerate(self) -> bool:
        """Whether one draw of data might prove too little, so that several must be tried."""
        return False

    @property
    def takes_whole_range(self) -> bool:
        """Whether 8-bit inputs may have any value without overflowing the arithmetic."""
        return True


class FusedReference(Reference[FusedOp]):
    """Its `compute` hands each block of the result to `blocks.finish`."""

    def run(self, checker: Checker) -> None:
        checker.want("a result", True)  # One that is rightly zero in every draw is still to be checked.
        checker.follows_overflow = True
        self.compute(checker)

    @property
    def hard_sets(self) -> Set[HardSet]:
        return FINITE

    def non_finite(self, *steps: Function | Operator) -> Set[HardSet]:
        """The sets with NaN and infinities, if those steps and the post-ops define what becomes of them."""
        kinds = {*steps, *(step.kind for step in self.op.post_ops)}
        is_defined = not self.op.result.dtype.is_integer and kinds <= _PASSING_NAN
        return {HardSet.NAN, HardSet.INFINITE} if is_defined else set()

    @property
    def terms(self) -> Sequence[Operand]:
        """If these hold multiples of a number, so does what the operation computes, but for its scales."""
        return ()

    @property
    def own_factors(self) -> Sequence[float]:
        """The numbers by which it multiplies, other than scales and post-ops."""
        return ()

    def avoid_ties(self, filler: Filler) -> None:
        if may_have_ties(self.op, *self.own_factors):
            integers = [operand for operand in self.terms if operand.dtype.is_integer]
            avoid_ties(self.op, integers, filler, self.run, exact=False)

    @property
    def may_degenerate(self) -> bool:
        return 0 < self.op.result.elements <= _FEW and self.op.flops < 1 << 20


class ElementwiseReference(FusedReference[FusedOp]):
    """Each element of its result comes from one element of each source."""

    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return [operand for operand in self.op.own_operands() if operand.is_read]

    def row_axes(self, operand: Operand) -> Sequence[int]:
        return ()

    @property
    def hard_sets(self) -> Set[HardSet]:
        return (FINITE - OF_ROWS) | self.non_finite()
