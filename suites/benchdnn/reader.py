"""Turns a batch file, a command line or a file of those into a source of cases."""

import itertools
import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from kernels.errors import InputError
from kernels.packs.folder import KERNEL_SUFFIXES
from suites.benchdnn.batch import Batch, Loader
from suites.benchdnn.commands import DRIVER_FLAGS
from suites.benchdnn.driver import Dialect
from suites.benchdnn.expansion import Expansion
from suites.benchdnn.guessing import guess_dialect, guess_driver
from suites.benchdnn.registry import find_driver
from suites.benchdnn.tokens import COMMAND_LINE, NEW_COMMAND, Token, command_tokens
from suites.model.case import Entry
from suites.model.source import Listed, Reading, Source

_NOT_BATCHES = (
    *KERNEL_SUFFIXES,
    *".md .rst .log .json .jsonl .xml .html .csv .tsv .toml .npy .npz .bin .png ~".split(),
    *".py .pyc .sh .c .cc .cpp .hpp .onnx .onnx_data .data .pb".split(),
)
_NOT_BATCH_NAMES = ("README", "LICENSE", "MAKEFILE", "CMAKELISTS", "REQUIREMENTS")
_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class _Joined:
    parts: Sequence[Source]

    @property
    def count(self) -> int:
        return sum(part.count for part in self.parts)

    def __iter__(self) -> Iterator[Entry]:
        return itertools.chain.from_iterable(self.parts)


class _Grammar(NamedTuple):
    driver: str
    dialect: Dialect


def read_file(path: Path, reading: Reading) -> Source:
    loader = Loader()
    batch = loader.file(path)
    if batch.items and _starts_command(batch.items[0]):
        return _read_commands(str(path), _commands(batch), loader, reading)
    grammar, why = _guess(loader.tokens, reading.driver, loader, reading)
    return _source(str(path), batch, grammar, why, reading) if grammar else Listed([])


def read_command(command: str, reading: Reading) -> Source:
    tokens, loader = command_tokens(command), Loader()
    source = _read_commands(COMMAND_LINE, _commands(loader.batch(tokens)), loader, reading)
    texts = " ".join(token.text for token in tokens)
    if "u8" in texts and "irmode" not in texts and "/legacy/rnn/" in next((e.case.id for e in source), ""):
        _log.warning(
            f"{COMMAND_LINE}: legacy benchdnn leaves irmode out of its log, and nearest is assumed; "
            "add --attr=irmode=down if the case had it"
        )
    return source


def top_batches(folder: Path) -> list[Path]:
    """The batches under a folder that no other file there includes."""
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.is_file()
        and not path.name.lower().endswith(_NOT_BATCHES)
        and not path.name.upper().startswith(_NOT_BATCH_NAMES)
        and ".skip." not in path.name
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    included: set[Path] = set()
    for path in files:
        loader = Loader(warns=False)  # Warnings come when the batch is read in earnest.
        loader.file(path)
        included |= loader.files.keys() - {path.resolve()}
    return [path for path in files if path.resolve() not in included]


def _starts_command(item: Token | Batch) -> bool:
    return isinstance(item, Token) and item.text == NEW_COMMAND


def _commands(batch: Batch) -> Iterator[Sequence[Token | Batch]]:
    starts = [number for number, item in enumerate(batch.items) if _starts_command(item)] or [0]
    return (batch.items[start:end] for start, end in itertools.pairwise((*starts, len(batch.items))))


def _read_commands(
    label: str, commands: Iterable[Sequence[Token | Batch]], loader: Loader, reading: Reading
) -> Source:
    """Each has its own driver and dialect. Neighbours that agree in both are expanded as one batch."""
    runs: list[tuple[_Grammar, str, list[Token | Batch]]] = []
    for command in commands:
        # Only global options may stand ahead of the driver, but none of them is harmed by its removal.
        items, name = list(command), reading.driver
        if named := next((t for t in items if isinstance(t, Token) and t.text in DRIVER_FLAGS), None):
            items.remove(named)
            name = named.text[2:]
        grammar, why = _guess(list(Batch.of(items).distinct()), name, loader, reading)
        if runs and runs[-1][0] == grammar:
            runs[-1][2].extend(items)
        elif grammar:
            runs.append((grammar, why, items))
    parts, logged = [], set[_Grammar]()
    for grammar, why, items in runs:
        parts.append(_source(label, Batch.of(items), grammar, "" if grammar in logged else why, reading))
        logged.add(grammar)
    return _Joined(parts)


def _guess(
    tokens: Sequence[Token], name: str | None, loader: Loader, reading: Reading
) -> tuple[_Grammar | None, str]:
    """With the reason for a dialect that was not given. Nothing, if there are no cases."""
    name = name or guess_driver(tokens, reversed(loader.files))
    if name is None and all(token.text.startswith("-") for token in tokens):
        return None, ""
    if name is None:
        first = next(token for token in tokens if not token.text.startswith("-"))
        raise first.error(
            f"cannot tell which benchdnn driver the descriptor '{first.text[:80]}' is for; "
            "mend it, or name the driver with --driver. A log needs `__REPRO:` or `onednn_verbose` lines"
        )
    if reading.dialect:
        dialect, why = Dialect(reading.dialect), ""
    else:
        dialect, marker = guess_dialect(tokens, name, loader.continued)
        why = f"{marker.text[:40]} at {Path(marker.where).name}" if marker else "nothing in it is legacy-only"
    if dialect is Dialect.LEGACY and loader.continued:
        raise loader.continued.error("the legacy dialect does not continue a token with a backslash")
    return _Grammar(name, dialect), why


def _source(label: str, batch: Batch, grammar: _Grammar, why: str, reading: Reading) -> Source:
    if why and reading.logs_guesses:
        _log.info(f"{label}: read as {grammar.driver} in the {grammar.dialect} dialect ({why})")
    try:
        if reading.expand:
            return reading.expand(batch, *grammar)
        driver = find_driver(*grammar)
    except ValueError as error:
        first = next(batch.pasted(), None)
        raise InputError(f"{first.where if first and _starts_command(first) else label}: {error}") from None
    return Expansion(batch, driver)
