"""A real benchdnn: the arguments that give it cases, and its result lines."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from kernels.errors import ProgramUnusable
from suites.benchdnn.driver import Dialect, Driver
from suites.model.case import Finding, Outcome
from suites.programs.batches import ProgramCase
from suites.programs.messages import with_output
from suites.programs.program import CANNOT_START, Invocation
from suites.programs.transcript import Transcript

_UNKNOWN_OPTION = 2  # An exit status.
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


def arguments_for(driver: Driver, cases: Sequence[ProgramCase], *options: str) -> tuple[str, ...]:
    words = [f"--{driver.name}", *options]
    for index, case in enumerate(cases):
        words += ["--reset", *case.words] if index else case.words
    return tuple(words)


def outcome_of_early_exit(status: int) -> Outcome:
    return Outcome.ERROR if status in (_UNKNOWN_OPTION, *CANNOT_START) else Outcome.CRASH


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
        rb"__REPRO: (?P<repro>.*)|tests:(?P<total>\d{1,9}) passed:.*"
        rb"|(?P<no_device>Error: Function 'engine_t'.*))\n",
        re.MULTILINE,
    )
    ANNOUNCES = False
    DEFAULT_SECONDS = 600.0  # It computes a reference too.

    def __init__(self, driver: Driver, cases: Sequence[ProgramCase]) -> None:
        """The cases must have the same `process_key`."""
        super().__init__()
        self._driver, self._cases = driver, cases
        self.lines: list[ResultLine] = []
        self._total: int | None = None
        self._is_garbled = False
        self.begun, self._current = [0], 0

    @property
    def invocation(self) -> Invocation:
        return Invocation(arguments_for(self._driver, self._cases))

    @property
    def progress(self) -> int:
        return len(self.lines)

    def _read_mark(self, mark: re.Match[bytes]) -> bool:
        fields = {name: text.decode(errors="replace").strip() for name, text in mark.groupdict(b"").items()}
        if fields["no_device"] and not self.lines:
            raise ProgramUnusable(f"benchdnn does not get the device of its --engine: {fields['no_device']}")
        if fields["no_device"]:
            return False
        if fields["total"]:
            self._total = int(fields["total"])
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
        return 0.0 if self._driver.dialect is Dialect.LEGACY else max(0.0, first_progress - took)

    def outcome_of_early_exit(self, status: int) -> Outcome:
        return outcome_of_early_exit(status)

    def findings(self, status: int) -> dict[int, Finding] | None:
        outputs = (
            self.outputs[index if index < len(self._cases) else None] for index in range(len(self.lines))
        )
        findings = [line.finding(str(output)) for line, output in zip(self.lines, outputs, strict=True)]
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
