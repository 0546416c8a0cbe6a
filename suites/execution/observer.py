"""A harness that stands between a case and its device, and sees each execution before it starts."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from kernels.descriptors.tensor import Tensor
from kernels.planning.plan import Plan
from suites.checking.checker import Arrays, Checker
from suites.checking.generated import Inputs
from suites.model.case import Harness, Phase


@dataclass(slots=True)
class Execution:
    """One run of a plan."""

    kernel: str
    plan: Plan
    tensors: Mapping[str, Tensor]
    inputs: Inputs
    reference: Callable[[Checker], None] | None  # States what the outputs must be.
    exact: bool  # As a checker's.
    outputs: Arrays | None = None  # Once it has run.
    strayed: bool = False
    protected: str | None = None  # The side at which each tensor lay against a protected page.


class Observer:
    def __init__(self, harness: Harness) -> None:
        self._harness = harness
        self.device, self.context, self.verified = harness.device, harness.context, harness.verified
        self.reserve, self.alone, self.use_data = harness.reserve, harness.alone, harness.use_data

    def enter(self, phase: Phase, kernel: str | None = None, flops: int = 0, cold: bool = False) -> None:
        self._harness.enter(phase, kernel, flops, cold)

    def adapted(self, plan: Plan) -> Plan:
        """What runs in the plan's place."""
        return plan

    def notice(self, execution: Execution) -> None:
        """Called ahead of the build."""
