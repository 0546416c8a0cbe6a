"""Checks the entrants of a heat, and then times them."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.tensor import Operation, Role
from kernels.errors import Unimplemented
from kernels.runtime.device import RunTime
from kernels.selection.selector import select
from suites.catalog import parse_case
from suites.checking.checker import Arrays, Checker
from suites.checking.memory import Memory
from suites.execution.problem import Data, Problem
from suites.execution.runner import CROWDED, Stage, require_room
from suites.execution.timing import measure
from suites.model.case import Bench, Finding, Lowered, Outcome, Phase, Timing
from suites.references import REFERENCES
from suites.tuning.case import Entrant, Heat

_ROUNDS = 3  # Of a final, in which the entrants take turns, so that a slow spell hits them alike.
_MOST_KEPT_BYTES = 1 << 29


@dataclass(slots=True)
class _Course:
    """What the heats of one problem share in an executor, since the reference costs more than they do."""

    latest: ClassVar["_Course | None"] = None

    problem: Problem
    data: Data
    right: set[bytes] = field(default_factory=set)  # The hashes of outputs that have passed.

    @classmethod
    def of(cls, problem: Problem) -> "_Course":
        if cls.latest and cls.latest.problem == problem:
            return cls.latest
        cls.latest = None
        course = cls(problem, problem.data())
        sets = (*course.data.random, course.data.exact or {})
        if sum(array.nbytes for arrays in sets for array in arrays.values()) <= _MOST_KEPT_BYTES:
            cls.latest = course
        return course


class _Lane(Stage):
    """It holds back from the audit what equals, bit for bit, outputs that have passed it."""

    def passes(self, course: _Course) -> Finding:
        self._right, self._seen = course.right, list[bytes]()
        finding = course.problem.check(self, course.data)
        if finding.outcome is Outcome.PASS:
            course.right.update(self._seen)
        return finding

    def run(
        self, inputs: Arrays, reference: Callable[[Checker], None] | None = None, exact: bool = False
    ) -> Iterator[Memory]:
        for poison_set, memory in enumerate(super().run(inputs, reference, exact)):
            digest = hashlib.sha256(f"{id(inputs)} {poison_set}".encode())
            for output in memory.outputs.values():
                digest.update(np.ascontiguousarray(output).reshape(-1).view(np.uint8).data)
            self._seen.append(digest.digest())
            if self._seen[-1] not in self._right:
                yield memory


def race(heat: Heat, bench: Bench) -> Finding:
    case = parse_case(heat.case, heat.data)
    assert isinstance(case, Lowered)
    operation = case.operations()[heat.operation]
    if operation.name not in REFERENCES:
        raise Unimplemented(f"{operation.name} is checked only as a part of its spec, and cannot be tuned")
    if not any(tensor.elements for tensor in operation.tensors().values() if tensor.role is not Role.INPUT):
        raise Unimplemented("its result is empty, so there is nothing to time")
    bench.enter(Phase.FILL, None, operation.flops)
    require_room(operation.tensors(), bench.device.facts)
    lanes = [_lane(entrant, operation, bench) for entrant in heat.entrants]
    with np.errstate(all="ignore"):  # Poison is NaN, and an exact result has a bound of zero.
        course = _Course.of(Problem(operation, heat.case))
        for lane in lanes:
            if (finding := lane.passes(course)).outcome is not Outcome.PASS:
                return finding
    with bench.alone() as is_alone:
        runs = [lane.loaded(course.data.random[0]) for lane in lanes]
        timings = _timings(lanes, runs, heat.hopeless_us)
    notes = () if is_alone else (CROWDED,)
    return replace(finding, time_us=timings[0].median_us, timings=timings, notes=finding.notes + notes)


def _lane(entrant: Entrant, operation: Operation, bench: Bench) -> _Lane:
    [candidate] = select(operation, bench.device.facts, bench.context.kernels(), entrant.variant)
    if candidate.source != entrant.source:
        raise Unimplemented(f"this worker's clfarm has another source of {entrant.variant.kernel}")
    return _Lane(bench, str(entrant.variant), candidate.plan, operation.tensors(), operation.flops)


def _timings(
    lanes: Sequence[Stage], runs: Sequence[Callable[[], RunTime]], hopeless_us: float | None
) -> tuple[Timing, ...]:
    if len(lanes) == 1 and hopeless_us and (lanes[0].time_us or 0) > hopeless_us:
        lap = runs[0]()
        if lap.time_us > hopeless_us:
            return (Timing(lanes[0].kernel, lap.time_us, 0.0, 1, lanes[0].traffic, lap.host_clock),)
    rounds = [
        [measure(lane.kernel, lane.traffic, run, lane.source) for lane, run in zip(lanes, runs, strict=True)]
        for _ in range(_ROUNDS if lanes[1:] else 1)
    ]
    return tuple(
        sorted(own, key=lambda one: one.median_us)[len(own) // 2] for own in zip(*rounds, strict=True)
    )
