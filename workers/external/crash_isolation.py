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

from suites.model.case import Finding, Outcome, Phase
from suites.model.ordinals import without_ordinal
from suites.programs import batches, gtest
from suites.programs.benchdnn_log import BenchdnnTranscript
from suites.programs.program import ProgramKind
from suites.programs.transcript import Excerpt, Transcript
from workers import processes
from workers.external.installation import InstalledProgram, ProgramUnusable
from workers.locks.device_lock import DeviceLock
from workers.progress import Progress
from workers.protocol import FAILURES, Evidence, Report, Trial

_MOST_CHARACTERS = 50_000  # The length of the ids in one process. Linux takes 128 kB in one argument.
_START_SECONDS = 5.0  # On top of the first case's time.
_LISTING_SECONDS = 120.0
_LISTING_BYTES = 256 << 20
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
        lock: DeviceLock,
        timeout: float | None,
        perf: bool,
        progress: Progress,
    ) -> None:
        self._installed, self._lock, self._timeout, self._perf = program, lock, timeout, perf
        self._progress = progress
        self._tests: dict[int, gtest.GtestCase] = {}  # These four dicts are keyed by trial.
        self._problems: dict[int, batches.ProgramCase] = {}
        self._unexplained: dict[int, _UnexplainedCrash] = {}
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
        """Parse a trial's case. Return a key that the cases in one process must share."""
        case_id, program = without_ordinal(trial.case), self._installed.program
        if len(case_id) > _MOST_CHARACTERS:
            raise ValueError("its id is too long")
        if program.kind is ProgramKind.GTEST:
            self._tests[trial.number] = gtest.parse_id(case_id)
            return trial.case.partition("#")[2]  # A process runs each test once.
        case = self._problems[trial.number] = batches.parse_id(case_id)
        return case.words and case.process_key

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
            start = self._start(group, self._transcript(group, Path(folder)))
            exited = start.status is not None and start.status >= 0
            findings = start.transcript.findings(start.status or 0) if exited else None
        if findings is not None:
            reports = [self._report(group, place, finding, start) for place, finding in findings.items()]
            rest = [trial for place, trial in enumerate(group) if place not in findings]
            return reports, [rest] if findings else _halves(rest)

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

    def _transcript(self, group: list[Trial], folder: Path) -> Transcript:
        if self._installed.program.kind is ProgramKind.GTEST:
            tests = [self._tests[trial.number] for trial in group]
            return gtest.GtestTranscript(tests, folder / "report.xml")
        return BenchdnnTranscript([self._problems[trial.number] for trial in group], self._perf)

    def _time_limit(self, transcript: Transcript) -> float:
        return self._timeout or transcript.DEFAULT_SECONDS

    def _start(self, group: list[Trial], transcript: Transcript) -> _ProcessResult:
        self._progress.announce(group[0].case, Phase.RUN)
        with self._lock.sharing(), self._lock.alone() if self._perf else nullcontext(True) as is_alone:
            build, started = self._installed.build(self._progress), time.monotonic()
            left, progress, startup = self._time_limit(transcript) + _START_SECONDS, 0, 0.0
            with self._installed.start(transcript.arguments + transcript.reporting) as running:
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
            message = _with_last_line(message, transcript.last_output())
        return Finding(outcome, message + among)

    def _report(self, group: list[Trial], place: int, finding: Finding, start: _ProcessResult) -> Report:
        evidence = None
        if finding.outcome in (*FAILURES, Outcome.UNIMPLEMENTED):
            died = finding.outcome in (Outcome.CRASH, Outcome.TIMEOUT)
            output = start.transcript.last_output() if died else ""
            # A death among others is reproduced only among them.
            command = start.transcript if died else self._transcript([group[place]], Path())
            line = self._installed.command_line(command.arguments)
            evidence = Evidence(Phase.RUN, processes.signal_name(start.status), "", output, line)
        if start.disturbed and finding.time_us:
            finding = replace(finding, notes=(*finding.notes, "other cases ran while it was timed"))
        seconds = (start.seconds - start.startup) / len(group)
        finding = replace(finding, build=start.build)
        return Report(group[place].number, finding, seconds, evidence, startup=start.startup)


def _halves(group: list[Trial]) -> list[list[Trial]]:
    return [group[: len(group) // 2], group[len(group) // 2 :]]


def list_tests(installed: InstalledProgram, timeout: float | None, progress: Progress) -> list[str]:
    """Return the tests that a gtest program lists, or raise `ProgramUnusable`."""
    left = allowance = max(timeout or 0.0, _LISTING_SECONDS)
    output = bytearray()
    with installed.start([gtest.LIST]) as running:
        for data, seconds in running.output():
            output += data
            if (left := left - seconds) <= 0 or len(output) > _LISTING_BYTES:
                break
            progress.tick()
    if running.status == 0 and (names := gtest.listed_names(output.decode(errors="replace"))):
        return names
    if running.status is not None:
        problem = processes.describe_exit(running.status) if running.status else "listed no tests"
    elif left <= 0:
        problem = f"did not end within {allowance:g} s"
    else:
        problem = f"printed over {_LISTING_BYTES >> 20} MB"
    said = Excerpt()
    said.add(bytes(output))
    raise ProgramUnusable(_with_last_line(f"`{installed.command_line([gtest.LIST])}` {problem}", str(said)))


def _with_last_line(message: str, output: str) -> str:
    last_line = output.rpartition("\n")[2][:300]
    return f"{message}: {last_line}" if last_line else message
