"""What one start of a program prints, and what follows from that for its cases."""

import re
from abc import ABC, abstractmethod
from collections import defaultdict
from typing import ClassVar

from suites.model.case import Finding, Outcome
from suites.programs.messages import with_output
from suites.programs.program import CANNOT_START, Invocation

ABSENT = Finding(Outcome.UNIMPLEMENTED, "this build of the program has no such test")
_KEPT_BYTES = 4096  # Of each end of a case's output.
_LONGEST_LINE = 1 << 16
_COLOUR = re.compile(rb"\x1b\[[0-9;]*m")


class Excerpt:
    """The start and the end of an output of any length."""

    def __init__(self) -> None:
        self._head = self._tail = b""
        self._length = 0

    def add(self, data: bytes) -> None:
        room = _KEPT_BYTES - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:][-_KEPT_BYTES:])[-_KEPT_BYTES:]
        self._length += len(data)

    def __str__(self) -> str:
        left_out = self._length - len(self._head) - len(self._tail)
        gap = f"\n[{left_out:,} bytes left out]\n".encode() if left_out else b""
        return (self._head + gap + self._tail).decode(errors="replace").strip()


def clipped(text: str) -> str:
    excerpt = Excerpt()
    excerpt.add(text.encode(errors="replace"))
    return str(excerpt)


class Transcript(ABC):
    """Cases are known by their indices in the list that the program was given."""

    MARK: ClassVar[re.Pattern[bytes]]  # A line of the program's own, as against a case's output.
    ANNOUNCES: ClassVar[bool]  # Whether it names a case as it begins. If not, that is inferred.
    DEFAULT_SECONDS: ClassVar[float]  # For a case.

    def __init__(self) -> None:
        self.begun: list[int] = []  # In order, as far as the output tells. A case may print anything.
        self.outputs: defaultdict[int | None, Excerpt] = defaultdict(Excerpt)  # None is between cases.
        self._current: int | None = None
        self._partial = b""

    @property
    def progress(self) -> int:
        """A count that rises with each case. The time limit starts again whenever it does."""
        return len(self.begun)

    @property
    def is_in_a_case(self) -> bool:
        return self._current is not None

    def feed(self, data: bytes) -> None:
        lines, newline, self._partial = (self._partial + data).rpartition(b"\n")
        self._scan(lines + newline)
        if len(self._partial) > _LONGEST_LINE:
            self.finish()

    def finish(self) -> None:
        self._scan(self._partial)
        self._partial = b""

    def _scan(self, lines: bytes) -> None:
        lines, position = _COLOUR.sub(b"", lines), 0
        for mark in self.MARK.finditer(lines):
            self.outputs[self._current].add(lines[position : mark.start()])
            position = mark.end() if self._read_mark(mark) else mark.start()
        self.outputs[self._current].add(lines[position:])

    @property
    @abstractmethod
    def invocation(self) -> Invocation:
        """How a user would run those cases."""

    @property
    def reporting(self) -> Invocation:
        """Further arguments and variables, which only we need."""
        return Invocation()

    @property
    def start(self) -> Invocation:
        return self.invocation.plus(self.reporting)

    @abstractmethod
    def _read_mark(self, mark: re.Match[bytes]) -> bool:
        """Takes note of a line that matches `MARK`. False if it is only a case's output after all."""

    @abstractmethod
    def findings(self, status: int) -> dict[int, Finding] | None:
        """The results, once the program has exited by itself. None if it did so before it was done.

        A case is left out if this start does not decide it. That never happens to a case that ran alone.
        """

    def outcome_of_early_exit(self, status: int) -> Outcome:
        return Outcome.CRASH

    def startup(self, first_progress: float) -> float:
        """How many of the seconds before the first progress were not spent in a case."""
        return first_progress

    def last_output(self) -> str:
        """The output of the case that began last, and of whatever ran outside the cases."""
        indices = (None, *self.begun[-1:]) if self.is_in_a_case else (*self.begun[-1:], None)
        return "\n".join(filter(None, (str(self.outputs[index]) for index in indices)))

    @property
    def last_line(self) -> str:
        return self.last_output().rpartition("\n")[2][:300]


class SoleTranscript(Transcript):
    """Of a start that runs one test."""

    MARK = re.compile(rb"[^\n]+")
    ANNOUNCES = True
    DEFAULT_SECONDS = 60.0

    def __init__(self, invocation: Invocation) -> None:
        super().__init__()
        self._invocation, self.begun, self._current = invocation, [0], 0

    @property
    def invocation(self) -> Invocation:
        return self._invocation

    @property
    def progress(self) -> int:
        return 0

    def _read_mark(self, mark: re.Match[bytes]) -> bool:
        self.read_line(mark[0].decode(errors="replace").rstrip())
        return False

    @abstractmethod
    def read_line(self, line: str) -> None:
        """It has no colours. This and `finding` raise `ProgramUnusable` if no other test could run either."""

    @abstractmethod
    def finding(self, status: int) -> Finding:
        """Once it has exited by itself."""

    def findings(self, status: int) -> dict[int, Finding] | None:
        if status in CANNOT_START:
            return {0: Finding(Outcome.ERROR, f"it could not start: {self.last_line}")}
        return {0: self.finding(status)}

    def failure(self, message: str, outcome: Outcome = Outcome.FAIL) -> Finding:
        return Finding(outcome, with_output(message, self.last_output()))
