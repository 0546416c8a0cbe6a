"""A real benchdnn: the arguments that give it cases, and its result and perf lines."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from suites.benchdnn.driver import Dialect
from suites.model.case import Finding, Outcome
from suites.programs.batches import ProgramCase
from suites.programs.messages import with_output
from suites.programs.transcript import Transcript

_UNKNOWN_OPTION, _CANNOT_START = 2, (126, 127)  # Exit statuses.
# Each field but the problem's own is free of commas, so they are counted from both ends.
_TEMPLATE = "perf,%engine%,%impl%,%name%,%prb%,%Gops%,%+ctime%,%-time%,%-Gflops%,%0time%,%0Gflops%"
_LEGACY_TEMPLATE = "perf,%-t,%0t"
_MOST_LINES = 64  # For a sole case.

_OUTCOMES = {
    "PASSED": Outcome.PASS,
    "FAILED": Outcome.FAIL,
    "UNIMPLEMENTED": Outcome.UNIMPLEMENTED,
    "UNIMPLEMENTED_FAILED": Outcome.UNIMPLEMENTED,
    "DEFERRED": Outcome.UNIMPLEMENTED,
    "INVALID_ARGUMENTS": Outcome.ERROR,
    "UNTESTED_FAILED": Outcome.ERROR,
}
_SKIPS = {"invalid case": Outcome.INVALID, "skip-impl": Outcome.SKIPPED, "skip-start": Outcome.SKIPPED}
_WORST_FIRST = (Outcome.FAIL, Outcome.ERROR, Outcome.UNIMPLEMENTED, Outcome.PASS)


class ResultLine(NamedTuple):
    status: str
    remarks: str  # Such as `(Invalid case)`.
    milliseconds: int
    repro: str

    def finding(self, output: str) -> Finding:
        message = f"benchdnn says {self.status} {self.remarks}".strip()
        if self.status == "SKIPPED":
            words = re.sub(r"skip[_ ]", "skip-", self.remarks.lower()).replace("_", " ")
            outcome = next((_SKIPS[key] for key in _SKIPS if key in words), Outcome.UNSUPPORTED)
            return Finding(outcome, message)
        if self.status == "MISTRUSTED":
            return Finding(Outcome.SKIPPED, f"{message}: too much of the output is zero to prove anything")
        if self.status not in _OUTCOMES:
            advice = "take --mode out of its command"
            return Finding(Outcome.ERROR, f"{message}, so it compared nothing; {advice}")
        outcome = _OUTCOMES[self.status]
        return Finding(outcome, "" if outcome is Outcome.PASS else with_output(message, output))


class BenchdnnTranscript(Transcript):
    """benchdnn numbers its results, and spells each case anew. So the numbers and their total must fit."""

    MARK = re.compile(
        rb"^(?:(?P<number>\d{1,9}):(?P<status>[A-Z_]+) (?P<remarks>\(.*?\) )??(?:\((?P<ms>\d{1,12}) ms\) )?"
        rb"__REPRO: (?P<repro>.*)|tests:(?P<total>\d{1,9}) passed:.*|(?P<perf>perf,.*)"
        rb"|(?:Output template|Template entries): (?P<template>.*))\n",
        re.MULTILINE,
    )
    ANNOUNCES = False
    DEFAULT_SECONDS = 600.0  # It computes a reference too.

    def __init__(self, cases: Sequence[ProgramCase], perf: bool = False) -> None:
        """The cases must have the same `process_key`."""
        super().__init__()
        self._cases, self._perf = cases, perf
        self._is_legacy = cases[0].driver.dialect is Dialect.LEGACY
        self._template = _LEGACY_TEMPLATE if self._is_legacy else _TEMPLATE
        self.lines: list[ResultLine] = []
        self._times: defaultdict[int, str] = defaultdict(str)
        self._total: int | None = None
        self._is_garbled = False
        self.begun, self._current = [0], 0

    @property
    def arguments(self) -> list[str]:
        words = [f"--{self._cases[0].driver.name}"]
        if self._perf:
            words += ["--mode=CP", f"--perf-template={_LEGACY_TEMPLATE if self._is_legacy else _TEMPLATE}"]
        for index, case in enumerate(self._cases):
            words += ["--reset", *case.words] if index else case.words
        return words

    @property
    def progress(self) -> int:
        return len(self.lines)

    def _read_mark(self, mark: re.Match[bytes]) -> bool:
        fields = {name: text.decode(errors="replace").strip() for name, text in mark.groupdict(b"").items()}
        if fields["total"]:
            self._total = int(fields["total"])
        elif fields["template"]:
            self._template = fields["template"]
        elif fields["perf"]:
            self._times[len(self.lines) - 1] = fields["perf"]
        else:
            line = ResultLine(fields["status"], fields["remarks"], int(fields["ms"] or 0), fields["repro"])
            self._result(int(fields["number"]), line)
        return True

    def _result(self, number: int, line: ResultLine) -> None:
        if number != len(self.lines) or number >= len(self._cases) + _MOST_LINES:
            self._is_garbled |= self.lines[number : number + 1] != [line]  # Its summary repeats the failures.
            return
        self.lines.append(line)
        self._current = len(self.lines) if len(self.lines) < len(self._cases) else None
        if self._current is not None:
            self.begun.append(self._current)

    def startup(self, first_progress: float) -> float:
        took = self.lines[0].milliseconds / 1000 if self.lines else first_progress
        return 0.0 if self._is_legacy else max(0.0, first_progress - took)

    def outcome_of_early_exit(self, status: int) -> Outcome:
        return Outcome.ERROR if status in (_UNKNOWN_OPTION, *_CANNOT_START) else Outcome.CRASH

    def findings(self, status: int) -> dict[int, Finding] | None:
        findings = [self._finding(index, line) for index, line in enumerate(self.lines)]
        has_failure = any(finding.outcome in _WORST_FIRST[:-1] for finding in findings)
        is_short = self._total is None and len(findings) < len(self._cases)
        if is_short or status not in (0, int(has_failure)):
            return None
        adds_up = not self._is_garbled and self._total in (None, len(findings))
        if adds_up and len(findings) == len(self._cases):
            return dict(enumerate(findings))
        if len(self._cases) > 1:
            return {}
        if adds_up and findings:  # In some versions an option's default is a list.
            worst_first = (f for outcome in _WORST_FIRST for f in findings if f.outcome is outcome)
            return {0: next(worst_first, findings[0])}
        problem = "gave no result for the case" if adds_up else "gave result lines that do not add up"
        return {0: Finding(Outcome.ERROR, with_output(f"benchdnn {problem}", self.last_output()))}

    def _finding(self, index: int, line: ResultLine) -> Finding:
        finding = line.finding(str(self.outputs[index if index < len(self._cases) else None]))
        if not self._perf or finding.outcome is not Outcome.PASS:
            return finding
        names, values = self._template.split(","), self._times[index].split(",")
        last = dict(zip(reversed(names), reversed(values), strict=False))
        with suppress(KeyError, ValueError, OverflowError):
            time_us = float(last.get("%-time%") or last["%-t"]) * 1000
            flops = round(float(last.get("%Gops%", 0)) * 1e9)
            if 0 < time_us < float("inf"):
                impl = dict(zip(names, values, strict=False)).get("%impl%")
                return Finding(Outcome.PASS, kernel=impl, time_us=time_us, flops=flops)
        return Finding(Outcome.PASS, notes=("benchdnn gave no time for it",))
