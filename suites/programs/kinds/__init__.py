"""The kinds of program that list their own tests."""

from suites.programs.kinds.command import Commands
from suites.programs.kinds.ctest import Ctest
from suites.programs.kinds.cts import Cts
from suites.programs.kinds.gtest import Gtest
from suites.programs.kinds.piglit import Piglit
from suites.programs.kinds.pytest import Pytest
from suites.programs.listing import TestList
from suites.programs.program import ProgramKind

KINDS: dict[ProgramKind, type[TestList]] = {
    ProgramKind.GTEST: Gtest,
    ProgramKind.CTS: Cts,
    ProgramKind.PIGLIT: Piglit,
    ProgramKind.CTEST: Ctest,
    ProgramKind.PYTEST: Pytest,
    ProgramKind.COMMAND: Commands,
}
