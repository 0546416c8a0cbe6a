"""A test of a program that lists its own, as a case: KIND/PROGRAM/NAME."""

from dataclasses import dataclass
from urllib.parse import quote, unquote

from kernels.errors import Unimplemented
from suites.model.case import Finding, Harness
from suites.programs.program import LISTING_KINDS, ProgramKind

PREFIXES = tuple(f"{kind}/" for kind in LISTING_KINDS)


@dataclass(frozen=True, slots=True)
class ProgramTest:
    kind: ProgramKind
    program: str
    name: str

    @property
    def id(self) -> str:
        safe = "/:+=" if self.kind is ProgramKind.GTEST else "/:+=@"
        return f"{self.kind}/{self.program}/{quote(self.name, safe=safe)}"

    @property
    def suite(self) -> str:
        return self.program

    def run(self, harness: Harness) -> Finding:
        raise Unimplemented(f"it runs only with --program {self.program}")


def is_program_test(case_id: str) -> bool:
    return case_id.strip().startswith(PREFIXES)


def parse_id(case_id: str) -> ProgramTest:
    """Raises ValueError with the reason."""
    kind, program, name = [*case_id.split("/", 2), "", ""][:3]
    if kind not in LISTING_KINDS:
        raise ValueError(f"a program's test starts with {' or '.join(PREFIXES)}")
    is_gtest = kind == ProgramKind.GTEST
    if not (program and name and unquote(name).isprintable()) or (is_gtest and "." not in name):
        raise ValueError(f"it must read {kind}/PROGRAM/{'Suite.Test' if is_gtest else 'TEST'}")
    return ProgramTest(ProgramKind(kind), program, unquote(name))
