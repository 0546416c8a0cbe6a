"""From a batch file's bytes, or a pasted command line, to tokens that know where they came from."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from kernels.errors import InputError
from kernels.textfile import read_text
from suites.benchdnn import commands
from suites.benchdnn.verbose.log import is_verbose_log, logged_commands

COMMAND_LINE = "--benchdnn"
NEW_COMMAND = "-- new command"  # As after it, all is as when benchdnn starts. No word of a batch has a space.

# The largest batch of oneDNN has 3 MB, and its longest descriptor 2,000 characters.
_MOST_BYTES = 32 << 20
_LONGEST_WORD = 100_000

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
    """In a log or a list of commands, each command's tokens follow a `NEW_COMMAND`."""
    lines = read_text(path, _MOST_BYTES).translate(_INVISIBLE).split("\n")
    for number, line in enumerate(lines, 1):
        if len(line) > _LONGEST_WORD and max(map(len, line.split()), default=0) > _LONGEST_WORD:
            problem = f"an option or a descriptor is longer than the limit of {_LONGEST_WORD:,} characters"
            raise Token("", str(path), number).error(problem)
    if _is_verbose(lines):
        return list(_logged(lines, str(path)))
    return list((_commands if commands.holds_commands(lines) else _batch)(lines, str(path)))


def _is_verbose(lines: Sequence[str]) -> bool:
    """benchdnn's own log says more about its cases than oneDNN's lines in it do."""
    return is_verbose_log(lines) and not commands.is_log(lines)


def _logged(lines: Sequence[str], file: str) -> Iterator[Token]:
    for number, words in logged_commands(lines, file):
        yield from (Token(word, file, number) for word in (NEW_COMMAND, *words))


def _batch(lines: Iterable[str], file: str) -> Iterator[Token]:
    for number, line in enumerate(lines, 1):
        if control := _CONTROL.search(line):
            problem = f"this is a binary file, not a batch: it holds the byte {ord(control[0]):#04x}"
            raise Token("", file, number).error(problem)
        # Unlike benchdnn, we also split at a non-breaking space.
        for word in line.split():
            if word.startswith("#"):
                break
            yield Token(word, file, number)


def _commands(lines: Sequence[str], file: str) -> Iterator[Token]:
    for number, line, is_first in commands.command_lines(lines):
        if is_first:
            yield Token(NEW_COMMAND, file, number)
        yield from (Token(word, file, number) for word in commands.arguments(line))


def command_tokens(command: str) -> list[Token]:
    """What a shell would hand to benchdnn. A whole line of a terminal or of benchdnn's log will do.

    Several such lines are read as a file of them is.
    """
    lines = command.translate(_INVISIBLE).replace("\\\n", " ").split("\n")
    if _is_verbose(lines):
        return list(_logged(lines, COMMAND_LINE))
    if commands.holds_commands(lines) and sum(starts for *_, starts in commands.command_lines(lines)) > 1:
        return list(_commands(lines, COMMAND_LINE))
    return [Token(word, COMMAND_LINE, 0) for word in commands.arguments(" ".join(lines))]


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
