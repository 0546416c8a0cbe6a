"""What a device can do at best. Each measure is checked first, on the data and sizes that are then timed."""

import time
from collections.abc import Callable
from functools import partial

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.basics import Arithmetic, Copy, Zero
from kernels.devices import DeviceFacts
from kernels.runtime.device import RunTime
from suites.builtin.runtime.case import Speed, SpeedCase
from suites.builtin.runtime.transfers import NAME, GuardedArray
from suites.checking.memory import Memory
from suites.execution.problem import Problem
from suites.execution.runner import CROWDED
from suites.execution.timing import measure
from suites.model.case import Bench, Finding, Outcome, Phase
from suites.model.context import Mode
from suites.model.host import host_memory

_MIB = 1 << 20
_ROW_BYTES = 4 * Copy.width
_TRANSFER_BYTES = 64 * _MIB


def run(case: SpeedCase, bench: Bench) -> Finding:
    facts, timed = bench.device.facts, bench.context.mode is Mode.PERF
    full = timed and facts.kind != "simulator"
    if case.speed is Speed.COPY:
        return Problem(Copy(stream_bytes(facts) // _ROW_BYTES if full else 1), case.id).run(bench)
    if case.speed is Speed.ARITHMETIC:
        # Two rows are sixteen work groups of the widest kernel.
        operation = Arithmetic(2 * facts.compute_units, 2048) if full else Arithmetic(1, 3)
        return Problem(operation, case.id).run(bench)
    if case.speed is Speed.LAUNCH:
        return _launch(case, bench)

    array = GuardedArray(bench, (min(_TRANSFER_BYTES, stream_bytes(facts)) if full else _ROW_BYTES) // 4)
    array.buffers.write(NAME, array.random)
    finding = array.failure("the write", array.random) or Finding(Outcome.PASS, bound_used=0.0)
    if case.speed is Speed.UPLOAD:
        return _timed(
            case, bench, finding, array.random.nbytes, partial(array.buffers.write, NAME, array.random)
        )
    content = np.empty_like(array.random)
    return _timed(case, bench, finding, content.nbytes, partial(array.buffers.read, NAME, content))


def stream_bytes(facts: DeviceFacts) -> int:
    """Of each side of a copy: far beyond the device's caches, where there is room for that."""
    wanted = (128 if facts.kind == "cpu" else 512) * _MIB
    return max(_ROW_BYTES, min(wanted, facts.max_allocation // 2, facts.memory // 8, host_memory() // 32))


def _launch(case: SpeedCase, bench: Bench) -> Finding:
    """From the host's call until it knows that the smallest kernel has finished."""
    problem, device, context = Problem(Zero(1, 1), case.id), bench.device, bench.context
    finding = problem.run(bench)
    if finding.outcome is not Outcome.PASS or context.mode is not Mode.PERF:
        return finding
    plan = context.select(problem.operation, device.facts)[0].plan.with_options(context.build_options)
    memory = Memory(problem.operation.tensors(), problem.data().random[0], device.facts.alignment)
    return _timed(case, bench, finding, 0, partial(device.execute, plan, device.upload(memory.images)))


def _timed(
    case: SpeedCase, bench: Bench, finding: Finding, nbytes: int, work: Callable[[], object]
) -> Finding:
    """By the host's clock, since it is the host that waits."""
    if finding.outcome is not Outcome.PASS or bench.context.mode is not Mode.PERF:
        return finding

    def lap() -> RunTime:
        started = time.perf_counter_ns()
        work()
        return RunTime((time.perf_counter_ns() - started) / 1000, host_clock=True)

    with bench.alone() as is_alone:
        bench.enter(Phase.RUN, finding.kernel)
        timing = measure(case.speed, nbytes, lap)
    return replace(finding, time_us=timing.median_us, timings=(timing,), notes=() if is_alone else (CROWDED,))
