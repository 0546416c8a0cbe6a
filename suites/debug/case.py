"""inquiry/KIND/CASE. Such an id only travels between a coordinator and a worker, and is never stored."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from suites.model.case import Bench, Case, Finding

PREFIX = "inquiry/"


class Kind(StrEnum):
    UNOPTIMISED = "unoptimised"
    COLD = "cold"
    CAPTURE = "capture"  # With a number, it stops ahead of that execution.
    SOURCES = "sources"  # The same, and it spares the build too.


@dataclass(frozen=True, slots=True)
class Inquiry:
    kind: Kind
    case: Case
    stop: int | None = None

    @property
    def id(self) -> str:
        return inquiry_id(self.kind, self.case.id, self.stop)

    @property
    def suite(self) -> str:
        return self.case.suite

    def run(self, bench: Bench) -> Finding:
        from suites.debug.capture import capture
        from suites.debug.rebuilding import Cold, Unoptimised

        if self.kind in (Kind.CAPTURE, Kind.SOURCES):
            return capture(self.case, bench, self.stop, builds=self.kind is Kind.CAPTURE)
        return self.case.run(Cold(bench) if self.kind is Kind.COLD else Unoptimised(bench))


def inquiry_id(kind: Kind, case_id: str, stop: int | None = None) -> str:
    return f"{PREFIX}{kind}{'' if stop is None else f'={stop}'}/{case_id}"


def parse_id(case_id: str, parse_inner: Callable[[str], Case]) -> Inquiry:
    if not (found := re.fullmatch(rf"{PREFIX}({'|'.join(Kind)})(?:=([0-9]+))?/(.+)", case_id)):
        raise ValueError("this clfarm knows no such inquiry")
    return Inquiry(Kind(found[1]), parse_inner(found[3]), int(found[2]) if found[2] else None)
