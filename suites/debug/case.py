"""Debug cases. Their ids, inquiry/MODE/CASE, travel from a coordinator to a worker, and are never stored."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from suites.model.case import Case, Finding, Harness

PREFIX = "inquiry/"


class DebugMode(StrEnum):
    UNOPTIMISED = "unoptimised"
    COLD = "cold"
    CAPTURE = "capture"  # With a number, it stops before that execution.
    SOURCES = "sources"  # The same, but it does not build the kernels either.


@dataclass(frozen=True, slots=True)
class DebugCase:
    mode: DebugMode
    case: Case
    stop: int | None = None

    @property
    def id(self) -> str:
        return debug_id(self.mode, self.case.id, self.stop)

    @property
    def suite(self) -> str:
        return self.case.suite

    def run(self, harness: Harness) -> Finding:
        from suites.debug.capture import capture
        from suites.debug.rebuilding import Cold, Unoptimised

        if self.mode in (DebugMode.CAPTURE, DebugMode.SOURCES):
            return capture(self.case, harness, self.stop, builds=self.mode is DebugMode.CAPTURE)
        return self.case.run(Cold(harness) if self.mode is DebugMode.COLD else Unoptimised(harness))


def debug_id(mode: DebugMode, case_id: str, stop: int | None = None) -> str:
    return f"{PREFIX}{mode}{'' if stop is None else f'={stop}'}/{case_id}"


def parse_id(case_id: str, parse_inner: Callable[[str], Case]) -> DebugCase:
    if not (found := re.fullmatch(rf"{PREFIX}({'|'.join(DebugMode)})(?:=([0-9]+))?/(.+)", case_id)):
        raise ValueError("this clfarm knows no such debug mode")
    return DebugCase(DebugMode(found[1]), parse_inner(found[3]), int(found[2]) if found[2] else None)
