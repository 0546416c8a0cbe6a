"""The base class of the cases that come down to one problem."""

from abc import ABC, abstractmethod
from typing import ClassVar

from kernels.descriptors.operation import Operation
from suites.model.case import Finding, Harness


class ProblemCase(ABC):
    """Its id seeds its data."""

    __slots__ = ()
    with_edge_cases: ClassVar[bool] = False

    @property
    @abstractmethod
    def id(self) -> str: ...

    @abstractmethod
    def lowered(self) -> Operation:
        """It need not be valid."""

    def operation(self) -> Operation:
        (operation := self.lowered()).validate()
        return operation

    def operations(self) -> list[Operation]:
        return [self.operation()]

    def run(self, harness: Harness) -> Finding:
        from suites.execution.problem import Problem

        return Problem(self.operation(), self.id, with_edge_cases=self.with_edge_cases).run(harness)
