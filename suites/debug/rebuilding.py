"""Benches on which the same kernels are built in another way."""

from msgspec.structs import replace

from kernels.planning.plan import Plan, salt
from suites.execution.observer import Observer
from suites.model.case import Harness


class Unoptimised(Observer):
    def adapted(self, plan: Plan) -> Plan:
        return plan.with_options(("-cl-opt-disable",))


class Cold(Observer):
    """Each source gains a constant that no cache has seen, neither ours nor the driver's."""

    def __init__(self, harness: Harness) -> None:
        super().__init__(harness)
        self._salt = salt()

    def adapted(self, plan: Plan) -> Plan:
        launches = []
        for launch in plan.launches:
            program = replace(launch.program, text=launch.program.text + self._salt)
            launches.append(replace(launch, program=program))
        return replace(plan, launches=tuple(launches))
