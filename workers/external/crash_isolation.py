"""Runs cases in a user's program, many in each process, and finds the case that caused each crash.

Only a process that ends properly gives results. After any other, its cases run again in smaller groups,
and the case that seemed to be running goes alone.
"""

import tempfile
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from kernels.errors import ProgramUnusable
from suites.model.case import Finding, Outcome, Phase
from suites.programs.messages import with_cause
from suites.programs.transcript import Transcript
from workers import processes
from workers.external.installation import InstalledProgram
from workers.external.trial_reading import TrialReader
from workers.locks.device_lock import DeviceLock
from workers.progress import Progress
from workers.protocol import FAILURES, Evidence, Report, Trial

_MOST_CHARACTERS = 50_000  # The length of the ids in one process. Linux takes 128 kB in one argument.
_START_SECONDS = 5.0  # On top of the first case's time.
# Cases that are far slower than the last ones must not keep so many others from the unit's twins.
_CUT_SECONDS, _CUT_CASES = 20.0, 32


class _ProcessResult(NamedTuple):
    transcript: Transcript
    status: int | None  # None where we ended it.
    hung: bool
    seconds: float
    startup: float
    build: str
    disturbed: bool


class _UnexplainedCrash(NamedTuple):
    """A crash that has not yet been repeated in a smaller group of cases."""

    among: frozenset[int]
    report: Report


class CrashIsolator:
    def __init__(
        self,
        program: InstalledProgram,
        reader: TrialReader,
        lock: DeviceLock,
        timeout: float | None,
        perf: bool,
        progress: Progress,
    ) -> None:
        self._installed, self._lock, self._timeout, self._perf = program, lock, timeout, perf
        self._reader, self._progress, self._has_started = reader, progress, False
        self._unexplained: dict[int, _UnexplainedCrash] = {}  # This and the next are keyed by trial.
        self._held: dict[int, Report] = {}  # Reports that wait for a crash to be explained.

    def reports(self, trials: Sequence[Trial], deadline: float) -> Iterator[Report]:
        """After the `deadline`, cases that have not begun are left out. Raises `ProgramUnusable`."""
        groups: dict[object, list[Trial]] = {}
        for trial in trials:
            try:
                group_key = self._admit(trial)
            except ValueError as error:
                yield Report(trial.number, Finding(Outcome.ERROR, f"the case is refused: {error}"), 0.0)
            else:
                groups.setdefault(trial.number if trial.alone else group_key, []).append(trial)
        for group in groups.values():
            if time.monotonic() <= deadline:
                yield from self._run_group(group, deadline)

    def _admit(self, trial: Trial) -> object:
        if len(trial.case) > _MOST_CHARACTERS:
            raise ValueError("its id is too long")
        return self._reader.admit(trial)

    def _run_group(self, trials: list[Trial], deadline: float) -> Iterator[Report]:
        queue = deque([trials])
        while queue:
            group = queue.popleft()
            if sum(len(trial.case) for trial in group) > _MOST_CHARACTERS and group[1:]:
                reports, parts = list[Report](), _halves(group)
            else:
                reports, parts = self._try(group)
            queue.extendleft(reversed([part for part in parts if part]))
            self._held |= {report.trial: report for report in reports if report.trial in self._unexplained}
            yield from (report for report in reports if report.trial not in self._unexplained)
            yield from self._released({trial.number for part in queue for trial in part})
            if reports and not self._unexplained and time.monotonic() > deadline:
                return

    def _released(self, waiting: set[int]) -> Iterator[Report]:
        for number, report in list(self._held.items()):
            crash = self._unexplained.get(number)
            if crash and report.finding.outcome not in FAILURES:
                if crash.among & waiting:
                    continue
                report = crash.report
            self._unexplained.pop(number, None)
            del self._held[number]
            yield report

    def _try(self, group: list[Trial]) -> tuple[list[Report], list[list[Trial]]]:
        """Run a group in one process. Return its reports, and the groups in which to run the rest."""
        with tempfile.TemporaryDirectory(prefix="clfarm-") as folder:
            if isinstance(transcript := self._reader.transcript(group, Path(folder)), Finding):
                finding = replace(transcript, build=self._installed.build(self._progress))
                return [Report(group[0].number, finding, 0.0)], []
            start = self._start(group, transcript)
            exited = start.status is not None and start.status >= 0
            findings = start.transcript.findings(start.status or 0) if exited else None
        if findings is not None:
            reports = [self._report(group, place, finding, start) for place, finding in findings.items()]
            rest = [trial for place, trial in enumerate(group) if place not in findings]
            return reports, [rest] if findings else _halves(rest)

        if start.status is not None and not transcript.progress:
            self._require_start(group[0])
        begun = [group[place] for place in start.transcript.begun]
        rest = [trial for trial in group if trial not in begun]
        if start.status is None and not start.hung:
            return [], [begun, rest]
        first = group[0].number
        self._unexplained = {n: known for n, known in self._unexplained.items() if first not in known.among}
        place = start.transcript.begun[-1] if begun else 0
        crash = self._report(group, place, self._crash_finding(start, len(group) - 1), start)
        if not group[1:]:
            return [crash], []
        if begun or not start.hung:  # Else it may just be a program that does not tell where it is.
            suspects = begun if start.transcript.is_in_a_case and start.transcript.ANNOUNCES else group
            among = frozenset(trial.number for trial in suspects)
            self._unexplained[crash.trial] = _UnexplainedCrash(among, crash)
        if start.transcript.is_in_a_case:
            return [], [begun[-1:], begun[:-1], rest]
        return [], [begun, rest] if begun and rest else _halves(group)

    def _require_start(self, like: Trial) -> None:
        """A program that does not even end properly without cases is at fault for all of them."""
        if self._has_started:
            return
        with tempfile.TemporaryDirectory(prefix="clfarm-") as folder:
            if not (idle := self._reader.idle(like, Path(folder))):
                return
            status = self._start([like], idle).status
            self._has_started = status is not None and status >= 0 and idle.findings(status) is not None
        if not self._has_started and status is not None:
            problem = f"{processes.describe_exit(status)} without a report, even with no case to run"
            message = f"`{self._installed.command_line(idle.invocation)}` {problem}"
            raise ProgramUnusable(with_cause(message, idle.last_output()))

    def _time_limit(self, transcript: Transcript) -> float:
        return self._timeout or transcript.DEFAULT_SECONDS

    def _start(self, group: list[Trial], transcript: Transcript) -> _ProcessResult:
        self._progress.announce(group[0].case, Phase.RUN)
        with self._lock.sharing(), self._lock.alone() if self._perf else nullcontext(True) as is_alone:
            build, started = self._installed.build(self._progress), time.monotonic()
            left, progress, startup = self._time_limit(transcript) + _START_SECONDS, 0, 0.0
            with self._installed.start(transcript.start) as running:
                for data, seconds in running.output():
                    transcript.feed(data)
                    left -= seconds
                    if transcript.progress > progress:
                        took = time.monotonic() - started
                        startup = startup if progress else transcript.startup(took)
                        left, progress = self._time_limit(transcript), transcript.progress
                        self._progress.announce(group[transcript.begun[-1]].case, Phase.RUN)
                        if took > _CUT_SECONDS + 10 * startup and len(group) > max(_CUT_CASES, 3 * progress):
                            break
                    if left <= 0:
                        break
                    self._progress.tick()
            transcript.finish()
        hung, seconds = running.status is None and left <= 0, time.monotonic() - started
        return _ProcessResult(transcript, running.status, hung, seconds, startup, build, not is_alone)

    def _crash_finding(self, start: _ProcessResult, others: int) -> Finding:
        transcript = start.transcript
        where = "after the case" if transcript.begun else "at its start"
        where = "in the case" if transcript.is_in_a_case else where
        among = f"\nit does so only among {others} other cases, or only now and then" if others else ""
        if start.status is None:
            message = f"the program gave no result for {self._time_limit(transcript):g} s {where}"
            return Finding(Outcome.TIMEOUT, message + among)
        message, outcome = f"the program {processes.describe_exit(start.status)} {where}", Outcome.CRASH
        if start.status >= 0:
            message += ", without its report"
            outcome = transcript.outcome_of_early_exit(start.status)
        if start.status >= 0 or processes.signal_name(start.status) == "SIGABRT":
            message += f": {transcript.last_line}" if transcript.last_line else ""
        return Finding(outcome, message + among)

    def _alone(self, trial: Trial) -> Transcript:
        with tempfile.TemporaryDirectory(prefix="clfarm-") as folder:
            transcript = self._reader.transcript([trial], Path(folder))
        assert isinstance(transcript, Transcript)
        return transcript

    def _report(self, group: list[Trial], place: int, finding: Finding, start: _ProcessResult) -> Report:
        evidence = None
        if finding.outcome in (*FAILURES, Outcome.UNIMPLEMENTED):
            died = finding.outcome in (Outcome.CRASH, Outcome.TIMEOUT)
            output = start.transcript.last_output() if died else ""
            # A death among others is reproduced only among them.
            command = self._alone(group[place]) if group[1:] and not died else start.transcript
            line = self._installed.command_line(command.invocation)
            evidence = Evidence(Phase.RUN, processes.signal_name(start.status), "", output, line)
        if start.disturbed and finding.time_us:
            finding = replace(finding, notes=(*finding.notes, "other cases ran while it was timed"))
        seconds = (start.seconds - start.startup) / len(group)
        finding = replace(finding, build=start.build)
        return Report(group[place].number, finding, seconds, evidence, startup=start.startup)


def _halves(group: list[Trial]) -> list[list[Trial]]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]
