"""A program as its worker's owner describes it."""

import glob
import operator
import shlex
from collections.abc import Callable, Mapping, Sequence
from enum import StrEnum
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple, Self

from msgspec import Struct
from msgspec.structs import replace


class ProgramKind(StrEnum):
    GTEST = "gtest"
    BENCHDNN = "benchdnn"
    CTS = "cts"
    PIGLIT = "piglit"
    CTEST = "ctest"
    PYTEST = "pytest"
    COMMAND = "command"


BUILD = "{build}"  # In a configuration, the folder that a run brings with --build.
LISTING_KINDS = tuple(kind for kind in ProgramKind if kind is not ProgramKind.BENCHDNN)
CANNOT_START = (126, 127)  # Exit statuses.


class Invocation(NamedTuple):
    """One start of a program."""

    arguments: tuple[str, ...] = ()
    command: tuple[str, ...] | None = None  # In place of the configured one.
    env: Mapping[str, str] = {}

    def plus(self, more: "Invocation") -> "Invocation":
        return Invocation((*self.arguments, *more.arguments), self.command, {**self.env, **more.env})


class ExternalProgram(Struct, frozen=True, kw_only=True, omit_defaults=True):
    name: str
    kind: ProgramKind
    command: tuple[str, ...]
    env: dict[str, str] = {}
    folder: str  # In which it runs.
    build: tuple[str, ...] = ()  # Further files that its hash covers, such as the library under test.
    # The rest is for plain commands.
    commands: dict[str, tuple[str, ...]] = {}  # By their tests' names, in place of the one `command`.
    pattern: str = ""  # Some line of the output must have it.
    skip_status: int = 77  # As in Automake and Meson.
    tap: bool = False

    @property
    def is_list(self) -> bool:
        """Whether its command starts with a list of conformance tests, and not with an executable."""
        return self.kind is ProgramKind.CTS and self.command[0].lower().endswith(".csv")

    def _with_texts(self, change: Callable[[str], str]) -> Self:
        return replace(
            self,
            command=tuple(map(change, self.command)),
            env={name: change(value) for name, value in self.env.items()},
            folder=change(self.folder),
            build=tuple(map(change, self.build)),
            commands={name: tuple(map(change, words)) for name, words in self.commands.items()},
        )

    def placed(self, index: int, unit: str) -> Self:
        return self._with_texts(lambda text: filled(text, index, unit))

    @property
    def needs_build(self) -> bool:
        return self != self._with_texts(lambda text: text.replace(BUILD, ""))

    def built_in(self, folder: Path) -> Self:
        """In a run's `--build`. Without a placeholder, that has a file of the executable's name."""
        libraries = tuple(str(path) for path in sorted(folder.rglob("*.so*")) if path.is_file())
        if self.needs_build:
            program = self._with_texts(lambda text: text.replace(BUILD, str(folder)))
        else:
            commands = {name: _namesake(words, folder) for name, words in self.commands.items()}
            program = replace(self, command=_namesake(self.command, folder), commands=commands, build=())
        return replace(program, build=(*program.build, *libraries))


def _namesake(words: tuple[str, ...], folder: Path) -> tuple[str, ...]:
    """Of several, the one whose path ends most like the configured one."""
    if not words:
        return words
    own = Path(words[0])
    found = [path for path in sorted(folder.rglob(glob.escape(own.name))) if path.is_file()]

    def likeness(path: Path) -> int:
        return len(list(takewhile(bool, map(operator.eq, path.parts[::-1], own.parts[::-1]))))

    return str(max(found, key=likeness, default=folder / own.name)), *words[1:]


def filled(text: str, index: int, unit: str) -> str:
    """With the placeholders of a worker's configuration replaced."""
    return text.replace("{index}", str(index)).replace("{unit}", unit)


def command_line(folder: str, env: Mapping[str, str], words: Sequence[str]) -> str:
    """The command as a user would type it in a POSIX shell. The worker itself uses no shell."""
    settings = [f"{name}={value}" for name, value in env.items()]
    return f"cd {shlex.quote(folder)} && {shlex.join(['env', *settings, *words] if env else words)}"
