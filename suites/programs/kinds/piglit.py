"""piglit's profile `cl`. Its runner only lists the tests, and each then runs as its own command."""

import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from kernels.errors import ProgramUnusable
from suites.model.case import Finding, Outcome
from suites.programs.listing import TestList
from suites.programs.program import Invocation
from suites.programs.transcript import ABSENT, SoleTranscript, Transcript

_NO_DEVICE = ("Could not get number of platforms", "Could not find platform", "Could not find device")
_GOOD = ("pass", "skip")


class Piglit(TestList):
    @cached_property
    def _commands(self) -> dict[str, tuple[str, ...]]:
        """A test has an executable, which is listed relative to the runner's folder, and perhaps one file."""
        first, options = self.program.command[0], self.program.command[1:]
        home = Path(shutil.which(first, path=self.program.env.get("PATH")) or first).resolve().parent
        lines = self.ask(Invocation(("print-cmd", *options, "cl"), command=(first,))).splitlines()
        pairs = (
            (name, command.split(" ", 1))
            for name, found, command in (s.partition(" ::: ") for s in lines)
            if found
        )
        return {name: (os.path.normpath(home / file), *rest) for name, (file, *rest) in pairs}

    def names(self, scratch: Path) -> list[str]:
        return sorted(self._commands)

    def transcript(self, names: Sequence[str], scratch: Path) -> Transcript | Finding:
        if self.device.is_ambiguous:
            raise ProgramUnusable(
                "piglit picks a device by its name, which this unit shares with another; "
                "hide the others with a variable that holds {index}"
            )
        if not (words := self._commands.get(names[0])):
            return ABSENT
        env = {"PIGLIT_CL_PLATFORM": self.device.platform, "PIGLIT_CL_DEVICE": self.device.name}
        env["PIGLIT_SOURCE_DIR"] = (
            words[-1].partition("/tests/")[0] if words[1:] else str(Path(words[0]).parents[1])
        )
        return PiglitTranscript(Invocation(command=words, env=env))


class PiglitTranscript(SoleTranscript):
    def __init__(self, invocation: Invocation) -> None:
        super().__init__(invocation)
        self._result = ""
        self._subtests: dict[str, str] = {}

    def read_line(self, line: str) -> None:
        if line.startswith(_NO_DEVICE):
            raise ProgramUnusable(f"piglit does not find the unit's device: {line}")
        if line.startswith("PIGLIT: "):
            with suppress(ValueError, TypeError, AttributeError):
                fields = json.loads(line.removeprefix("PIGLIT: "))
                self._result = str(fields.get("result", self._result))
                self._subtests.update(fields.get("subtest", {}))

    def finding(self, status: int) -> Finding:
        if bad := [name for name, result in self._subtests.items() if result not in _GOOD]:
            return self.failure(
                f"{len(bad)} of its {len(self._subtests)} subtests failed\nthe first is {bad[0]}"
            )
        if not self._result:
            return self.failure(f"it exited with status {status}, without a result", Outcome.ERROR)
        if self._result not in _GOOD or status:
            return self.failure(f"piglit says {self._result}, with status {status}")
        if self._result == "skip" or set(self._subtests.values()) == {"skip"}:
            return Finding(Outcome.SKIPPED, "it skipped itself")
        return Finding(Outcome.PASS)
