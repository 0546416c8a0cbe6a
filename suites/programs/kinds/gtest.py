"""GoogleTest programs: their list and their results.

A test can print anything, so the console only tells where the program is. Results come from its XML report.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

from suites.model.case import Finding, Outcome
from suites.programs.listing import TestList
from suites.programs.messages import with_output
from suites.programs.program import Invocation
from suites.programs.transcript import ABSENT, Transcript, clipped

_BAZEL_VARIABLES = ("TESTBRIDGE_TEST_ONLY", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "XML_OUTPUT_FILE")
_SUITE = re.compile(r"(\S.*?\.)(?:  # TypeParam = .*)?")
_TEST = re.compile(r"  (\S.*?)(?:  # GetParam\(\) = .*)?")


class Gtest(TestList):
    SHARES_PROCESSES = True
    HARMFUL = re.compile(r"-*gtest_(fail_fast|repeat|list_tests|total_shards|shard_index)", re.IGNORECASE)

    def names(self, scratch: Path) -> list[str]:
        return listed_names(self.ask(Invocation(("--gtest_list_tests",))))

    def transcript(self, names: Sequence[str], scratch: Path) -> Transcript:
        return GtestTranscript(names, scratch / "report.xml")


def steers(variable: str) -> bool:
    """Whether gtest would obey it. A program inherits none of these from its worker."""
    return variable.startswith("GTEST_") or variable in _BAZEL_VARIABLES


def listed_names(output: str) -> list[str]:
    """The tests' names in its list. Any other output is ignored."""
    names, suite = [], ""
    for line in output.splitlines():
        if found := _SUITE.fullmatch(line):
            # A sentence ends in a full stop too, but only a typed suite's name can hold a space.
            suite = found[1] if " " not in found[1].partition("/")[0] else ""
        elif suite and (found := _TEST.fullmatch(line)):
            names.append(suite + found[1])
        elif not line.startswith(" "):
            suite = ""
    return list(dict.fromkeys(names))


def _pattern(name: str) -> str:
    """A filter has no escapes, so `?` stands in. Other tests that it matches run too, and are ignored."""
    return re.sub(r"[-:*]", "?", name)


class GtestTranscript(Transcript):
    MARK = re.compile(rb"\[( RUN      |       OK |  FAILED  |  SKIPPED )\] (.*)\n")
    ANNOUNCES = True
    DEFAULT_SECONDS = 60.0

    def __init__(self, names: Sequence[str], report: Path) -> None:
        super().__init__()
        self._names, self._report = names, report
        self._waiting = {name: index for index, name in enumerate(self._names)}

    @property
    def invocation(self) -> Invocation:
        return Invocation(("--gtest_filter=" + (":".join(map(_pattern, self._names)) or "-*"),))

    @property
    def reporting(self) -> Invocation:
        return Invocation((f"--gtest_output=xml:{self._report}",))

    def _read_mark(self, mark: re.Match[bytes]) -> bool:
        text = mark[2].decode(errors="replace").rstrip("\r")
        if b"RUN" in mark[1]:
            if (index := self._waiting.pop(text, None)) is not None:
                self.begun.append(index)
                self._current = index
            return index is not None
        running = None if self._current is None else self._names[self._current]
        if running and text.startswith(running) and text[len(running) :][:1] in ("", " ", ","):
            self._current = None
            return True
        return False

    def outcome_of_early_exit(self, status: int) -> Outcome:
        return Outcome.CRASH if self.begun else Outcome.ERROR

    def findings(self, status: int) -> dict[int, Finding] | None:
        try:
            tests = dict(self._reported())
        except (OSError, ElementTree.ParseError):
            return None
        findings = {index: self._finding(index, tests.get(name)) for index, name in enumerate(self._names)}
        if status == 0:
            return findings
        # A failed SetUpTestSuite or environment shows in the status alone, and its tests look fine.
        failed = {index: finding for index, finding in findings.items() if finding.outcome is Outcome.FAIL}
        if failed or len(findings) != 1:
            return failed
        message = f"the program failed outside the test, and exited with status {status}"
        return {0: Finding(Outcome.FAIL, with_output(message, self.last_output()))}

    def _reported(self) -> Iterator[tuple[str, ElementTree.Element]]:
        # Old versions copy any bytes of a message into it.
        report = ElementTree.fromstring(self._report.read_text("utf-8", errors="replace"))
        return ((f"{test.get('classname')}.{test.get('name')}", test) for test in report.iter("testcase"))

    def _finding(self, index: int, test: ElementTree.Element | None) -> Finding:
        if test is None or test.get("status") == "notrun":
            if test is not None and re.search(r"(^|[./])DISABLED_", self._names[index]):
                return Finding(Outcome.SKIPPED, "it is disabled")
            return ABSENT
        output = str(self.outputs[index])
        if failures := [failure.text or failure.get("message", "") for failure in test.iter("failure")]:
            message = with_output(clipped("\n".join(failures)), _without_failures(output, failures))
            return Finding(Outcome.FAIL, message)
        if "skipped" in (test.get("result"), test.get("status")):
            reason = " ".join(test.findtext("skipped", "").split("\n")[1:]).strip()
            message = f"it skipped itself: {reason}" if reason else "it skipped itself"
            return Finding(Outcome.SKIPPED, clipped(message))
        if index not in self.begun and not _has_started(test):
            return Finding(Outcome.SKIPPED, "the program's global set-up skipped it")
        return Finding(Outcome.PASS)


def _has_started(test: ElementTree.Element) -> bool:
    """A test that never started has the epoch as its time. Versions that give no time cannot skip tests."""
    with suppress(ValueError):
        return int(test.get("timestamp", "")[:4]) > 1970
    return True


def _without_failures(output: str, failures: Sequence[str]) -> str:
    """The console repeats each failure, after its location in the source."""
    for failure in failures:
        location, _, text = failure.partition("\n")
        output = output.replace(f"{location}: Failure\n{text}".strip(), "", 1)
    return output.strip()
