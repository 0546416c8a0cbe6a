"""Puts one kernel's plan on a device, with its tensors in guarded memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Unsupported
from kernels.planning.plan import Plan, Sums
from kernels.runtime.buffers import Buffers
from kernels.runtime.device import RunTime
from kernels.runtime.protection import Side
from kernels.runtime.uninitialised import uninitialised_use
from kernels.selection.selector import Candidate
from suites.checking.accuracy import on_hard_set, on_matrix_units
from suites.checking.checker import Checker
from suites.checking.comparison import DeviceChecker, Tally
from suites.checking.failures import StrayLoad, StrayStore
from suites.checking.generated import Inputs
from suites.checking.hashing import combined, identity_of, token
from suites.checking.memory import Memory, stray_access, suits_device
from suites.execution.generator_probe import probe_generator
from suites.execution.observer import Execution, Observer
from suites.execution.projection import Projection
from suites.execution.room import HOST_COPIES, require_room
from suites.execution.timing import measure
from suites.model.case import Finding, Harness, Outcome, Phase, Timing
from suites.model.data_sets import HardSet
from suites.model.diagnosis import Pattern
from suites.model.digests import Checked

T = TypeVar("T")
Reference = Callable[[Checker], None]


class Work(NamedTuple):
    """What a runner needs to know of launches that are no operation's."""

    tensors: Mapping[str, Tensor]
    flops: int
    definition: str  # All but the data that decides what its results must be.


class Runner:
    """Runs, checks and times one plan. Every suite's kernels go through it."""

    host_copies = HOST_COPIES

    def __init__(self, harness: Harness, kernel: str, plan: Plan, work: Operation | Work) -> None:
        self.kernel, self._harness, self._flops, tensors = kernel, harness, work.flops, work.tensors
        self._observer = harness if isinstance(harness, Observer) else None
        self.source, self.has_atomics = plan.fingerprint(), plan.has_atomics
        self.sums = plan.sums
        self._plan = plan.with_options(harness.context.build_options)
        if self._observer:
            self._plan = self._observer.adapted(self._plan)
        self.traffic = sum(tensor.elements * tensor.dtype.bits for tensor in tensors.values()) // 8
        self._tables = {name: np.array(table, np.int32) for name, table in plan.tables.items()}
        tables = {name: Tensor.of(Role.INPUT, DataType.S32, entry=t.size) for name, t in self._tables.items()}
        self.tensors = {**tensors, **plan.scratch, **tables}
        self._times: list[RunTime] = []
        self._unchecked: list[str] = []
        self._work, self.verified = work, harness.verified
        self.projection: Projection | None = None
        self.digests: list[bytes] = []  # Of its outputs on each of the usual data sets.
        self._methods: set[Checked] = set()
        self.is_users = not all(launch.program.is_built_in for launch in plan.launches)
        # Whether its next data also run with each tensor's start, and not its end, against a protected page.
        self.watches_starts = self.is_users
        harness.reserve(*require_room(self.tensors, harness.device.facts, self.host_copies))

    @property
    def time_us(self) -> float | None:
        return min(time.time_us for time in self._times) or None

    @property
    def notes(self) -> list[str]:
        by_host = any(time.host_clock for time in self._times)
        fault = self._harness.device.matrix_fault
        notes = {
            "the result is empty, so nothing was launched": not self._plan.launches,
            "timed by the host's clock, since the device's event times are impossible": by_host,
            "this driver hides stores outside a buffer": self._harness.device.hides_stray_stores,
            f"{fault}, so other kernels ran": bool(fault),
        }
        return [note for note, applies in notes.items() if applies] + self._unchecked

    def run(
        self, inputs: Inputs, reference: Reference | None = None, exact: bool = False, is_usual: bool = True
    ) -> Iterator[Memory]:
        """The memory after a run, and after a second where the first one's poison might pass for a result.

        `reference` and `exact` let a reproducer tell right outputs from wrong ones.
        """
        given = {**inputs, **self._tables}
        execution = Execution(self.kernel, self._plan, self.tensors, given, reference, exact)
        if self._observer:
            self._observer.notice(execution)
        if not self._harness.device.is_prepared(self._plan):
            self._harness.enter(Phase.BUILD, self.kernel)
            execution.plan = self._plan = self._harness.device.prepare(self._plan)
            self._harness.enter(Phase.FILL, self.kernel, self._flops)
        device = self._harness.device
        watches_starts, self.watches_starts = self.watches_starts and device.can_protect, False
        sides: list[Side] = (
            ["end", "start", "neither"] if watches_starts and self.is_users else ["end", "start"]
        )
        for number, side in enumerate(sides):
            execution.protected = side if device.can_protect else None
            memory, buffers = self._upload(inputs, number % 2, execution.protected)
            self._times.append(self._execute(buffers))
            after, strays, changes = buffers.read_back(), buffers.strays, buffers.changes
            del buffers
            self._harness.enter(Phase.CHECK, self.kernel, self._flops)
            if complaint := self._simulators_complaint(memory):
                execution.strayed = True
                pattern = Pattern.OUTSIDE_BUFFER if complaint.startswith("Invalid") else Pattern.SCATTERED
                raise StrayStore(f"Oclgrind: {complaint}", pattern)
            if fault := memory.take_back(after, changes):
                execution.strayed = True
                raise StrayStore(fault)
            for name in filter(strays.__contains__, self.tensors):
                execution.strayed = True
                raise StrayLoad(stray_access(name, self.tensors[name], strays[name], device.facts.alignment))
            if self._observer:
                execution.outputs = memory.outputs
            if is_usual and not number:
                self.digests.append(memory.digest)
            yield memory
            if not (watches_starts or memory.may_hide_unwritten()):
                break

    def _simulators_complaint(self, memory: Memory) -> str:
        device = self._harness.device
        if not device.simulation:
            return ""
        if (complaint := device.simulation.complaint()) or self._times[1:] or not self.is_users:
            return complaint
        try:
            complaint = uninitialised_use(device, self._plan, memory.images)
        except Unsupported as reason:
            self._unchecked = [f"uninitialised values went unchecked, since {reason}"]
        return complaint

    def check(
        self,
        inputs: Inputs,
        reference: Reference,
        tally: Tally,
        exact: bool = False,
        hard_set: HardSet | None = None,
    ) -> None:
        """Runs it, and holds bits that are not verified to the reference. Raises `WrongResult`."""
        definition = self._work.definition if isinstance(self._work, Work) else repr(self._work)
        identity = token(f"{definition} {exact} {hard_set} {self.sums}".encode(), identity_of(inputs))
        reference, seen = partial(self._under_its_bounds, hard_set, reference), set()
        for memory in self.run(inputs, reference, exact, is_usual=not hard_set):
            if (key := combined((identity, memory.digest))) in seen:
                continue
            seen.add(key)
            if key in self.verified.known:
                self._methods.add(Checked.DIGEST)
                tally.add(self.verified.known[key])
            elif (shown := self._by_projection(identity, inputs, exact, hard_set, memory)) is not None:
                self._methods.add(Checked.PROJECTION)
                tally.add(shown.encoded())
            else:
                self._methods.add(Checked.REFERENCE)
                if key not in self.verified.new:
                    self.verified.new[key] = self._judged(inputs, reference, exact, memory).encoded()
                tally.add(self.verified.new[key])

    def _under_its_bounds(self, hard_set: HardSet | None, reference: Reference, checker: Checker) -> None:
        with on_hard_set(hard_set), on_matrix_units(self.sums is not Sums.F32):
            reference(checker)

    def _judged(self, inputs: Inputs, reference: Reference, exact: bool, memory: Memory) -> Tally:
        reference(checker := DeviceChecker(self.tensors, inputs, memory, tally := Tally(), exact))
        checker.finish()
        return tally

    def _by_projection(
        self, identity: bytes, inputs: Inputs, exact: bool, hard_set: HardSet | None, memory: Memory
    ) -> Tally | None:
        with on_hard_set(hard_set), on_matrix_units(self.sums is not Sums.F32):
            is_right = self.projection and self.projection.accepts(
                identity, inputs, exact, memory, own := Tally()
            )
        return own if is_right else None

    def described(self, finding: Finding) -> Finding:
        """With what ran, the digest of what came out, and how that was checked."""
        # The other methods can only accept, so a failure is not theirs, whatever they accepted before it.
        checked = Checked.of(self._methods) if finding.outcome is Outcome.PASS else Checked.REFERENCE
        return replace(
            finding,
            kernel=self.kernel,
            source=self.source,
            digest=digest_of_all([self]),
            checked=checked,
            has_atomics=self.has_atomics,
            on_matrix_units=self.sums is Sums.MATRIX,
        )

    def measure(self, inputs: Inputs) -> Timing:
        timing = measure(self.kernel, self.traffic, self.loaded(inputs), self.source)
        return replace(timing, on_matrix_units=self.sums is Sums.MATRIX)

    def loaded(self, inputs: Inputs) -> Callable[[], RunTime]:
        """A function that runs the plan once more, for timing."""
        self._harness.enter(Phase.FILL, self.kernel, self._flops)
        return partial(self._execute, self._upload(inputs, 0)[1])

    def _upload(
        self, inputs: Inputs, poison_set: int, protected: Side | None = None
    ) -> tuple[Memory, Buffers]:
        device = self._harness.device
        if device.may_try_generator and any(map(suits_device, self.tensors.values())):
            self._harness.enter(Phase.START)  # Not as the executor starts, since many runs need none.
            probe_generator(device)
            self._harness.enter(Phase.FILL, self.kernel, self._flops)
        given, has_generator = {**inputs, **self._tables}, device.generator is not None
        memory = Memory(self.tensors, given, device.facts.alignment, poison_set, has_generator)
        return memory, device.upload(memory.images, protected)

    def _execute(self, buffers: Buffers) -> RunTime:
        cold = self.is_users and not self._times
        self._harness.enter(Phase.RUN, self.kernel, self._flops, cold)
        return self._harness.device.execute(self._plan, buffers)


def digest_of_all(runners: Iterable[Runner]) -> str | None:
    digests = [digest for runner in runners for digest in runner.digests]
    return combined(digests).hex() if digests else None


def fitting(
    harness: Harness,
    operation: Operation,
    candidates: Iterable[Candidate],
    use: Callable[[Runner], T],
    new_runner: Callable[[Harness, str, Plan, Operation], Runner] = Runner,
) -> Iterator[tuple[Runner, T]]:
    """Each candidate's runner, with what `use` gives for it. Raises `Unsupported` if none fits the device.

    Some of a kernel's needs show only in its plan or once it is built, and it is then passed over.
    """
    lacks, has_fitted = [], False
    for pick in candidates:
        try:
            result = use(runner := new_runner(harness, pick.kernel.name, pick.plan, operation))
        except Unsupported as error:
            lacks.append(f"with {pick.kernel.name}, {error}")
        else:
            has_fitted = True
            yield runner, result
    if not has_fitted:
        raise Unsupported(". ".join(lacks))
