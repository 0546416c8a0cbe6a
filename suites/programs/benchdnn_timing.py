"""The perf mode of a real benchdnn. It only times, so it gets the cases that have passed their check."""

import re
from collections.abc import Sequence
from contextlib import suppress

from suites.benchdnn.driver import Dialect, Driver
from suites.model.case import Finding, Outcome
from suites.programs.batches import ProgramCase
from suites.programs.benchdnn_log import arguments_for, outcome_of_early_exit
from suites.programs.program import Invocation
from suites.programs.transcript import Transcript

# Each field but the problem's own is free of commas, so they are counted from both ends.
_TEMPLATE = "perf,%engine%,%impl%,%name%,%prb%,%Gops%,%+ctime%,%-time%,%-Gflops%,%0time%,%0Gflops%"
_LEGACY_TEMPLATE = "perf,%-t,%0t"
_UNTIMED = Finding(Outcome.PASS, notes=("benchdnn gave no time for it",))


class TimingTranscript(Transcript):
    """Each case prints a perf line, which has zeros if it was skipped. The header's has no numbers."""

    MARK = re.compile(
        rb"^(?:(?P<perf>perf,.*,(?:[-0-9.e+]+|-?nan|inf))\r?"
        rb"|(?:Output template|Template entries): (?P<template>.*))\n",
        re.MULTILINE,
    )
    ANNOUNCES = False
    DEFAULT_SECONDS = 600.0

    def __init__(self, driver: Driver, cases: Sequence[ProgramCase]) -> None:
        super().__init__()
        self._template = _LEGACY_TEMPLATE if driver.dialect is Dialect.LEGACY else _TEMPLATE
        self._arguments = arguments_for(driver, cases, "--mode=P", f"--perf-template={self._template}")
        self._count, self._lines = len(cases), list[str]()
        self.begun, self._current = [0], 0

    @property
    def invocation(self) -> Invocation:
        return Invocation(self._arguments)

    @property
    def progress(self) -> int:
        return len(self._lines)

    def _read_mark(self, mark: re.Match[bytes]) -> bool:
        if mark["template"]:
            self._template = mark["template"].decode(errors="replace").strip()
        elif len(self._lines) <= self._count:
            self._lines.append(mark["perf"].decode(errors="replace"))
            self._current = len(self._lines) if len(self._lines) < self._count else None
            self.begun += [] if self._current is None else [self._current]
        return True

    def outcome_of_early_exit(self, status: int) -> Outcome:
        return outcome_of_early_exit(status)

    def findings(self, status: int) -> dict[int, Finding] | None:
        if status:
            return None
        if len(self._lines) == self._count:
            return dict(enumerate(map(self._timed, self._lines)))
        return {0: _UNTIMED} if self._count == 1 else {}

    def _timed(self, line: str) -> Finding:
        names, values = self._template.split(","), line.split(",")
        last = dict(zip(reversed(names), reversed(values), strict=False))
        with suppress(KeyError, ValueError, OverflowError):
            time_us = float(last.get("%-time%") or last["%-t"]) * 1000
            flops = round(float(last.get("%Gops%", 0)) * 1e9)
            if 0 < time_us < float("inf"):
                impl = dict(zip(names, values, strict=False)).get("%impl%")
                return Finding(Outcome.PASS, kernel=impl, time_us=time_us, flops=flops)
        return _UNTIMED
