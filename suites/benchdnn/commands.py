"""benchdnn's command lines as people paste them: from a terminal, a script or its log."""

import re
import shlex
from collections.abc import Iterator, Sequence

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
    programs = (
        n for n, word in enumerate(words, 1) if _PROGRAM.search(word) and not re.match(r'-|.*n"', word)
    )
    others = (n for n, word in enumerate(words) if word.startswith("-") or not _LEAD_IN.fullmatch(word))
    return max(programs, default=0) or next(others, len(words))


def arguments(command: str) -> list[str]:
    """What a shell would hand to benchdnn."""
    words = command.rpartition(_REPRO)[2].split()
    words = words[_lead_in(words) :]
    end = next((n for n, word in enumerate(words) if _REDIRECTION.match(word)), len(words))
    line = " ".join(words[:end])
    try:
        return shlex.split(line) if re.search(r"""["'\\]""", line) else words[:end]
    except ValueError:  # A lone quote, in a name.
        return words[:end]


def _is_command(line: str) -> bool:
    words = line.split()
    return not DRIVER_FLAGS.isdisjoint(words) or any(map(_PROGRAM.search, words[: _lead_in(words)]))


def holds_commands(lines: Sequence[str]) -> bool:
    """Whether a file is a log or a list of commands, and so no batch."""
    first = next((code for line in lines if (code := _COMMENT.sub("", line).strip())), "")
    return _is_command(first) or _is_log(lines)


def _is_log(lines: Sequence[str]) -> bool:
    return any(_REPRO in line and _REPRO in _COMMENT.sub("", line) for line in lines)


def command_lines(lines: Sequence[str]) -> Iterator[tuple[int, str, bool]]:
    """Each line that holds arguments, after its number, and whether it starts a command."""
    if _is_log(lines):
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
