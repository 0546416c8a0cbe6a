"""Benches on which the same kernels are built in another way."""

from msgspec.structs import replace

from kernels.planning.plan import Plan, salt
from suites.execution.observer import Observer
from suites.model.case import Bench


class Unoptimised(Observer):
    def adapted(self, plan: Plan) -> Plan:
        return plan.with_options(("-cl-opt-disable",))


class Cold(Observer):
    """Each source gains a constant that no cache has seen, be it ours or the driver's."""

    def __init__(self, bench: Bench) -> None:
        super().__init__(bench)
        self._salt = salt()

    def adapted(self, plan: Plan) -> Plan:
        launches = (
            replace(one, program=replace(one.program, text=one.program.text + self._salt))
            for one in plan.launches
        )
        return replace(plan, launches=tuple(launches))
