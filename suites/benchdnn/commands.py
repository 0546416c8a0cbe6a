"""benchdnn's command lines as people paste them: from a terminal, a script or its log."""

import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress

from suites.benchdnn.driver import KNOWN_NAMES

_REPRO = "__REPRO:"
DRIVER_FLAGS = frozenset(f"--{name}" for name in KNOWN_NAMES)
# The program's name, with any folder or prompt that it is joined to.
_PROGRAM = re.compile(r"""(?:^|(?<=[/\\$>#%"']))benchdnn(?:\.exe)?["']?$""")
# A label of benchdnn's verbose output, a shell's prompt, or a variable of the environment.
_LEAD_IN = re.compile(r"run:|create:|.*[$>#%\u276f]|\[.*|\(.*\)|[A-Z_][A-Z0-9_]*=.*")
_REDIRECTION = re.compile(r"\||&|[12]?>")
_COMMENT = re.compile(r"(?:^|\s)#.*")


def _lead_in(words: Sequence[str]) -> int:
    """How many words stand ahead of benchdnn's arguments."""
    ahead = itertools.takewhile(lambda word: word not in DRIVER_FLAGS and 'n"' not in word[:-2], words)
    programs = (n for n, word in enumerate(ahead, 1) if _PROGRAM.search(word) and not word.startswith("-"))
    others = (n for n, word in enumerate(words) if word.startswith("-") or not _LEAD_IN.fullmatch(word))
    return max(programs, default=0) or next(others, 0)


def arguments(command: str) -> list[str]:
    """What a shell would hand to benchdnn."""
    words = command.rpartition(_REPRO)[2].split()
    words = words[_lead_in(words) :]
    if re.search(r"""["'\\]""", line := " ".join(words)):
        with suppress(ValueError):  # A lone quote, in a name.
            words = shlex.split(line)
    return list(itertools.takewhile(lambda word: not _REDIRECTION.match(word), words))


def _is_command(line: str) -> bool:
    words = line.split()
    return not DRIVER_FLAGS.isdisjoint(words) or any(map(_PROGRAM.search, words[: _lead_in(words)]))


def holds_commands(lines: Sequence[str]) -> bool:
    """Whether a file is a log or a list of commands, and so no batch."""
    first = next((code for line in lines if (code := _COMMENT.sub("", line).strip())), "")
    return _is_command(first) or is_log(lines)


def is_log(lines: Sequence[str]) -> bool:
    return any(_REPRO in line and _REPRO in _COMMENT.sub("", line) for line in lines)


def command_lines(lines: Sequence[str]) -> Iterator[tuple[int, str, bool]]:
    """Each line that holds arguments, after its number, and whether it starts a command."""
    if is_log(lines):
        yield from _repro_lines(lines)
        return
    is_continued = False
    for number, line in enumerate(lines, 1):
        if code := _COMMENT.sub("", line).strip():
            yield number, re.sub(r"\s\\$", "", code), not is_continued and _is_command(code)
            is_continued = code.endswith("\\")


def _repro_lines(lines: Sequence[str]) -> Iterator[tuple[int, str, bool]]:
    """benchdnn's summary repeats the numbered lines of its failures, which count once."""
    seen: set[str] = set()
    for number, line in enumerate(lines, 1):
        if _REPRO in (code := _COMMENT.sub("", line).strip()) and code not in seen:
            yield number, code, True
            if code[0].isdigit():
                seen.add(code)
