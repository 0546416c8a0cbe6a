"""Both checks of a generated test: the device against the goldens, and our references against them too."""

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.tensor import Operation
from kernels.errors import Invalid
from suites.checking.golden import Comparison
from suites.execution.runner import StrayStore
from suites.graph.backends import DeviceMachine, Machine, ReferenceMachine
from suites.model.case import Bench, Finding, Outcome, Phase
from suites.nnapi.execution import Execution
from suites.nnapi.goldens import compare
from suites.nnapi.model import Test

_BLAME = "so the fault is in the spec or in our reading of it"


@np.errstate(all="ignore")
def _compared(test: Test, machine: Machine) -> Comparison:
    execution, worst = Execution(test, machine), 0.0
    for number, feed in enumerate(test.feeds, 1):
        outputs = execution.outputs(feed)
        found = Comparison(0.0) if test.expect_failure else compare(test, feed, outputs)
        if found.mismatch:
            return found.within(f"data set {number}") if len(test.feeds) > 1 else found
        worst = max(worst, found.bound_used)
    return Comparison(worst)


def operations_of(test: Test) -> list[Operation]:
    machine = ReferenceMachine()
    _compared(test, machine)
    return list(machine.operations.values())


def check(test: Test, bench: Bench) -> Finding:
    machine = DeviceMachine(bench)
    return replace(_check(test, bench, machine), source=machine.source)


def _check(test: Test, bench: Bench, machine: DeviceMachine) -> Finding:
    bench.enter(Phase.CHECK)
    try:
        reference, refusal = _compared(test, ReferenceMachine()), None
    except Invalid as error:
        if not test.expect_failure:
            raise
        reference, refusal = Comparison(0.0), error
    try:
        device = _compared(test, machine)
    except StrayStore as fault:
        return fault.finding(machine.kernel)
    except Invalid as error:
        if refusal:
            return machine.passed(0.0, (f"rejected, as the spec expects: {error}",))
        # The references got through, so it is the device's results that led here.
        return Finding(Outcome.FAIL, f"after the device's results, {error}", machine.kernel)
    if test.expect_failure:
        return Finding(Outcome.FAIL, "the spec expects a rejection, and the model ran", machine.kernel)
    if device.mismatch:
        whose = (
            f"The reference misses the golden too, {_BLAME}"
            if reference.mismatch
            else "The reference meets the golden"
        )
        return device.failure(machine.kernel, f". {whose}")
    notes = (f"the reference misses the golden: {reference.mismatch}",) if reference.mismatch else ()
    return machine.passed(device.bound_used, notes)
