"""A pytest suite. A plugin of ours picks its tests and reports on them, so the command's paths may stay."""

import json
import os
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from suites.model.case import Finding, Outcome
from suites.programs.listing import LeasedDevice, TestList
from suites.programs.messages import with_output
from suites.programs.program import Invocation
from suites.programs.transcript import ABSENT, Transcript, clipped

_PLUGINS = Path(__file__).with_name("plugin")
_WITH_VALUES = ("-m", "-k", "-p", "--rootdir", "--confcutdir", "--cov")  # Those may look like a path.
_ENDED = (0, 1, 5)  # The statuses of a session that ran all that it had.


def _placeholders(device: LeasedDevice) -> dict[str, str]:
    """A suite may put these names into its ids, which must be the same on all devices."""
    return {device.name: "DEVICE", device.platform: "PLATFORM"}


class Pytest(TestList):
    SHARES_PROCESSES = True
    HARMFUL = re.compile(
        r"-x|--(exitfirst|maxfail|lf|last-failed|sw|stepwise|co|collect-only|setup-only|setup-plan)"
    )

    def _settings(self) -> dict[str, str]:
        return dict.fromkeys(("PYOPENCL_TEST", "PYOPENCL_CTX"), f"0:{self.device.number}")

    def _with_plugin(self, names: Sequence[str] | None, scratch: Path) -> Invocation:
        order = {"version": 1, "names": names, "placeholders": _placeholders(self.device)}
        (scratch / "order.json").write_text(json.dumps(order))
        inherited = self.program.env.get("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
        path = os.pathsep.join(filter(None, (inherited, str(_PLUGINS))))
        arguments = "-p", "clfarm_pytest", "-p", "no:cacheprovider", f"--clfarm-folder={scratch}"
        return Invocation(arguments, env={"PYTHONPATH": path})

    def names(self, scratch: Path) -> list[str]:
        self.ask(
            Invocation(("--collect-only", "-qq"), env=self._settings()).plus(self._with_plugin(None, scratch))
        )
        report = scratch / "report.json"
        return list(json.loads(report.read_bytes())["collected"]) if report.exists() else []

    def transcript(self, names: Sequence[str], scratch: Path) -> Transcript:
        ids = list(names)
        for name, placeholder in _placeholders(self.device).items():
            ids = [each.replace(f"'{placeholder}'", f"'{name}'") for each in ids]
        by_hand = Invocation(tuple(ids), self._without_paths(ids), self._settings())
        return PytestTranscript(names, by_hand, self._with_plugin(names, scratch), scratch)

    def _without_paths(self, ids: Sequence[str]) -> tuple[str, ...]:
        """The command, less the paths that would make it run those tests' neighbours too."""
        command, folder = self.program.command, Path(self.program.folder)
        files = [(folder / each.partition("::")[0]).resolve() for each in ids]

        def holds_tests(before: str, word: str) -> bool:
            is_path = word and before not in _WITH_VALUES
            return bool(is_path) and any(file.is_relative_to((folder / word).resolve()) for file in files)

        return command[0], *(word for before, word in pairwise(command) if not holds_tests(before, word))


class PytestTranscript(Transcript):
    MARK = re.compile(rb"\[clfarm\] (begins|ends) ([0-9]{1,9})\n")
    ANNOUNCES = True
    DEFAULT_SECONDS = 300.0

    def __init__(self, names: Sequence[str], by_hand: Invocation, plugin: Invocation, scratch: Path) -> None:
        super().__init__()
        self._names, self._by_hand, self._plugin = names, by_hand, plugin
        self._report = scratch / "report.json"

    @property
    def invocation(self) -> Invocation:
        return self._by_hand

    @property
    def start(self) -> Invocation:
        return Invocation(env=self._by_hand.env).plus(self._plugin)

    def _read_mark(self, mark: re.Match[bytes]) -> bool:
        index = int(mark[2])
        if mark[1] == b"ends" and index == self._current:
            self._current = None
        elif mark[1] == b"begins" and index < len(self._names) and index not in self.begun:
            self.begun.append(index)
            self._current = index
        else:
            return False
        return True

    def outcome_of_early_exit(self, status: int) -> Outcome:
        return Outcome.CRASH if self.begun else Outcome.ERROR

    def findings(self, status: int) -> dict[int, Finding] | None:
        if status not in _ENDED or not self._report.exists():
            return None
        report = json.loads(self._report.read_bytes())
        if any(name in report["collected"] and name not in report["results"] for name in self._names):
            return None
        return {index: _finding(report["results"].get(name)) for index, name in enumerate(self._names)}


def _finding(result: dict[str, str] | None) -> Finding:
    if not result:
        return ABSENT
    return Finding(
        Outcome(result["outcome"]), with_output(clipped(result["message"]), clipped(result["output"]))
    )
