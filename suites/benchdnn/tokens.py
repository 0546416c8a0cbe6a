"""From a batch file's bytes, or a pasted command line, to tokens that know where they came from."""

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from kernels.errors import InputError
from kernels.textfile import read_text

COMMAND_LINE = "--benchdnn"

# Zero-width characters from web pages, a byte-order mark left by `cat`, and DOS's end of file.
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200c\u200d\u2060\ufeff\x1a"))
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f]")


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
    return list(_split(read_text(path), str(path)))


def _split(text: str, file: str) -> Iterator[Token]:
    for number, line in enumerate(text.translate(_INVISIBLE).split("\n"), 1):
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


def join_continued(tokens: Iterable[Token]) -> list[Token]:
    """In the current dialect a backslash, alone or at a token's end, glues its neighbours together."""
    joined: list[Token] = []
    gluing = False
    for token in tokens:
        text = token.text.removesuffix("\\")
        if joined and (gluing or not text):
            joined[-1] = joined[-1]._replace(text=joined[-1].text + text)
        else:
            joined.append(token if text == token.text else token._replace(text=text))
        gluing = text != token.text
    if gluing:
        raise joined[-1].error("the file ends after a backslash, which continues a token")
    return joined
