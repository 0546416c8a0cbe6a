"""Both checks of a generated test: the device against the goldens, and our references against them too."""

from functools import cache, partial

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from kernels.errors import Invalid
from suites.checking.failures import WrongResult
from suites.checking.golden import Deviation
from suites.checking.hashing import token
from suites.graph.backends import Backend, DeviceBackend, ReferenceBackend
from suites.model.case import Finding, Harness, Outcome, Phase
from suites.model.digests import Checked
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


def check(test: Test, data: bytes, harness: Harness) -> Finding:
    """`data` is the test as it is encoded, with its goldens."""
    backend = DeviceBackend(harness)
    finding = _check(test, data, harness, backend)
    return replace(
        finding, source=backend.source, digest=backend.digest, checked=finding.checked or Checked.REFERENCE
    )


def _by_references(test: Test, harness: Harness) -> tuple[Deviation, Invalid | None]:
    """With their refusal, where the spec expects one."""
    harness.enter(Phase.CHECK)
    try:
        return _run_and_compare(test, ReferenceBackend()), None
    except Invalid as error:
        if not test.expect_failure:
            raise
        return Deviation(0.0), error


def _check(test: Test, data: bytes, harness: Harness, backend: DeviceBackend) -> Finding:
    by_references, verified = cache(partial(_by_references, test, harness)), harness.verified
    if not verified.known:  # It may be invalid, and then no kernel is to run.
        by_references()
    try:
        device = _run_and_compare(test, backend)
    except WrongResult as fault:
        by_references()
        return fault.finding(backend.kernel)
    except Invalid as error:
        if by_references()[1]:
            return backend.passed(0.0, (f"rejected, as the spec expects: {error}",))
        # The references got through, so it is the device's results that led here.
        return Finding(Outcome.FAIL, f"after the device's results, {error}", backend.kernel)
    if test.expect_failure:
        return Finding(Outcome.FAIL, "the spec expects a rejection, and the model ran", backend.kernel)
    key = token(data, str(backend.digest).encode())
    miss = verified.known[key].decode() if key in verified.known else by_references()[0].mismatch or ""
    if device.mismatch:
        return device.failure(backend.kernel, f". {_BOTH_MISS if miss else 'The reference meets the golden'}")
    finding = backend.passed(device.bound_used, (f"the reference misses the golden: {miss}",) if miss else ())
    if key in verified.known:
        return replace(finding, checked=Checked.DIGEST)
    verified.new[key] = miss.encode()
    return finding
