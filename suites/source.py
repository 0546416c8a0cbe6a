"""What every reader of cases takes and gives."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from suites.case import Entry

if TYPE_CHECKING:
    from suites.benchdnn.batch import Batch
    from suites.benchdnn.driver import Dialect

MOST_CASES = 10_000_000


def _quiet(_: str) -> None:
    pass


@dataclass(frozen=True, slots=True)
class Reading:
    """How to read a source where it does not tell, and whom to tell about it."""

    driver: str | None = None
    dialect: str | None = None
    generation: str | None = None
    note: Callable[[str], None] = _quiet
    warn: Callable[[str], None] = _quiet
    # Of a file in a folder that cannot be read. It becomes a case with the outcome `error`.
    complain: Callable[[str], None] = _quiet
    # In place of the expansion for our kernels. Raises ValueError for a driver that it lacks.
    expand: "Callable[[Batch, str, Dialect, Callable[[str], None]], Source] | None" = None


class Source(Protocol):
    """Checked for mistakes already, and listed lazily, as often as asked."""

    @property
    def count(self) -> int: ...

    def __iter__(self) -> Iterator[Entry]: ...


@dataclass(frozen=True, slots=True)
class Listed:
    entries: Sequence[Entry]

    @property
    def count(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Entry]:
        return iter(self.entries)
