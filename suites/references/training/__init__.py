"""The reference for training, which checks each update from the device's own weights."""

from collections.abc import Set

from kernels.descriptors.training import Training
from suites.checking.checker import Checker
from suites.model.data_sets import HardSet
from suites.references.common.filler import Filler
from suites.references.common.reference import Reference
from suites.references.training import data, updates


class TrainingReference(Reference[Training]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        """Its data must keep a network learning."""
        return set()

    def fill(self, filler: Filler) -> None:
        filler.inputs |= data.fill(self.op, filler.draw)

    def compute(self, checker: Checker) -> None:
        updates.in_order(self.op, checker)


REFERENCES = {Training: TrainingReference}
