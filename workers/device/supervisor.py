"""Runs trials in an executor, under a deadline for every phase, and outlives whatever happens there."""

import hashlib
import os
import select
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import msgspec

from kernels.errors import ClfarmError, DriverError
from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context
from workers import processes
from workers.executor.channel import (
    DUMP_SIGNAL,
    Channel,
    Command,
    CommandFinished,
    PhaseEntered,
    ProbeDevice,
    Reply,
    RunTrial,
    StartDevice,
)
from workers.processes import TICK_SECONDS
from workers.protocol import DeviceLocation, Evidence, Report, Trial

_RUN_SECONDS = 60.0
_SLOWEST_FLOPS = 1e9  # A second, on any device that is worth waiting for.
_LEAST_SECONDS = {
    Phase.START: 120.0,
    Phase.BUILD: 120.0,
    Phase.FILL: 600.0,
    Phase.CHECK: 600.0,
    Phase.WAIT: 600.0,
}
_COLD_SECONDS = 3.0  # For what a driver compiles at a kernel's first launch.
_KEPT_BYTES = 8192

EXECUTOR_DEFAULTS = {
    # The references' matrices are mostly small, and BLAS threads that spin starve a CPU device.
    "OPENBLAS_NUM_THREADS": "1",
    # Or glibc gives each large temporary array back, and every page of the next one faults.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}

_DOING = {
    Phase.START: "while loading and probing the driver",
    Phase.WAIT: "while waiting for its turn",
    Phase.FILL: "while making the inputs",
    Phase.BUILD: "while building",
    Phase.RUN: "while running",
    Phase.CHECK: "while checking the results",
}


class DriverChanged(ClfarmError):
    """A new executor has loaded another version of the driver than the unit is known by."""


def time_limit(step: PhaseEntered, timeout: float | None) -> float:
    """Seconds for a phase. The user's timeout is for the device, so a cold compiler cannot use it up."""
    for_the_work = step.flops / _SLOWEST_FLOPS
    if step.phase is Phase.RUN:
        return (timeout or _RUN_SECONDS + for_the_work) + _COLD_SECONDS * step.cold
    return max(timeout or 0.0, _LEAST_SECONDS[step.phase] + for_the_work)


class _ExecutorProcess:
    """One executor, and the ends of what it printed."""

    def __init__(self, device: DeviceLocation) -> None:
        ours, theirs = socket.socketpair()
        self.backtrace = tempfile.TemporaryFile()  # noqa: SIM115
        environment = device.driver.environment({**EXECUTOR_DEFAULTS, **os.environ})
        with theirs:
            self.popen = processes.spawn(
                "workers.executor",
                environment,
                stdin=theirs,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[self.backtrace.fileno()],
            )
        assert self.popen.stdout
        self._pipe = self.popen.stdout
        os.set_blocking(self._pipe.fileno(), False)
        self.channel = Channel(ours, Reply)
        self.output = b""
        self.context: Context | None = None  # The one that it has.
        self.driver: str | None = None
        self._watched = [ours.fileno(), self._pipe.fileno()]

    def listen(self, seconds: float) -> list[Reply]:
        ready = select.select(self._watched, [], [], max(0.0, seconds))[0]
        if self._pipe.fileno() in ready and not self._drain():
            self._watched.remove(self._pipe.fileno())
        return self.channel.receive() if self.channel.connection.fileno() in ready else []

    def _drain(self) -> bool:
        with suppress(BlockingIOError):
            data = os.read(self._pipe.fileno(), 1 << 16)
            self.output = (self.output + data)[-_KEPT_BYTES:]
            return bool(data)
        return True

    def collect_evidence(self, phase: Phase, hung: bool) -> tuple[str, Evidence]:
        """How it ended, and what it left."""
        if hung:
            self.popen.send_signal(DUMP_SIGNAL)
        with suppress(subprocess.TimeoutExpired):
            self.popen.wait(0.2 if hung else 2.0)
        status = self.popen.returncode
        self._drain()
        backtrace = os.pread(self.backtrace.fileno(), _KEPT_BYTES, 0).decode(errors="replace")
        backtrace = backtrace.partition("\nExtension modules:")[0].strip()
        stderr = self.output.decode(errors="replace")
        return processes.describe_exit(status), Evidence(
            phase, processes.signal_name(status), backtrace, stderr
        )

    def end(self) -> None:
        processes.kill(self.popen)
        for handle in (self.channel.connection, self._pipe, self.backtrace):
            handle.close()


class Supervisor:
    """Call it only from threads that never end: an executor dies with the thread that started it."""

    def __init__(self, device: DeviceLocation, caches: Path, threads: int = 1) -> None:
        self._device, self._threads = device, threads
        driver = hashlib.sha256(f"{device.facts.platform_version} {device.facts.driver}".encode()).hexdigest()
        self._cache = caches / f"{device.facts.model}-{driver[:8]}"
        self._process: _ExecutorProcess | None = None
        self.step = PhaseEntered(Phase.START, None, 0)

    @property
    def has_executor(self) -> bool:
        return self._process is not None

    def start(self, tick: Callable[[], None] = lambda: None) -> None:
        """Have an executor that passed the probe, or raise `DriverError` or `DriverChanged`."""
        if self._process and self._process.popen.poll() is None:
            return
        self.stop()
        process = self._process = _ExecutorProcess(self._device)
        command = StartDevice(self._device, str(self._cache), process.backtrace.fileno(), self._threads)
        finding, evidence = self._exchange(command, Phase.START, None, tick)
        if process.driver not in (None, self._device.facts.driver):
            self.stop()
            raise DriverChanged(f"the driver has turned into {process.driver}")
        if finding.outcome is not Outcome.PASS:
            self.stop()
            last_line = evidence.stderr.strip().rpartition("\n")[2] if evidence else ""
            raise DriverError(finding.message + (f": {last_line}" if last_line else ""))

    def probe(self, tick: Callable[[], None]) -> bool:
        """As `start`, but an executor that is there is probed again. False if it had to be replaced."""
        sound = True
        if (
            self._process
            and self._exchange(ProbeDevice(), Phase.START, None, tick)[0].outcome is not Outcome.PASS
        ):
            self.stop()
            sound = False
        self.start(tick)
        return sound

    def run(
        self, trial: Trial, context: Context, timeout: float | None, tick: Callable[[], None] = lambda: None
    ) -> Report:
        """`tick` is called every `TICK_SECONDS` at least. If it raises, the trial is abandoned."""
        self.start(tick)
        started = time.monotonic()
        assert self._process
        command = RunTrial(trial, None if context is self._process.context else context)
        self._process.context = context
        finding, evidence = self._exchange(command, Phase.FILL, timeout, tick)
        if finding.memory_fault:
            self.stop()
        return Report(trial.number, finding, time.monotonic() - started, evidence)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.end()

    def _exchange(
        self, command: Command, phase: Phase, timeout: float | None, tick: Callable[[], None]
    ) -> tuple[Finding, Evidence | None]:
        process = self._process
        assert process
        self.step, process.output = PhaseEntered(phase, None, 0), b""
        try:
            if finding := self._await(process, command, timeout, tick):
                return finding, None
            hung = True
        except (EOFError, ConnectionError, msgspec.DecodeError):
            hung = False
        except BaseException:
            self.stop()
            raise
        step = self.step
        ending, evidence = process.collect_evidence(step.phase, hung)
        self.stop()
        doing = _DOING[step.phase]
        if step.kernel and step.phase in (Phase.BUILD, Phase.RUN):
            doing += f" {step.kernel}"
        if hung:
            message = f"no answer for {time_limit(step, timeout):.3g} s {doing}"
            return Finding(Outcome.TIMEOUT, message, step.kernel), evidence
        return Finding(Outcome.CRASH, f"the executor {ending} {doing}", step.kernel), evidence

    def _await(
        self, process: _ExecutorProcess, command: Command, timeout: float | None, tick: Callable[[], None]
    ) -> Finding | None:
        """Nothing, if a deadline passes."""
        process.channel.send(command)
        # Time is counted a wait at a time, so that a worker that was frozen does not blame its case.
        left = time_limit(self.step, timeout)
        while left > 0:
            before = time.monotonic()
            replies = process.listen(min(left, TICK_SECONDS))
            left -= min(time.monotonic() - before, 2 * TICK_SECONDS)
            for reply in replies:
                if isinstance(reply, CommandFinished):
                    process.driver = reply.driver
                    return reply.finding
                self.step, left = reply, time_limit(reply, timeout)
            tick()
        return None
