"""Runs a case until it fails, and attaches the one execution that is at fault."""

import time

from msgspec.structs import replace

from kernels.errors import DriverError
from suites.debug.bundle import files_of
from suites.debug.limits import is_wrong
from suites.debug.numbering import numbered
from suites.execution.observer import Execution, Observer
from suites.model.case import Case, Finding, Harness, Outcome, Phase

# A fault that shows once in fifty runs slips through 500 once in 24,000 captures.
_MOST_RUNS, _MOST_SECONDS = 500, 60.0


class _Stop(Exception):
    pass


class _Recorder(Observer):
    def __init__(self, harness: Harness, stop: int | None) -> None:
        super().__init__(harness)
        self._stop, self.executions, self.phase = stop, list[Execution](), Phase.FILL

    def enter(self, phase: Phase, kernel: str | None = None, flops: int = 0, cold: bool = False) -> None:
        self.phase = phase
        super().enter(phase, kernel and numbered(kernel, max(1, len(self.executions))), flops, cold)

    def notice(self, execution: Execution) -> None:
        self.executions.append(execution)
        if len(self.executions) == self._stop:
            raise _Stop


def capture(case: Case, harness: Harness, stop: int | None, builds: bool) -> Finding:
    """With `stop`, that execution is attached and not run, since it would take the executor with it."""
    deadline, runs = time.monotonic() + _MOST_SECONDS, 0
    while runs < _MOST_RUNS:
        runs += 1
        recorder = _Recorder(harness, stop)
        try:
            finding = case.run(recorder)
        except _Stop:
            return _attached(Finding(Outcome.PASS), recorder.executions[-1], harness, builds)
        except DriverError as error:
            # After a failed launch the context may build nothing more, so that is captured like a crash.
            if not recorder.executions or recorder.phase is not Phase.BUILD:
                raise
            failure = Finding(Outcome.ERROR, str(error), recorder.executions[-1].kernel, memory_fault=True)
            return _attached(failure, recorder.executions[-1], harness)
        if finding.outcome is not Outcome.PASS or not recorder.executions or time.monotonic() > deadline:
            break
    note = f"in run {runs}" if finding.outcome is Outcome.FAIL else f"in {runs} runs"
    finding = replace(finding, notes=(note,))
    if finding.outcome is Outcome.FAIL and (faulty := next(filter(is_wrong, recorder.executions), None)):
        return _attached(finding, faulty, harness)
    return finding


def _attached(finding: Finding, execution: Execution, harness: Harness, builds: bool = True) -> Finding:
    harness.enter(Phase.BUILD, execution.kernel)
    return replace(finding, kernel=execution.kernel, files=files_of(execution, harness.device, builds))
