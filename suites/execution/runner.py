"""Puts one kernel's plan on a device, with its tensors in guarded memory."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from kernels.descriptors.operation import Operation
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.devices import DeviceFacts
from kernels.errors import Unsupported
from kernels.planning.plan import Plan
from kernels.runtime.buffers import Buffers
from kernels.runtime.device import RunTime
from kernels.runtime.protection import Side
from kernels.selection.selector import Candidate
from suites.checking.checker import Arrays, Checker
from suites.checking.comparison import DeviceChecker, Tally
from suites.checking.failures import StrayLoad, StrayStore
from suites.checking.memory import Memory, band_size, stays_on_device, stray_access
from suites.execution.observer import Execution, Observer
from suites.execution.timing import measure
from suites.model.case import Harness, Phase, Timing
from suites.model.diagnosis import Pattern
from suites.model.host import host_memory

# The inputs, their images, a CPU device's buffers, the read-back, and the reference's float64 parts.
_HOST_COPIES = 5
_HOST_BYTES = host_memory()
T = TypeVar("T")


class Work(NamedTuple):
    """What a runner needs to know of launches that are no operation's."""

    tensors: Mapping[str, Tensor]
    flops: int


class Runner:
    """Runs, checks and times one plan. Every suite's kernels go through it."""

    def __init__(self, harness: Harness, kernel: str, plan: Plan, work: Operation | Work) -> None:
        self.kernel, self._harness, self._flops, tensors = kernel, harness, work.flops, work.tensors
        self._observer = harness if isinstance(harness, Observer) else None
        self.source = plan.fingerprint()
        self._plan = plan.with_options(harness.context.build_options)
        if self._observer:
            self._plan = self._observer.adapted(self._plan)
        self.traffic = sum(tensor.elements * tensor.dtype.size for tensor in tensors.values())
        self._tables = {name: np.array(table, np.int32) for name, table in plan.tables.items()}
        tables = {name: Tensor.of(Role.INPUT, DataType.S32, entry=t.size) for name, t in self._tables.items()}
        self.tensors = {**tensors, **plan.scratch, **tables}
        self._times: list[RunTime] = []
        self._unchecked: list[str] = []
        self.is_users = not all(launch.program.is_built_in for launch in plan.launches)
        # Whether its next data also run with each tensor's start, and not its end, against a protected page.
        self.watches_starts = self.is_users
        harness.reserve(*require_room(self.tensors, harness.device.facts))

    @property
    def time_us(self) -> float | None:
        return min(time.time_us for time in self._times) or None

    @property
    def notes(self) -> list[str]:
        by_host = any(time.host_clock for time in self._times)
        notes = {
            "the result is empty, so nothing was launched": not self._plan.launches,
            "timed by the host's clock, since the device's event times are impossible": by_host,
            "this driver hides stores outside a buffer": self._harness.device.hides_stray_stores,
        }
        return [note for note, applies in notes.items() if applies] + self._unchecked

    def run(
        self, inputs: Arrays, reference: Callable[[Checker], None] | None = None, exact: bool = False
    ) -> Iterator[Memory]:
        """The memory after a run, and after a second where the first one's poison might pass for a result.

        The last two arguments let a reproducer tell right outputs from wrong ones.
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
            after, strays = buffers.read_back(), buffers.strays
            del buffers
            self._harness.enter(Phase.CHECK, self.kernel, self._flops)
            if complaint := self._simulators_complaint(memory):
                execution.strayed = True
                pattern = Pattern.OUTSIDE_BUFFER if complaint.startswith("Invalid") else Pattern.SCATTERED
                raise StrayStore(f"Oclgrind: {complaint}", pattern)
            if fault := memory.take_back(after):
                execution.strayed = True
                raise StrayStore(fault)
            for name in filter(strays.__contains__, self.tensors):
                execution.strayed = True
                raise StrayLoad(stray_access(name, self.tensors[name], strays[name], device.facts.alignment))
            execution.outputs = memory.outputs
            yield memory
            if not (watches_starts or memory.may_hide_unwritten()):
                break

    def _simulators_complaint(self, memory: Memory) -> str:
        device = self._harness.device
        if not device.simulation:
            return ""
        if (complaint := device.simulation.complaint()) or self._times[1:]:
            return complaint
        self._harness.enter(Phase.RUN, self.kernel, self._flops, cold=True)
        try:
            complaint = device.uninitialised_use(self._plan, memory.images)
        except Unsupported as reason:
            self._unchecked = [f"uninitialised values went unchecked, since {reason}"]
        self._harness.enter(Phase.CHECK, self.kernel, self._flops)
        return complaint

    def check(
        self, inputs: Arrays, reference: Callable[[Checker], None], tally: Tally, exact: bool = False
    ) -> None:
        """Runs it and holds its outputs to the reference. Raises `WrongResult`."""
        checked = None
        for memory in self.run(inputs, reference, exact):
            if checked is None or not memory.has_outputs_of(checked):
                checker = DeviceChecker(self.tensors, inputs, checked := memory, tally, exact)
                reference(checker)
                checker.finish()

    def measure(self, inputs: Arrays) -> Timing:
        return measure(self.kernel, self.traffic, self.loaded(inputs), self.source)

    def loaded(self, inputs: Arrays) -> Callable[[], RunTime]:
        """A function that runs the plan once more, for timing."""
        self._harness.enter(Phase.FILL, self.kernel, self._flops)
        return partial(self._execute, self._upload(inputs, 0)[1])

    def _upload(
        self, inputs: Arrays, poison_set: int, protected: Side | None = None
    ) -> tuple[Memory, Buffers]:
        device = self._harness.device
        memory = Memory(self.tensors, {**inputs, **self._tables}, device.facts.alignment, poison_set)
        return memory, device.upload(memory.images, protected)

    def _execute(self, buffers: Buffers) -> RunTime:
        cold = self.is_users and not self._times
        self._harness.enter(Phase.RUN, self.kernel, self._flops, cold)
        return self._harness.device.execute(self._plan, buffers)


def fitting(
    harness: Harness, operation: Operation, candidates: Iterable[Candidate], use: Callable[[Runner], T]
) -> Iterator[tuple[Runner, T]]:
    """Each candidate's runner, with what `use` gives for it. Raises `Unsupported` if none fits the device.

    Some of a kernel's needs show only in its plan or once it is built, and it is then passed over.
    """
    lacks, has_fitted = [], False
    for pick in candidates:
        try:
            result = use(runner := Runner(harness, pick.kernel.name, pick.plan, operation))
        except Unsupported as error:
            lacks.append(f"with {pick.kernel.name}, {error}")
        else:
            has_fitted = True
            yield runner, result
    if not has_fitted:
        raise Unsupported(". ".join(lacks))


def require_room(tensors: Mapping[str, Tensor], device: DeviceFacts) -> tuple[int, int]:
    """Gives the bytes that they take on the device, and on the host."""
    sizes = {name: t.nbytes + 2 * band_size(t, device.alignment) for name, t in tensors.items()}
    for name, tensor in tensors.items():
        if (elements := tensor.nbytes // tensor.dtype.size) >= 2**31:
            raise Unsupported(f"{name} has {elements:,} elements, more than a 32-bit index reaches")
    largest, total = max(sizes, key=sizes.__getitem__), sum(sizes.values())
    kept = sum(tensor.nbytes for tensor in tensors.values() if stays_on_device(tensor))
    on_host = _HOST_COPIES * (total - kept) + kept  # A device may have no memory of its own.
    for what, size, limit, whose in (
        (largest, sizes[largest], device.max_allocation, "the device's largest buffer is"),
        ("the case", total, device.memory, "the device has"),
        ("checking the case", on_host, _HOST_BYTES, "the host has"),
    ):
        if size > limit:
            raise Unsupported(f"{what} takes {size / 2**30:.1f} GiB, and {whose} {limit / 2**30:.1f} GiB")
    return total, on_host
