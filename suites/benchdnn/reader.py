"""Turns a batch file or a command line into a source of cases."""

import logging
from pathlib import Path

from kernels.errors import InputError
from suites.benchdnn.batch import Batch, Loader
from suites.benchdnn.driver import Dialect
from suites.benchdnn.expansion import Expansion
from suites.benchdnn.registry import KNOWN_NAMES, find_driver, guess_driver, legacy_marker
from suites.benchdnn.tokens import COMMAND_LINE, command_tokens
from suites.model.source import Listed, Reading, Source

_NOT_BATCHES = tuple(".md .rst .log .json .jsonl .xml .csv .tsv .toml .py .sh .cl .pyc ~".split())
_log = logging.getLogger(__name__)


def read_file(path: Path, reading: Reading) -> Source:
    loader = Loader()
    return _source(str(path), loader.file(path), loader, reading.driver, reading)


def read_command(command: str, reading: Reading) -> Source:
    tokens, driver = command_tokens(command), reading.driver
    # Only global options may stand ahead of the driver, but none of them is harmed by its removal.
    if named := next((t for t in tokens if t.text.startswith("--") and t.text[2:] in KNOWN_NAMES), None):
        tokens.remove(named)
        driver = named.text[2:]
    loader = Loader()
    source = _source(COMMAND_LINE, loader.batch(tokens), loader, driver, reading)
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
        and not path.name.upper().startswith(("README", "LICENSE"))
        and ".skip." not in path.name
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    ]
    included: set[Path] = set()
    for path in files:
        loader = Loader(warns=False)  # Warnings come when the batch is read in earnest.
        loader.file(path)
        included |= loader.files.keys() - {path.resolve()}
    return [path for path in files if path.resolve() not in included]


def _source(label: str, batch: Batch, loader: Loader, name: str | None, reading: Reading) -> Source:
    name = name or guess_driver(loader.tokens, reversed(loader.files))
    if name is None and all(token.text.startswith("-") for token in loader.tokens):
        return Listed([])
    if name is None:
        first = next(token for token in loader.tokens if not token.text.startswith("-"))
        raise first.error(
            f"cannot tell which benchdnn driver the descriptor '{first.text[:80]}' is for; "
            "mend it, or name the driver with --driver"
        )

    if reading.dialect:
        dialect = Dialect(reading.dialect)
    else:
        marker = legacy_marker(loader.tokens, name)
        dialect = Dialect.LEGACY if marker else Dialect.CURRENT
        why = f"{marker.text[:40]} at {Path(marker.where).name}" if marker else "nothing in it is legacy-only"
        if reading.logs_guesses:
            _log.info(f"{label}: read as {name} in the {dialect} dialect ({why})")
    if dialect is Dialect.LEGACY and loader.continued:
        raise loader.continued.error("the legacy dialect does not continue a token with a backslash")
    try:
        if reading.expand:
            return reading.expand(batch, name, dialect)
        driver = find_driver(name, dialect)
    except ValueError as error:
        raise InputError(f"{label}: {error}") from None
    return Expansion(batch, driver)
