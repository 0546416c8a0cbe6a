"""From a batch file's bytes, or a pasted command line, to tokens that know where they came from."""

import json
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kernels.errors import InputError

COMMAND_LINE = "--benchdnn"

# Zero-width characters from web pages, a byte-order mark left by `cat`, and DOS's end of file.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff\x1a"))
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")
_LINE_END = re.compile(r"\r\n|\r|\n")


class Token(NamedTuple):
    text: str
    file: str
    line: int  # 0 on a command line.

    @property
    def where(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.where}: {problem}")


def read_tokens(path: Path) -> list[Token]:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    try:
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError:
        text = content.decode("latin-1")
    return list(_split(text, str(path)))


def _split(text: str, file: str) -> Iterator[Token]:
    for number, line in enumerate(_LINE_END.split(text.translate(_INVISIBLE)), 1):
        if control := _CONTROL.search(line):
            problem = f"this is a binary file, not a batch: it holds the byte {ord(control[0]):#04x}"
            raise Token("", file, number).error(problem)
        # Unlike benchdnn, we also split at a non-breaking space.
        for word in line.split():
            if word.startswith("#"):
                break
            yield Token(word, file, number)


def command_tokens(command: str) -> list[Token]:
    """What a shell would hand to benchdnn. A whole line of its log will do, up to `__REPRO:`."""
    command = command.rpartition("__REPRO:")[2].translate(_INVISIBLE).replace("\\\n", " ")
    command = re.sub(r"\s", " ", command)
    try:
        words = shlex.split(command)
    except ValueError:  # A lone quote, in a name.
        words = command.split()
    if words and Path(words[0]).stem == "benchdnn":
        del words[0]
    return [Token(word, COMMAND_LINE, 0) for word in words]


def join_continued(tokens: Iterable[Token]) -> Iterator[Token]:
    """Glue the next token onto one that ends in a backslash. Only the current dialect knows this."""
    start: Token | None = None
    for token in tokens:
        if start:
            token = start._replace(text=start.text[:-1] + token.text)
        start = token if token.text.endswith("\\") else None
        if not start:
            yield token
    if start:
        raise start.error("the file ends after a backslash, which continues a token")
