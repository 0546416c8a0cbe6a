"""Khronos's conformance tests: one binary, or those of a CSV list. Results come from its JSON file."""

import csv
import json
import re
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from kernels.errors import InputError, ProgramUnusable
from kernels.textfile import read_text
from suites.model.case import Finding, Outcome
from suites.programs.listing import LeasedDevice, TestList
from suites.programs.program import ExternalProgram, Invocation
from suites.programs.transcript import ABSENT, SoleTranscript, Transcript

_NAME = re.compile(r"^\t(\S+)$", re.MULTILINE)
_DEVICE = re.compile(r"Compute Device Name = (.*?), Compute Device Vendor")
_NO_DEVICE = re.compile(r"clGet(Device|Platform)IDs failed|(device|platform) index out of range")
# As the last argument, these would choose a device or a size.
_NO_NAME = re.compile(r"p?id.+|[-+]?[0-9]+|all|cpu|gpu|accelerator|custom|randomize")


class _Suite(NamedTuple):
    command: tuple[str, ...]
    device_type: str = ""  # The only one that it is for.


class Cts(TestList):
    def __init__(
        self, program: ExternalProgram, device: LeasedDevice, ask: Callable[[Invocation], str]
    ) -> None:
        super().__init__(program, device, ask)
        self._listed: dict[str, tuple[list[str], tuple[str, ...]]] = {}

    @cached_property
    def _suites(self) -> dict[str, _Suite]:
        """By their titles. A sole binary has none."""
        first, *options = self.program.command
        if not self.program.is_list:
            return {"": _Suite(self.program.command)}
        path, suites = Path(self.program.folder, first), {}
        try:
            lines = (line for line in read_text(path).splitlines() if line.strip() and line.strip()[0] != "#")
            for *only, title, command in csv.reader(lines, skipinitialspace=True):
                file, *arguments = shlex.split(command)
                words = str(path.parent / file), *arguments, *options
                suites[title.strip().replace("/", "-")] = _Suite(words, "".join(only))
        except (InputError, ValueError) as error:
            raise ProgramUnusable(f"{path} must have lines of TITLE,COMMAND: {error}") from None
        return suites

    def _tests(self, title: str) -> tuple[list[str], tuple[str, ...]]:
        """With the suite's command, less the words that choose among them. Empty, if it cannot list."""
        if title not in self._listed:
            command, names = self._suites[title].command, []
            try:
                names = _NAME.findall(self.ask(Invocation(("-list",), command)).rpartition("Test names:")[2])
            except ProgramUnusable:
                if not title:
                    raise
            chosen = {word: [name for name in names if fnmatchcase(name, word)] for word in command[1:]}
            kept = [name for some in chosen.values() for name in some] or names
            self._listed[title] = kept, tuple(word for word in command if not chosen.get(word))
        return self._listed[title]

    def names(self, scratch: Path) -> list[str]:
        """A suite of a list that cannot list its tests is one test."""
        if not self.program.is_list:
            return self._tests("")[0]
        return [
            name
            for title in self._suites
            for name in [f"{title}/{t}" for t in self._tests(title)[0]] or [title]
        ]

    def transcript(self, names: Sequence[str], scratch: Path) -> Transcript | Finding:
        title, _, test = names[0].partition("/") if self.program.is_list else ("", "", names[0])
        if title not in self._suites or test not in (self._tests(title)[0] or [""]):
            return ABSENT
        if self._suites[title].device_type not in ("", f"CL_DEVICE_TYPE_{self.device.kind.upper()}"):
            return Finding(Outcome.SKIPPED, f"the list has it only for {self._suites[title].device_type}")
        index, report = str(self.device.number), scratch / "results.json"
        env = {"CL_DEVICE_TYPE": "all", "CL_PLATFORM_INDEX": "0", "CL_DEVICE_INDEX": index}
        arguments = (
            (test, "pid0", f"id{index}", "all") if _NO_NAME.fullmatch(test) else (test,) if test else ()
        )
        invocation = Invocation(arguments, self._tests(title)[1], env)
        return CtsTranscript(invocation, test, self.device.name, report)


class CtsTranscript(SoleTranscript):
    DEFAULT_SECONDS = 3600.0

    def __init__(self, invocation: Invocation, test: str, device: str, report: Path) -> None:
        """Without a test, the whole suite runs."""
        super().__init__(invocation)
        self._test, self._device, self._report = test, device, report
        self._no_device = self._failure = ""

    @property
    def reporting(self) -> Invocation:
        return Invocation(env={"CL_CONFORMANCE_RESULTS_FILENAME": str(self._report)})

    def read_line(self, line: str) -> None:
        is_another = (found := _DEVICE.match(line)) and found[1].strip() != self._device
        if is_another or _NO_DEVICE.search(line):
            self._no_device = self._no_device or line
        if "FAILED" in line:  # Khronos's runner fails such a test, whatever its status.
            self._failure = self._failure or line

    def _results(self) -> set[str]:
        with suppress(OSError, ValueError, KeyError, TypeError):
            results = json.loads(self._report.read_bytes())["results"]
            return {results[self._test]} if self._test else set(results.values())
        return set()

    def finding(self, status: int) -> Finding:
        results = self._results()
        if self._no_device and (not results or _DEVICE.match(self._no_device)):
            raise ProgramUnusable(
                f"the conformance test does not get the unit's device: {self._no_device[:200]}"
            )
        if not results and (self._test or not (status or self._failure)):
            return self.failure(
                f"it exited with status {status}, without a result in its file", Outcome.ERROR
            )
        if "fail" in results or status or self._failure:
            return self.failure(
                "the conformance test failed" + (f"\n{self._failure}" if self._failure else "")
            )
        return Finding(Outcome.PASS) if "pass" in results else Finding(Outcome.SKIPPED, "it skipped itself")
