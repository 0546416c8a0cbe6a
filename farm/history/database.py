"""Opens the history file, and explains its failures to the user."""

import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import msgspec

from farm import folders
from farm.history.connection import connect, is_read_only
from kernels.errors import FarmError

_BUSY_SECONDS = 30
_ROWS = 100  # Rows in one statement. An older SQLite takes 999 parameters.

_ADVICE = {
    "SQLITE_BUSY": "another program holds its lock; close that and try again",
    "SQLITE_FULL": "free some space on its disk; what it holds is safe",
    "SQLITE_IOERR": "its disk is full, past a quota or failing; what it holds is safe",
    "SQLITE_READONLY": "set CLFARM_HOME to a folder that you may write",
    "SQLITE_CORRUPT": "move it aside to start a new one; `sqlite3 FILE .recover` may save its runs",
    "SQLITE_NOTADB": "move it aside to start a new one",
}
_ELSEWHERE = "CLFARM_HOME moves it"


class HistoryError(FarmError):
    pass


def as_text(record: object) -> str:
    return msgspec.json.encode(record, order="deterministic").decode()


class Database:
    """A connection to the history file. Use it from one thread only."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path = path or folders.history_file()
        with self.guard():
            self.db = connect(path, _BUSY_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()

    def check_writable(self) -> None:
        """For those who will write, so that they fail before they have begun."""
        if is_read_only(self.path):
            raise HistoryError(f"the history {self.path} is read-only; {_ADVICE['SQLITE_READONLY']}")

    @contextmanager
    def guard(self) -> Iterator[None]:
        subject = f"the history {self.path}"
        try:
            yield
        except sqlite3.DatabaseError as error:
            name = "_".join(getattr(error, "sqlite_errorname", "").split("_")[:2])
            raise HistoryError(f"{subject}: {error}; {_ADVICE.get(name, _ELSEWHERE)}") from None
        except msgspec.DecodeError as error:
            raise HistoryError(f"{subject} holds a record that cannot be read: {error}") from None
        except OSError as error:
            raise HistoryError(f"{subject}: {error.strerror}; {_ELSEWHERE}") from None

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Run the block as one transaction, during which no other process can write."""
        with self.guard(), self.db:
            self.db.execute("BEGIN IMMEDIATE")
            yield

    @contextmanager
    def impatient(self) -> Iterator[None]:
        """Wait only briefly for another process's lock inside this block."""
        self.db.execute("PRAGMA busy_timeout = 1000")
        try:
            yield
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS:.0f}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Let all reads inside the block see the same state, even while a run goes on."""
        with self.guard():
            self.db.execute("BEGIN")
        try:
            yield
        finally:
            self.db.rollback()

    def insert(self, statement: str, values: str, rows: Sequence[Sequence[object]]) -> None:
        """Insert many rows with each statement. Numbers and strings bind faster than None or enums."""
        whole = len(rows) - len(rows) % _ROWS
        groups = (list(itertools.chain(*rows[first : first + _ROWS])) for first in range(0, whole, _ROWS))
        if whole:
            self.db.executemany(f"{statement} VALUES {', '.join([values] * _ROWS)}", groups)
        self.db.executemany(f"{statement} VALUES {values}", rows[whole:])

    def rows(self, query: str, *parameters: object) -> Iterator[Any]:
        with self.guard():
            for row in self.db.execute(query, parameters):  # noqa: UP028  `yield from` would close the cursor.
                yield row

    def value(self, query: str, *parameters: object) -> Any:
        """Return the first column of the first row, or None if there is no row."""
        with self.guard():
            return (self.db.execute(query, parameters).fetchone() or [None])[0]

    def key(self, run_id: str) -> int:
        if not (key := self.value("SELECT key FROM runs WHERE id = ?", run_id)):
            raise HistoryError(f"the history {self.path} no longer has run {run_id}")
        return int(key)
