"""The references for zeroing, the mean squared error, a copy, and bare arithmetic."""

from collections.abc import Sequence, Set

import numpy as np

from kernels.descriptors.basics import Arithmetic, Copy, MeanSquaredError, Zero
from kernels.descriptors.operation import Operand
from suites.checking.approx import Approx, Array
from suites.checking.checker import Checker
from suites.checking.sums import Factor, Sum
from suites.model.data_sets import HardSet
from suites.references.common.filler import Filler
from suites.references.common.reference import Reference


class ZeroReference(Reference[Zero]):
    """Random numbers are never zero, so a missing zero shows, and so does a stray one."""

    @property
    def hard_sets(self) -> Set[HardSet]:
        return set()

    def compute(self, checker: Checker) -> None:
        for row in range(self.op.rows):
            values = checker.read("values", row)
            values[self.op.margin :][: self.op.first + row] = 0.0
            checker.expect("values", (row,), Approx(values))


def mean_squared_errors(desired: Array, actual: Array) -> Approx:
    """One for each row."""
    halves = (Approx(desired) - actual) * 0.5
    squares, count = halves * halves, actual.shape[1]
    total = Sum().product(squares.value, Factor(np.ones(count))).total()
    return Approx(total.value, total.error + np.sum(squares.error, axis=1)) / float(count)


class MeanSquaredErrorReference(Reference[MeanSquaredError]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        return [Operand("actual", self.op.tensors["actual"])]

    def compute(self, checker: Checker) -> None:
        op = self.op
        for others in (slice(0, op.slot), slice(op.slot + 1, None)):
            checker.expect("slots", (others,), Approx(checker.read("slots", others)))
        mean = mean_squared_errors(*(checker.read(name).reshape(1, -1) for name in ("desired", "actual")))
        mean.term = mean.value / (op.entries * op.width)
        checker.expect("slots", (slice(op.slot, op.slot + 1),), mean)


class CopyReference(Reference[Copy]):
    def compute(self, checker: Checker) -> None:
        for row in range(self.op.rows):
            checker.expect("dst", (row,), Approx(checker.read("src", row)))


class ArithmeticReference(Reference[Arithmetic]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        """It is exact only for its own data."""
        return set()

    def fill(self, filler: Filler) -> None:
        filler.inputs["src"] = filler.draw.integers_as(np.float32, self.op.tensors["src"].shape, 1, 1 << 20)

    def compute(self, checker: Checker) -> None:
        for row in range(self.op.rows):
            checker.expect("dst", (row,), Approx(checker.read("src", row) + self.op.rounds))


REFERENCES = {
    Zero: ZeroReference,
    MeanSquaredError: MeanSquaredErrorReference,
    Copy: CopyReference,
    Arithmetic: ArithmeticReference,
}
