"""Runs cases in disposable processes: as they are, to learn which kernels each uses, and with a mutant."""

import math
import multiprocessing
import os
import resource
import signal
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from kernels.descriptors.registry import FAMILIES
from kernels.errors import ClfarmError, DriverError, Unsupported
from kernels.planning.plan import Program
from kernels.runtime.cache import CacheFolder
from suites.catalog import parse_case
from suites.model.case import Outcome, Phase
from suites.model.digests import VerifiedDigests
from tests.support.harness import LocalHarness

# Deadlines count a process's own seconds on the cores, so that a busy machine causes no timeout.
_COMPILING, _RUNNING, _SLOWDOWN = 40, 8, 10
_STUCK = 300  # By the clock, for a process that waits for ever.
_SIMULATED_FLOPS, _SIMULATED_BYTES, _SIMULATED_ITEMS = 100_000, 400_000, 20_000

# Its processes start from a copy of one that has imported all this, and has loaded no driver.
_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(
    [
        __name__,
        "kernels.selection.library",
        "kernels.runtime.device",
        "suites.execution.problem",
        *(
            f"{package}.{family}"
            for package in ("kernels.builtin", "suites.references")
            for family in FAMILIES
        ),
    ]
)


class Task(NamedTuple):
    case: str
    data: bytes | None
    seconds: float = _COMPILING  # That it takes without a mutant.
    verified: tuple[bytes, ...] = ()


class Result(NamedTuple):
    case: str
    outcome: str  # Or "unbuilt", where a program did not compile.
    message: str = ""
    seconds: float = 0.0
    kernels: frozenset[tuple[Program, str]] = frozenset()
    verified: tuple[bytes, ...] = ()


class _Harness(LocalHarness):
    allowance, building, began = 0.0, 0.0, None

    def enter(self, phase, kernel=None, flops=0, cold=False):
        now = time.process_time()
        self.building += now - (self.began or now)
        self.began = now if phase is Phase.BUILD else None
        signal.setitimer(signal.ITIMER_PROF, self.allowance + _COMPILING * (cold or phase is not Phase.RUN))
        self.refuse(flops > _SIMULATED_FLOPS)

    def reserve(self, on_device, on_host):
        self.refuse(on_device > _SIMULATED_BYTES)

    def refuse(self, is_large):
        if is_large and self.device.simulation:
            raise Unsupported("it is too large for a simulator")


def _attempt(harness, task):
    harness.allowance, harness.building = _RUNNING + _SLOWDOWN * task.seconds, 0.0
    harness.store = VerifiedDigests(task.verified)
    kernels, execute, started = set(), harness.device.execute, time.process_time()

    def noting(plan, buffers):
        harness.refuse(sum(math.prod(launch.global_size) for launch in plan.launches) > _SIMULATED_ITEMS)
        kernels.update((launch.program, launch.entry) for launch in plan.launches)
        return execute(plan, buffers)

    try:
        with mock.patch.object(harness.device, "execute", noting):
            finding = parse_case(task.case, task.data).run(harness)
        outcome, message = str(finding.outcome), finding.message
    except ClfarmError as error:
        is_unbuilt = isinstance(error, DriverError) and str(error).startswith("the build failed")
        outcome, message = "unbuilt" if is_unbuilt else type(error).__name__.lower(), str(error)
    seconds = time.process_time() - started - harness.building
    return Result(
        task.case,
        outcome,
        message[:300],
        seconds,
        frozenset(() if message else kernels),
        harness.store.new_entries(),
    )


def _work(pipe, location, cache, mutant, tasks):
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    # The driver's own cache lasts, and is not sealed, since checksums of all mutants would take too long.
    os.environ.update(location.driver.environment(os.environ), POCL_CACHE_DIR=str(cache / "driver"))
    os.environ.update(POCL_MAX_PTHREAD_COUNT="2", POCL_CPU_MAX_CU_COUNT="2", PYOPENCL_NO_CACHE="1")
    if mutant:
        source = Program.source
        Program.source = lambda program: mutant.applied(source(program))

    from kernels.runtime.platforms import list_devices

    harness = _Harness(list_devices()[location.index], CacheFolder(Path(tempfile.mkdtemp(dir=cache / "own"))))
    pipe.send(None)
    for task in tasks:
        pipe.send(result := _attempt(harness, task))
        if result.outcome not in (Outcome.PASS, Outcome.UNSUPPORTED):
            break
    os._exit(0)


def results_of(tasks, location, cache, mutant=None):
    """In one process, up to the first that goes wrong. No other process may be using the `cache`."""
    (cache / "own").mkdir(parents=True, exist_ok=True)
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_work, args=(theirs, location, cache, mutant, tasks), daemon=True)
    process.start()
    theirs.close()
    results = []
    try:
        ours.recv()  # The driver has loaded, so what goes wrong from here on is a case's doing.
        for task in tasks:
            results.append(_next_result(task, ours, process))
            if results[-1].outcome not in (Outcome.PASS, Outcome.UNSUPPORTED):
                break
    finally:
        process.kill()
        process.join()
    return results


def _next_result(task, pipe, process):
    try:
        return pipe.recv() if pipe.poll(_STUCK) else Result(task.case, Outcome.TIMEOUT)
    except EOFError:
        process.join()
        outcome = Outcome.TIMEOUT if process.exitcode == -signal.SIGPROF else Outcome.CRASH
        return Result(task.case, outcome, f"exit status {process.exitcode}")
