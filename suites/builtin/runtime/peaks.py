"""What a device can do at best. Each measure is checked first, on the data and sizes that are then timed."""

import time
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from kernels.descriptors.basics import Arithmetic, Copy
from kernels.devices import DeviceFacts
from kernels.errors import Unimplemented
from kernels.runtime.device import RunTime
from suites.builtin.runtime.speed import SMALL_PROBLEMS, Speed
from suites.builtin.runtime.transfers import NAME, GuardedArray
from suites.checking.memory import Memory
from suites.execution.problem import Problem
from suites.execution.timing import measure, timed
from suites.model.case import Finding, Harness, Outcome, Phase, Timing
from suites.model.context import Mode
from suites.model.host import host_memory

_MATRIX_KERNEL = "arithmetic_matrix"
_MIB = 1 << 20
_ROW_BYTES = 4 * Copy.width
_TRANSFER_BYTES = 64 * _MIB


def run(speed: Speed, seed: str, harness: Harness) -> Finding:
    facts, is_timed = harness.device.facts, harness.context.mode is Mode.PERF
    full = is_timed and facts.kind != "simulator"
    if speed is Speed.COPY:
        operation = Copy(stream_bytes(facts) // _ROW_BYTES) if full else SMALL_PROBLEMS[speed]
        return Problem(operation, seed).run(harness)
    if speed is Speed.ARITHMETIC:
        # Two rows are sixteen work groups of the widest kernel.
        operation = Arithmetic(2 * facts.compute_units, 2048) if full else SMALL_PROBLEMS[speed]
        return Problem(operation, seed).run(harness)
    if speed is Speed.MATRIX:
        if fault := harness.device.matrix_fault:
            return Finding(Outcome.FAIL, fault, _MATRIX_KERNEL)
        if harness.context.kernel not in (None, _MATRIX_KERNEL):
            raise Unimplemented(f"the case is for {_MATRIX_KERNEL}, not {harness.context.kernel}")
        operation = Arithmetic(2 * facts.compute_units, 32768) if full else SMALL_PROBLEMS[speed]
        return Problem(operation, seed, _MATRIX_KERNEL).run(harness)
    if speed is Speed.LAUNCH:
        return _launch(speed, seed, harness)

    array = GuardedArray(harness, (min(_TRANSFER_BYTES, stream_bytes(facts)) if full else _ROW_BYTES) // 4)
    array.buffers.write(NAME, array.random)
    finding = array.failure("the write", array.random) or Finding(Outcome.PASS, bound_used=0.0)
    transfer = array.buffers.write if speed is Speed.UPLOAD else array.buffers.read
    return _timed(speed, harness, finding, array.random.nbytes, partial(transfer, NAME, array.random))


def stream_bytes(facts: DeviceFacts) -> int:
    """Of each side of a copy: far beyond the device's caches, where there is room for that."""
    wanted = (128 if facts.kind == "cpu" else 512) * _MIB
    return max(_ROW_BYTES, min(wanted, facts.max_allocation // 2, facts.memory // 8, host_memory() // 32))


def _launch(speed: Speed, seed: str, harness: Harness) -> Finding:
    """From the host's call until it knows that the smallest kernel has finished."""
    problem, device, context = Problem(SMALL_PROBLEMS[speed], seed), harness.device, harness.context
    finding = problem.run(harness)
    if finding.outcome is not Outcome.PASS or context.mode is not Mode.PERF:
        return finding
    plan = context.select(problem.operation, device.facts)[0].plan.with_options(context.build_options)
    memory = Memory(problem.operation.tensors, problem.data().random[0], device.facts.alignment)
    return _timed(speed, harness, finding, 0, partial(device.execute, plan, device.upload(memory.images)))


def _timed(
    speed: Speed, harness: Harness, finding: Finding, nbytes: int, work: Callable[[], object]
) -> Finding:
    """By the host's clock, since it is the host that waits."""
    if finding.outcome is not Outcome.PASS or harness.context.mode is not Mode.PERF:
        return finding

    def run_once() -> RunTime:
        started = time.perf_counter_ns()
        work()
        return RunTime((time.perf_counter_ns() - started) / 1000, host_clock=True)

    def measure_all() -> list[Timing]:
        harness.enter(Phase.RUN, finding.kernel)
        return [measure(speed, nbytes, run_once)]

    return timed(replace(finding, notes=()), harness, measure_all)
