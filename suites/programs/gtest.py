"""GoogleTest programs: their tests' ids, their list, and their results.

A test can print anything, so the console only tells where the program is. Results come from its XML report.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote
from xml.etree import ElementTree

from kernels.errors import Unimplemented
from suites.model.case import Bench, Finding, Outcome
from suites.programs.messages import with_output
from suites.programs.transcript import Transcript, clipped

PREFIX = "gtest/"
LIST = "--gtest_list_tests"

# With these, tests would be left out, or all but their last results lost.
_HARMFUL = ("fail_fast", "repeat", "list_tests", "total_shards", "shard_index")
_BAZELS = ("TESTBRIDGE_TEST_ONLY", "TESTBRIDGE_TEST_RUNNER_FAIL_FAST", "XML_OUTPUT_FILE")
_SUITE = re.compile(r"(\S.*?\.)(?:  # TypeParam = .*)?")
_TEST = re.compile(r"  (\S.*?)(?:  # GetParam\(\) = .*)?")


@dataclass(frozen=True, slots=True)
class GtestCase:
    program: str
    name: str  # Suite.Test

    @property
    def id(self) -> str:
        return f"{PREFIX}{self.program}/{quote(self.name, safe='/:+=')}"

    @property
    def suite(self) -> str:
        return self.program

    def run(self, bench: Bench) -> Finding:
        raise Unimplemented(f"it runs only with --program {self.program}")


def parse_id(case_id: str) -> GtestCase:
    """Raises ValueError with the reason."""
    program, _, name = case_id.removeprefix(PREFIX).partition("/")
    if not (case_id.startswith(PREFIX) and program and "." in name and unquote(name).isprintable()):
        raise ValueError("it must read gtest/PROGRAM/Suite.Test")
    return GtestCase(program, unquote(name))


def harmful_setting(command: Sequence[str], env: Mapping[str, str]) -> str | None:
    names = [word.partition("=")[0] for word in command] + list(env)
    return next(
        (
            name
            for name in names
            if name.lower().lstrip("-").removeprefix("gtest_") in _HARMFUL and "gtest_" in name.lower()
        ),
        None,
    )


def steers(variable: str) -> bool:
    """Whether gtest would obey it. A program inherits none of these from its worker."""
    return variable.startswith("GTEST_") or variable in _BAZELS


def listed_names(output: str) -> list[str]:
    """From what `LIST` prints. Whatever else the program says is passed over."""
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
    """A filter has no escapes. What else `?` lets in runs too, and is ignored."""
    return re.sub(r"[-:*]", "?", name)


class GtestTranscript(Transcript):
    MARK = re.compile(rb"\[( RUN      |       OK |  FAILED  |  SKIPPED )\] (.*)\n")
    ANNOUNCES = True
    DEFAULT_SECONDS = 60.0

    def __init__(self, cases: Sequence[GtestCase], report: Path) -> None:
        super().__init__()
        self._names, self._report = [case.name for case in cases], report
        self._waiting = {name: place for place, name in enumerate(self._names)}

    @property
    def arguments(self) -> list[str]:
        return ["--gtest_filter=" + ":".join(map(_pattern, self._names))]

    @property
    def reporting(self) -> list[str]:
        return [f"--gtest_output=xml:{self._report}"]

    def _heed(self, mark: re.Match[bytes]) -> bool:
        text = mark[2].decode(errors="replace").rstrip("\r")
        if b"RUN" in mark[1]:
            if (place := self._waiting.pop(text, None)) is not None:
                self.begun.append(place)
                self._speaker = place
            return place is not None
        own = None if self._speaker is None else self._names[self._speaker]
        if own and text.startswith(own) and text[len(own) :][:1] in ("", " ", ","):
            self._speaker = None
            return True
        return False

    def outcome_of_early_exit(self, status: int) -> Outcome:
        return Outcome.CRASH if self.begun else Outcome.ERROR

    def findings(self, status: int) -> dict[int, Finding] | None:
        try:
            tests = dict(self._reported())
        except (OSError, ElementTree.ParseError):
            return None
        findings = {place: self._finding(place, tests.get(name)) for place, name in enumerate(self._names)}
        if status == 0:
            return findings
        # A failed SetUpTestSuite or environment shows in the status alone, and its tests look fine.
        failed = {place: one for place, one in findings.items() if one.outcome is Outcome.FAIL}
        if failed or len(findings) > 1:
            return failed
        message = f"the program failed outside the test, and exited with status {status}"
        return {0: Finding(Outcome.FAIL, with_output(message, self.last_output()))}

    def _reported(self) -> Iterator[tuple[str, ElementTree.Element]]:
        # Old versions copy any bytes of a message into it.
        report = ElementTree.fromstring(self._report.read_text("utf-8", errors="replace"))
        return ((f"{test.get('classname')}.{test.get('name')}", test) for test in report.iter("testcase"))

    def _finding(self, place: int, test: ElementTree.Element | None) -> Finding:
        if test is None or test.get("status") == "notrun":
            if test is not None and re.search(r"(^|[./])DISABLED_", self._names[place]):
                return Finding(Outcome.SKIPPED, "it is disabled")
            return Finding(Outcome.UNIMPLEMENTED, "this build of the program has no such test")
        output = str(self.outputs[place])
        if failures := [one.text or one.get("message", "") for one in test.iter("failure")]:
            return Finding(
                Outcome.FAIL, with_output(clipped("\n".join(failures)), _besides(output, failures))
            )
        if "skipped" in (test.get("result"), test.get("status")):
            reason = " ".join(test.findtext("skipped", "").split("\n")[1:]).strip()
            return Finding(Outcome.SKIPPED, clipped(f"it skipped itself{': ' * bool(reason)}{reason}"))
        if place not in self.begun and not _has_started(test):
            return Finding(Outcome.SKIPPED, "the program's global set-up skipped it")
        return Finding(Outcome.PASS)


def _has_started(test: ElementTree.Element) -> bool:
    """Else its time is the epoch's, in any zone. Versions that give no time cannot skip either."""
    with suppress(ValueError):
        return int(test.get("timestamp", "")[:4]) > 1970
    return True


def _besides(output: str, failures: Sequence[str]) -> str:
    """The console repeats each failure, after its place in the source."""
    for failure in failures:
        place, _, text = failure.partition("\n")
        output = output.replace(f"{place}: Failure\n{text}".strip(), "", 1)
    return output.strip()
