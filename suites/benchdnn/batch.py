"""A batch with its includes resolved. Each file is read once, however often it is included."""

import difflib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from suites.benchdnn.tokens import Token, join_continued, read_tokens

_INCLUDE = "--batch="
_DEEPEST = 100

# A few files that include each other twice paste to billions of tokens.
MOST_TOKENS = 30_000_000

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Batch:
    items: tuple["Token | Batch", ...]
    length: int  # In tokens, with every include pasted in.

    @classmethod
    def of(cls, items: Sequence["Token | Batch"]) -> "Batch":
        return cls(tuple(items), sum(1 + item.length if isinstance(item, Batch) else 1 for item in items))

    def distinct(self, seen: set[int] | None = None) -> Iterator[Token]:
        """All tokens in order, but those of a file only once."""
        seen = set() if seen is None else seen
        for item in self.items:
            if isinstance(item, Token):
                yield item
            elif id(item) not in seen:
                seen.add(id(item))
                yield from item.distinct(seen)

    def pasted(self) -> Iterator[Token]:
        """All tokens in order. An include has no scope."""
        for item in self.items:
            if isinstance(item, Batch):
                yield from item.pasted()
            else:
                yield item


class Loader:
    """Loads one source. It remembers the folders of the batches seen, where benchdnn looks for includes."""

    def __init__(self, warns: bool = True) -> None:
        self._warns = warns
        self._folders: dict[Path, None] = {}
        self._open: list[Path] = []
        self.files: dict[Path, Batch] = {}  # By resolved path, the included ahead of their includers.
        self.tokens: list[Token] = []  # Of all files, each once.
        self.continued: Token | None = None  # The first that ends in a backslash.

    def file(self, path: Path) -> Batch:
        real = path.resolve()
        if real not in self.files:
            self._folders.setdefault(path.parent)
            self._open.append(path)
            self.files[real] = self.batch(read_tokens(path))
            self._open.pop()
        return self.files[real]

    def batch(self, tokens: list[Token]) -> Batch:
        self.continued = self.continued or next((t for t in tokens if t.text.endswith("\\")), None)
        items: list[Token | Batch] = []
        length = 0
        for token in join_continued(tokens):
            if token.text.startswith(_INCLUDE):
                child = self._include(token)
                items.append(child)
                length += child.length + 1
            else:
                items.append(token)
                self.tokens.append(token)
                length += 1
            if length > MOST_TOKENS:
                limit = f"{MOST_TOKENS:,} options and descriptors"
                raise token.error(f"the batch expands past the limit of {limit}")
        return Batch(tuple(items), length)

    def _include(self, token: Token) -> Batch:
        path = self._find(token)
        real = [file.resolve() for file in self._open]
        if path.resolve() in real:
            loop = [*self._open[real.index(path.resolve()) :], path]
            raise token.error(f"the batch includes itself: {' -> '.join(file.name for file in loop)}")
        if len(self._open) >= _DEEPEST:
            raise token.error(f"includes nest past the limit of {_DEEPEST}")
        return self.file(path)

    def _find(self, token: Token) -> Path:
        name = token.text.removeprefix(_INCLUDE)
        if not name:
            raise token.error("--batch= needs the name of a file")
        folders = list(dict.fromkeys((Path(), *self._folders)))
        found = next((folder / name for folder in folders if _is_file(folder / name)), None)
        beside = (self._open[-1].parent if self._open else Path()) / name
        if found is None:
            siblings = [file.name for file in beside.parent.iterdir()] if beside.parent.is_dir() else []
            close = difflib.get_close_matches(beside.name, siblings, 1)
            hint = f"; did you mean {close[0]}?" if close else ""
            places = ", ".join(("the working folder", *map(str, folders[1:])))
            raise token.error(f"cannot find the included batch {name} (looked in {places}){hint}")
        if self._warns and _is_file(beside) and not beside.samefile(found):
            choice = f"{found.resolve()}, not {beside.resolve()}"
            _log.warning(f"{token.where}: as benchdnn would, this reads {choice}")
        return found


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # A name that is too long, or a folder that we may not enter.
        return False
