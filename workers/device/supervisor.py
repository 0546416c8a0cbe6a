"""Runs trials in an executor, under a deadline for every phase, and outlives whatever happens there."""

import os
import re
import select
import socket
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kernels.errors import ClfarmError, DriverError
from kernels.runtime.cache import SCRATCH_SUFFIX, cache_name
from suites.kernel_tests.case import file_in
from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context, TestFolder
from suites.model.data_sets import DATA_VERSION, described
from workers import executor, processes
from workers.executor import channel
from workers.executor.channel import Channel, Command, CommandFinished, PhaseEntered
from workers.progress import TICK_SECONDS, Progress
from workers.protocol import DeviceLocation, Evidence, Report, Trial

_RUN_SECONDS = 60.0
_SLOWEST_FLOPS = 1e9  # A second, on any device that is worth waiting for.
_DRIVER_SECONDS = 120.0  # For starting and for building.
_HOST_SECONDS = 600.0  # For filling, checking and waiting.
_COLD_SECONDS = 3.0  # For what a driver compiles at a kernel's first launch.
_KEPT_BYTES = 8192
_TESTS_FRAME = re.compile(rf'File ".*{re.escape(SCRATCH_SUFFIX)}/(.*)')  # One in the author's own files.

EXECUTOR_DEFAULTS = {
    # Or glibc gives each large temporary array back, and every page of the next one faults.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(256 << 20),
}

_DOING = {
    Phase.START: "while loading and probing the driver",
    Phase.WAIT: "while waiting for its turn",
    Phase.TEST: "while running the test's Python code",
    Phase.FILL: "while making the inputs",
    Phase.BUILD: "while building",
    Phase.RUN: "while running",
    Phase.CHECK: "while checking the results",
}


class DriverChanged(ClfarmError):
    """A new executor has loaded another version of the driver than the unit is known by."""


def time_limit(step: PhaseEntered, timeout: float | None) -> float:
    """Return a phase's time limit. Compiling and checking do not use up the user's timeout."""
    for_the_work = step.flops / _SLOWEST_FLOPS
    if step.phase is Phase.RUN:
        return (timeout or _RUN_SECONDS + for_the_work) + (_COLD_SECONDS if step.cold else 0)
    if step.phase is Phase.TEST:
        return (timeout or _RUN_SECONDS) + _COLD_SECONDS  # Its first case imports it.
    least = _DRIVER_SECONDS if step.phase in (Phase.START, Phase.BUILD) else _HOST_SECONDS
    return max(timeout or 0.0, least + for_the_work)


class _ExecutorProcess:
    """One executor process, with the end of its output."""

    def __init__(self, device: DeviceLocation) -> None:
        self._socket, theirs = socket.socketpair()
        phases, their_phases = os.pipe()
        self.backtrace = tempfile.TemporaryFile()  # noqa: SIM115
        environment = device.driver.environment({**EXECUTOR_DEFAULTS, **os.environ})
        with theirs, os.fdopen(their_phases, "wb"):
            self.popen = processes.spawn(
                executor.__name__,
                {**environment, channel.PHASES_VARIABLE: str(their_phases)},
                stdin=theirs,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                pass_fds=[self.backtrace.fileno(), their_phases],
            )
        assert self.popen.stdout
        self._pipe = self.popen.stdout
        os.set_blocking(self._pipe.fileno(), False)
        os.set_blocking(phases, False)
        self.channel, self._phases = (
            Channel(self._socket.fileno(), CommandFinished),
            Channel(phases, PhaseEntered),
        )
        self.output = b""
        self.context: Context | None = None  # The one that it has.
        self.tests: TestFolder | None = None  # The only ones that it may import.
        self.driver: str | None = None
        self.verified: tuple[bytes, ...] = ()  # By its latest command.
        self._watched = [self._socket.fileno(), self._pipe.fileno()]

    def listen(self, seconds: float) -> list[CommandFinished]:
        ready = select.select(self._watched, [], [], max(0.0, seconds))[0]
        if self._pipe.fileno() in ready and not self._drain():
            self._watched.remove(self._pipe.fileno())
        return self.channel.receive() if self._socket.fileno() in ready else []

    def latest_phase(self) -> PhaseEntered | None:
        """The last that it has entered since the previous call."""
        with suppress(BlockingIOError, EOFError, msgspec.DecodeError):
            return next(reversed(self._phases.receive()), None)  # One read empties a pipe.
        return None

    def _drain(self) -> bool:
        with suppress(BlockingIOError):
            data = os.read(self._pipe.fileno(), 1 << 16)
            self.output = (self.output + data)[-_KEPT_BYTES:]
            return bool(data)
        return True

    def collect_evidence(self, phase: Phase, hung: bool) -> tuple[str, Evidence]:
        """Return how the process ended, and its backtrace and output."""
        if hung:
            self.popen.send_signal(channel.DUMP_SIGNAL)
        processes.wait(self.popen, 0.2 if hung else 2.0)
        status = self.popen.returncode
        self._drain()
        backtrace = os.pread(self.backtrace.fileno(), _KEPT_BYTES, 0).decode(errors="replace")
        backtrace = backtrace.partition("\nExtension modules:")[0].strip()
        if phase is Phase.TEST:
            backtrace = "\n".join(f'File "{frame}' for frame in _TESTS_FRAME.findall(backtrace)) or backtrace
        stderr = self.output.decode(errors="replace")
        evidence = Evidence(phase, processes.signal_name(status), backtrace, stderr)
        return processes.describe_exit(status), evidence

    def end(self) -> None:
        processes.kill(self.popen)
        os.close(self._phases.descriptor)
        for handle in (self._socket, self._pipe, self.backtrace):
            handle.close()


class Supervisor:
    """Call it only from threads that never end: an executor dies with the thread that started it."""

    def __init__(self, device: DeviceLocation, caches: Path, threads: int, progress: Progress) -> None:
        self._device, self._threads, self._progress = device, threads, progress
        self._cache = caches / cache_name(device.facts)
        self._process: _ExecutorProcess | None = None
        self._may_try_generator = True
        self.step = PhaseEntered(Phase.START, None, 0)

    @property
    def has_executor(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        """Make sure that there is an executor that passed the probe, or raise `DriverError`."""
        if self._process and self._process.popen.poll() is None:
            return
        self.stop()
        process = self._process = _ExecutorProcess(self._device)
        backtrace_fd = process.backtrace.fileno()
        command = channel.StartDevice(
            self._device, str(self._cache), backtrace_fd, self._threads, self._may_try_generator
        )
        finding, evidence = self._exchange(command, Phase.START)
        if process.driver not in (None, self._device.facts.driver):
            self.stop()
            raise DriverChanged(f"the driver has turned into {process.driver}")
        if finding.outcome is not Outcome.PASS:
            self.stop()
            last_line = evidence.stderr.strip().rpartition("\n")[2] if evidence else ""
            raise DriverError(finding.message + (f": {last_line}" if last_line else ""))

    def probe(self) -> bool:
        """Probe the executor again. Return False if it failed and had to be replaced."""
        sound = True
        if (
            self._process
            and self._exchange(channel.ProbeDevice(), Phase.START)[0].outcome is not Outcome.PASS
        ):
            self.stop()
            sound = False
        self.start()
        return sound

    def run(
        self, trial: Trial, context: Context, timeout: float | None, data_version: int = DATA_VERSION
    ) -> Report:
        tests = context.folder_of_test(file_in(trial.case)) if context.tests else None
        if self._process and self._process.context and self._process.tests != tests:
            self.stop()  # A test can change anything in its process, so that serves no other kind of case.
        self.start()
        started = time.monotonic()
        assert self._process
        is_known = context is self._process.context
        command = channel.RunTrial(
            trial, None if is_known else replace(context, tests=(tests,) if tests else ()), data_version
        )
        process = self._process
        process.context, process.tests, process.verified = context, tests, ()
        finding, evidence = self._exchange(command, Phase.FILL, timeout)
        if evidence and evidence.phase is Phase.START and self._may_try_generator:
            self._may_try_generator = False  # Its probe crashed or hung, which says nothing of the case.
            return self.run(trial, context, timeout, data_version)
        if finding.memory_fault:
            self.stop()
        finding, seconds = replace(finding, data_version=data_version), time.monotonic() - started
        return Report(trial.number, finding, seconds, evidence, verified=process.verified)

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.end()

    def _exchange(
        self, command: Command, phase: Phase, timeout: float | None = None
    ) -> tuple[Finding, Evidence | None]:
        process = self._process
        assert process
        self.step, process.output = PhaseEntered(phase, None, 0), b""
        try:
            if finding := self._await(process, command, timeout):
                return finding, None
            hung = True
        except (EOFError, ConnectionError, msgspec.DecodeError):
            hung = False
        except BaseException:
            self.stop()
            raise
        step = self.step = process.latest_phase() or self.step
        ending, evidence = process.collect_evidence(step.phase, hung)
        self.stop()
        doing = _DOING[step.phase]
        if step.kernel and step.phase in (Phase.BUILD, Phase.RUN):
            doing += f" {step.kernel}"
        doing += f", on {described(step.hard_set)}" if step.hard_set else ""
        if hung:
            message = f"no answer for {time_limit(step, timeout):.3g} s {doing}"
            return Finding(Outcome.TIMEOUT, message, step.kernel, failed_on=step.hard_set), evidence
        return Finding(
            Outcome.CRASH, f"the executor {ending} {doing}", step.kernel, failed_on=step.hard_set
        ), evidence

    def _await(self, process: _ExecutorProcess, command: Command, timeout: float | None) -> Finding | None:
        """Send a command and return its finding, or None if a time limit passes."""
        process.channel.send(command)
        # Time is counted a wait at a time, so that a worker that was frozen does not blame its case.
        left = time_limit(self.step, timeout)
        while left > 0:
            before = time.monotonic()
            replies = process.listen(min(left, TICK_SECONDS))
            left -= min(time.monotonic() - before, 2 * TICK_SECONDS)
            if step := process.latest_phase():
                self.step, left = step, time_limit(step, timeout)
            for reply in replies:
                process.driver, process.verified = reply.driver, reply.verified
                return reply.finding
            self._progress.tick()
        return None
