"""What every reader of cases takes and gives."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from suites.model.case import Entry

MOST_CASES = 10_000_000


@dataclass(frozen=True, slots=True)
class Reading:
    """How to read a source where it does not tell."""

    driver: str | None = None
    dialect: str | None = None
    generation: str | None = None
    dims: Mapping[str, int] = field(default_factory=dict)  # The sizes of a model's dynamic dimensions.
    float_type: str | None = None  # In place of a model's f32.
    cache: Path | None = None  # A folder for what is slow to read.
    logs_guesses: bool = False  # Whether to log which driver and dialect a batch was taken for.
    # In place of the expansion for our kernels. It takes a batch, its driver and its dialect, and raises
    # ValueError for a driver that it lacks.
    expand: "Callable[..., Source] | None" = None


class Source(Protocol):
    """Checked for mistakes already, and listed lazily, as often as asked."""

    @property
    def count(self) -> int: ...

    def __iter__(self) -> Iterator[Entry]: ...


@dataclass(frozen=True, slots=True)
class Listed:
    entries: Sequence[Entry]
    # The error of each file in a folder that cannot be read. Such a file is a case with the outcome `error`.
    unreadable: Sequence[str] = ()

    @property
    def count(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)
