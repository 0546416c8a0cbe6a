"""A CTest project. CTest runs each test, and so honours its properties and fixtures.

It runs in a scratch folder that only includes the build folder, since it writes its logs where it runs.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

from kernels.errors import ProgramUnusable
from suites.model.case import Finding, Outcome
from suites.programs.listing import TestList
from suites.programs.messages import with_output
from suites.programs.program import Invocation
from suites.programs.transcript import ABSENT, SoleTranscript, Transcript, clipped

_FOLDER, _LIST = "--test-dir", "CTestTestfile.cmake"
_RESULT = re.compile(r" *\d+/\d+ Test +#\d+: (.*?) \.*(?:\*\*\*| {3})(\S.*?) +[\d.]+ sec")
_SPECIAL = re.compile(r"[][\\^$.|?*+()]")


class Ctest(TestList):
    HARMFUL = re.compile(r"--(rerun-failed|repeat.*|preset|show-only|quiet|output-junit)|-[NQI]")

    def _invocation(self, *arguments: str) -> Invocation:
        """With the build folder as a whole path."""
        words = [part for word in self.program.command for part in re.split(f"(?<=^{_FOLDER})=", word)]
        at = words.index(_FOLDER) if _FOLDER in words[:-1] else len(words)
        folder = Path(self.program.folder, *words[at + 1 : at + 2])
        if not (folder / _LIST).is_file():
            raise ProgramUnusable(f"{folder} is no build folder with tests: it has no {_LIST}")
        return Invocation((*arguments, _FOLDER, str(folder)), (*words[:at], *words[at + 2 :]))

    def _elsewhere(self, scratch: Path) -> Invocation:
        """Of two folders, CTest takes the later."""
        (scratch / _LIST).write_text(f"subdirs([==[{self._invocation().arguments[-1]}]==])\n")
        return Invocation((_FOLDER, str(scratch)))

    def names(self, scratch: Path) -> list[str]:
        output = self.ask(self._invocation("--show-only=json-v1").plus(self._elsewhere(scratch)))
        try:
            return [
                test["name"] for test in json.JSONDecoder().raw_decode(output, output.index("{"))[0]["tests"]
            ]
        except (ValueError, KeyError, TypeError):
            raise ProgramUnusable(f"{self.program.command[0]} gave no list of tests as CTest does") from None

    def transcript(self, names: Sequence[str], scratch: Path) -> Transcript:
        pattern, report = "^" + _SPECIAL.sub(r"\\\g<0>", names[0]) + "$", scratch / "report.xml"
        reporting = self._elsewhere(scratch).plus(Invocation(("--output-junit", str(report))))
        return CtestTranscript(self._invocation("-R", pattern), names[0], reporting, report)


class CtestTranscript(SoleTranscript):
    """Its report does not tell a crash or a hang from a failure, and its console does."""

    DEFAULT_SECONDS = 1500.0  # CTest's own.

    def __init__(self, invocation: Invocation, name: str, reporting: Invocation, report: Path) -> None:
        super().__init__(invocation)
        self._name, self._reporting, self._report = name, reporting, report
        self._said = ""

    @property
    def reporting(self) -> Invocation:
        return self._reporting

    def read_line(self, line: str) -> None:
        if (found := _RESULT.match(line)) and found[1] == self._name:
            self._said = self._said or found[2]

    def finding(self, status: int) -> Finding:
        try:
            report = ElementTree.fromstring(self._report.read_text("utf-8", errors="replace"))
        except (OSError, ElementTree.ParseError):
            if status == 0 and "No tests were found" in self.last_output():
                return ABSENT
            raise ProgramUnusable(
                f"CTest wrote no report, which needs 3.21 or later: {self.last_line}"
            ) from None
        if not (tests := [test for test in report.iter("testcase") if test.get("name") == self._name]):
            return ABSENT
        test = next((test for test in tests if test.get("status") == "fail"), tests[0])
        state, skipped = test.get("status"), test.find("skipped")
        why = "" if skipped is None else skipped.get("message", "")
        if state == "run":
            return self.failure("a fixture of it failed") if status else Finding(Outcome.PASS)
        if state == "disabled" or why.startswith("SKIP_"):
            return Finding(Outcome.SKIPPED, f"it skipped itself: {why}" if why else "it is disabled")
        outcome = Outcome.FAIL if state == "fail" else Outcome.ERROR
        if self._said.startswith(("Timeout", "Exception", "Subprocess", "Child")):
            outcome = Outcome.TIMEOUT if self._said.startswith("Timeout") else Outcome.CRASH
        return Finding(
            outcome,
            with_output(f"CTest says {why or self._said or state}", clipped(test.findtext("system-out", ""))),
        )
