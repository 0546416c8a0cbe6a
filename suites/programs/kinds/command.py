"""Plain commands. Each is one test, which its exit status decides, and perhaps a pattern or TAP too."""

import re
import signal
from collections.abc import Sequence
from pathlib import Path

from suites.model.case import Finding, Outcome
from suites.programs.listing import TestList
from suites.programs.program import ExternalProgram, Invocation
from suites.programs.transcript import ABSENT, SoleTranscript, Transcript

_HARD_ERROR = 99  # As in Automake and Meson.
_SIGNALLED = 128  # A shell adds the signal's number to it.
_PLAN = re.compile(r"1\.\.([0-9]{1,9})\s*(?:#\s*(?:skip\S*)?\s*(.*))?", re.IGNORECASE)
_RESULT = re.compile(r"(not )?ok\b(?:[^#\\]|\\.)*(?:#\s*(?i:(skip|todo)))?")


class Commands(TestList):
    def _commands(self) -> dict[str, tuple[str, ...]]:
        return self.program.commands or {Path(self.program.command[0]).name: self.program.command}

    def names(self, scratch: Path) -> list[str]:
        return list(self._commands())

    def transcript(self, names: Sequence[str], scratch: Path) -> Transcript | Finding:
        words = self._commands().get(names[0])
        return CommandTranscript(Invocation(command=words), self.program) if words else ABSENT


class Tap:
    """What the lines of the Test Anything Protocol add up to. Those of subtests are indented, and ignored."""

    def __init__(self) -> None:
        self._planned: int | None = None
        self._results = self._passes = 0
        self._failure = self._why_skipped = ""

    def read(self, line: str) -> None:
        if plan := _PLAN.fullmatch(line):
            self._planned, self._why_skipped = int(plan[1]), plan[2] or ""
        elif result := _RESULT.match(line):
            directive = (result[2] or "").lower()
            self._results += 1
            self._passes += not (result[1] or directive == "skip")
            self._failure = self._failure or (line if result[1] and directive != "todo" else "")
        elif line.startswith("Bail out!"):
            self._failure = self._failure or line

    def verdict(self) -> tuple[Outcome, str]:
        if self._failure:
            return Outcome.FAIL, self._failure
        if self._planned != self._results:
            planned = "no plan" if self._planned is None else f"a plan of {self._planned}"
            return Outcome.FAIL, f"it has {planned}, and gave {self._results} results"
        if not self._passes:
            return (
                Outcome.SKIPPED,
                f"it skipped itself: {self._why_skipped or 'none of its results is a pass'}",
            )
        return Outcome.PASS, ""


class CommandTranscript(SoleTranscript):
    def __init__(self, invocation: Invocation, program: ExternalProgram) -> None:
        super().__init__(invocation)
        self._program, self._tap, self._has_pattern = program, Tap(), not program.pattern

    def read_line(self, line: str) -> None:
        self._has_pattern = self._has_pattern or bool(re.search(self._program.pattern, line))
        self._tap.read(line)

    def finding(self, status: int) -> Finding:
        if status == self._program.skip_status:
            return Finding(Outcome.SKIPPED, f"it skipped itself, with status {status}")
        if status - _SIGNALLED in set(signal.Signals):
            name = signal.Signals(status - _SIGNALLED).name
            return self.failure(
                f"it exited with status {status}, as a shell does after {name}", Outcome.CRASH
            )
        outcome, message = self._tap.verdict() if self._program.tap else (Outcome.PASS, "")
        if status and outcome is not Outcome.FAIL:
            outcome = Outcome.ERROR if status == _HARD_ERROR else Outcome.FAIL
            message = f"it exited with status {status}"
        if outcome is Outcome.PASS and not self._has_pattern:
            outcome, message = Outcome.FAIL, f"no line of its output has the pattern {self._program.pattern}"
        return (
            Finding(outcome, message)
            if outcome in (Outcome.PASS, Outcome.SKIPPED)
            else self.failure(message, outcome)
        )
