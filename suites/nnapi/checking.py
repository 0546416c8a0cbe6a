"""Both checks of a generated test: the device against the goldens, and our references against them too."""

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from kernels.errors import Invalid
from suites.checking.failures import WrongResult
from suites.checking.golden import Deviation
from suites.graph.backends import Backend, DeviceBackend, ReferenceBackend
from suites.model.case import Finding, Harness, Outcome, Phase
from suites.nnapi.goldens import compare
from suites.nnapi.model import Test
from suites.nnapi.runner import GraphRunner

_BOTH_MISS = "The reference misses the golden too, so the fault is in the spec or in our reading of it"


@np.errstate(all="ignore")
def _run_and_compare(test: Test, backend: Backend) -> Deviation:
    runner, worst = GraphRunner(test, backend), 0.0
    for number, feed in enumerate(test.feeds, 1):
        outputs = runner.outputs(feed)
        found = Deviation(0.0) if test.expect_failure else compare(test, feed, outputs)
        if found.mismatch:
            return found.within(f"data set {number}") if len(test.feeds) > 1 else found
        worst = max(worst, found.bound_used)
    return Deviation(worst)


def operations_of(test: Test) -> list[Operation]:
    backend = ReferenceBackend()
    _run_and_compare(test, backend)
    return list(backend.operations)


def check(test: Test, harness: Harness) -> Finding:
    backend = DeviceBackend(harness)
    return replace(_check(test, harness, backend), source=backend.source)


def _check(test: Test, harness: Harness, backend: DeviceBackend) -> Finding:
    harness.enter(Phase.CHECK)
    try:
        reference, refusal = _run_and_compare(test, ReferenceBackend()), None
    except Invalid as error:
        if not test.expect_failure:
            raise
        reference, refusal = Deviation(0.0), error
    try:
        device = _run_and_compare(test, backend)
    except WrongResult as fault:
        return fault.finding(backend.kernel)
    except Invalid as error:
        if refusal:
            return backend.passed(0.0, (f"rejected, as the spec expects: {error}",))
        # The references got through, so it is the device's results that led here.
        return Finding(Outcome.FAIL, f"after the device's results, {error}", backend.kernel)
    if test.expect_failure:
        return Finding(Outcome.FAIL, "the spec expects a rejection, and the model ran", backend.kernel)
    if device.mismatch:
        about_reference = _BOTH_MISS if reference.mismatch else "The reference meets the golden"
        return device.failure(backend.kernel, f". {about_reference}")
    notes = (f"the reference misses the golden: {reference.mismatch}",) if reference.mismatch else ()
    return backend.passed(device.bound_used, notes)
