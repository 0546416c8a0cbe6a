"""The base class of the kinds of program that list their own tests."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from suites.model.case import Finding
from suites.programs.program import ExternalProgram, Invocation
from suites.programs.transcript import Transcript


class LeasedDevice(NamedTuple):
    number: int  # Among its driver's devices, which are all that the program sees.
    name: str
    platform: str
    kind: str
    # Whether it is a later one of several with that name, and the program's settings do not single it out.
    is_ambiguous: bool = False


class TestList(ABC):
    """One build of a program, on one unit."""

    __test__ = False  # Or pytest would take it for one of its own.
    SHARES_PROCESSES: ClassVar[bool] = False  # Whether one start can run several tests.
    HARMFUL: ClassVar[re.Pattern[str] | None] = None  # Options and variables that would hide results.

    def __init__(
        self, program: ExternalProgram, device: LeasedDevice, ask: Callable[[Invocation], str]
    ) -> None:
        """`ask` gives the output of a start that succeeds, and else raises `ProgramUnusable`."""
        self.program, self.device, self.ask = program, device, ask

    @abstractmethod
    def names(self, scratch: Path) -> list[str]:
        """Of all its tests. `scratch` is an empty folder."""

    @abstractmethod
    def transcript(self, names: Sequence[str], scratch: Path) -> Transcript | Finding:
        """For one start that runs those tests. If it shares processes, there may be none.

        A sole test that cannot be started gets its finding at once.
        """
