"""Runs an operation on a device and checks it: select, fill, build, run, compare."""

import os
from collections.abc import Mapping
from functools import partial

import numpy as np
from msgspec import Struct

from kernels.descriptors.tensor import Operation, Tensor
from kernels.devices import DeviceFacts
from kernels.errors import CheckerError, Unsupported
from kernels.selector import select
from suites.case import Bench, Finding, Outcome, Phase
from suites.checking.audit import Audit, Mismatch, Tally
from suites.checking.fill import Draw, telling_data
from suites.checking.memory import Memory, band_size
from suites.checking.tape import Arrays
from suites.references import REFERENCES

# The inputs, their images, a CPU device's buffers, the read-back, and the reference's float64 parts.
_HOST_COPIES = 5


class Problem(Struct, frozen=True):
    """What most cases come down to. The seed alone decides the data."""

    operation: Operation
    seed: str

    def data(self) -> tuple[list[Arrays], list[str]]:
        """The data sets, and notes on what they cannot show."""
        reference = REFERENCES[self.operation.name]
        fill = partial(reference.fill, self.operation)
        if not reference.may_degenerate(self.operation):
            return [fill(Draw(self.seed, 0))], []
        return telling_data(self.operation.tensors(), self.seed, fill, partial(reference.run, self.operation))

    @np.errstate(all="ignore")  # Poison is NaN, and an exact result has a bound of zero.
    def run(self, bench: Bench) -> Finding:
        operation, device = self.operation, bench.device
        operation.validate()
        kernel = select(operation, device.facts)
        enter = partial(bench.enter, kernel=kernel.name, flops=operation.flops)
        finding = partial(Finding, kernel=kernel.name, flops=operation.flops)

        enter(Phase.FILL)
        _require_room(operation.tensors(), device.facts)
        plan = kernel.plan(operation)
        tensors = operation.tensors() | plan.scratch
        _require_room(tensors, device.facts)
        data_sets, notes = self.data()
        if not data_sets:
            raise CheckerError("every draw of data overflows f32 or shows nothing")
        if not device.is_prepared(plan):
            enter(Phase.BUILD)
            device.prepare(plan)

        tally, times = Tally(), []
        for inputs in data_sets:
            for dose in (0, 1):
                memory = Memory(tensors, inputs, device.facts.alignment, dose)
                enter(Phase.RUN)
                execution = device.execute(plan, memory.images)
                times.append(execution.time_us)
                enter(Phase.CHECK)
                if fault := memory.take_back(execution.buffers):
                    return finding(Outcome.FAIL, fault, memory_fault=True)
                audit = Audit(tensors, inputs, memory, tally)
                try:
                    REFERENCES[operation.name].run(operation, audit)
                except Mismatch as mismatch:
                    return finding(Outcome.FAIL, str(mismatch), bound_used=mismatch.bound_used)
                audit.finish()
                if not memory.may_hide_unwritten():
                    break
        notes += tally.conclude()
        if execution.host_clock:
            notes.append("timed by the host's clock, since the device's event times are impossible")
        return finding(Outcome.PASS, bound_used=tally.bound_used, time_us=min(times), notes=tuple(notes))


def _require_room(tensors: Mapping[str, Tensor], device: DeviceFacts) -> None:
    sizes = {name: t.nbytes + 2 * band_size(t, device.alignment) for name, t in tensors.items()}
    for name, tensor in tensors.items():
        if tensor.elements >= 2**31:
            raise Unsupported(f"{name} has {tensor.elements:,} elements, more than a 32-bit index reaches")
    largest, total = max(sizes, key=sizes.__getitem__), sum(sizes.values())
    host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for what, size, limit, whose in (
        (largest, sizes[largest], device.max_allocation, "the device's largest buffer is"),
        ("the case", total, device.memory, "the device has"),
        ("checking the case", _HOST_COPIES * total, host, "the host has"),
    ):
        if size > limit:
            raise Unsupported(f"{what} takes {size / 2**30:.1f} GiB, and {whose} {limit / 2**30:.1f} GiB")
