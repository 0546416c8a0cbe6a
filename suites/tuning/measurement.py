"""Checks the contenders of a measurement, and then times them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import Role
from kernels.errors import Unimplemented
from kernels.selection.selector import select
from suites.checking.generated import Inputs
from suites.execution.data import DataSets
from suites.execution.problem import Problem
from suites.execution.projection import Projection
from suites.execution.room import require_room
from suites.execution.runner import Runner
from suites.execution.timing import measure, timed
from suites.kernel_tests.case import KernelTestCase
from suites.kernel_tests.execution import PreparedTest
from suites.model.case import Finding, Harness, Outcome, Phase, Timing
from suites.model.context import Context
from suites.model.digests import VerifiedDigests
from suites.tuning.request import Contender, Measurement

_ROUNDS = 3  # Of a final, in which the contenders take turns, so that a slow spell hits them alike.
_MOST_KEPT_BYTES = 1 << 29


@dataclass(slots=True)
class _SharedData:
    """What one problem's measurements share in an executor, since the reference costs more than they do."""

    latest: ClassVar["_SharedData | None"] = None

    problem: Problem
    data: DataSets
    projection: Projection | None
    verified: VerifiedDigests = field(default_factory=VerifiedDigests)

    @classmethod
    def of(cls, problem: Problem, context: Context) -> "_SharedData":
        if cls.latest and cls.latest.problem == problem:
            return cls.latest
        cls.latest = None
        shared = cls(problem, problem.data(for_matrix_units=True), problem.projection(context))
        sets, tensors = len(shared.data.random) + bool(shared.data.exact), problem.operation.tensors
        if sets * sum(tensors[name].nbytes for name in shared.data.random[0]) <= _MOST_KEPT_BYTES:
            cls.latest = shared
        return shared


def check_and_time(measurement: Measurement, operation: Operation, harness: Harness) -> Finding:
    if not any(tensor.elements for tensor in operation.tensors.values() if tensor.role is not Role.INPUT):
        raise Unimplemented("its result is empty, so there is nothing to time")
    harness.enter(Phase.FILL, None, operation.flops)
    require_room(operation.tensors, harness.device.facts)
    runners = [_runner(contender, operation, harness) for contender in measurement.contenders]
    with np.errstate(all="ignore"):  # Poison is NaN, and an exact result has a bound of zero.
        shared = _SharedData.of(Problem(operation, measurement.case), harness.context)
        for runner in runners:
            runner.verified, runner.projection = shared.verified, shared.projection
            if (finding := shared.problem.check(runner, shared.data)).outcome is not Outcome.PASS:
                return finding
    loads = [(runner, shared.data.random[0]) for runner in runners]
    return timed(finding, harness, lambda: _timings(loads, measurement.hopeless_us))


def check_and_time_test(measurement: Measurement, case: KernelTestCase, harness: Harness) -> Finding:
    loads = []
    for contender in measurement.contenders:
        test = PreparedTest(case, harness, contender.variant.tunables)
        if (finding := test.check()).outcome is not Outcome.PASS:
            return finding
        if not finding.time_us:
            raise Unimplemented("its result is empty, so there is nothing to time")
        loads.append((test.runner, test.inputs(0)))
    return timed(finding, harness, lambda: _timings(loads, measurement.hopeless_us))


def _runner(contender: Contender, operation: Operation, harness: Harness) -> Runner:
    [candidate] = select(operation, harness.device.facts, harness.context.kernels(), contender.variant)
    if candidate.source != contender.source:
        raise Unimplemented(f"this worker's clfarm has another source of {contender.variant.kernel}")
    return Runner(harness, str(contender.variant), candidate.plan, operation)


def _timings(loads: Sequence[tuple[Runner, Inputs]], hopeless_us: float | None) -> tuple[Timing, ...]:
    runners, runs = [runner for runner, _ in loads], [runner.loaded(inputs) for runner, inputs in loads]
    if len(runners) == 1 and hopeless_us and (runners[0].time_us or 0) > hopeless_us:
        once = runs[0]()
        if once.time_us > hopeless_us:
            return (Timing(runners[0].kernel, once.time_us, 0.0, 1, runners[0].traffic, once.host_clock),)
    timings: list[list[Timing]] = [[] for _ in runners]
    for _ in range(_ROUNDS if runners[1:] else 1):
        for own, runner, run in zip(timings, runners, runs, strict=True):
            own.append(measure(runner.kernel, runner.traffic, run, runner.source))
    return tuple(sorted(own, key=lambda timing: timing.median_us)[len(own) // 2] for own in timings)
