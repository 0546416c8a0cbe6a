"""A program as its worker's owner describes it."""

import shlex
from collections.abc import Mapping, Sequence
from enum import StrEnum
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

    def placed(self, index: int, unit: str) -> Self:
        return replace(
            self,
            command=tuple(filled(word, index, unit) for word in self.command),
            env={name: filled(value, index, unit) for name, value in self.env.items()},
            folder=filled(self.folder, index, unit),
            build=tuple(filled(file, index, unit) for file in self.build),
            commands={
                name: tuple(filled(word, index, unit) for word in words)
                for name, words in self.commands.items()
            },
        )


def filled(text: str, index: int, unit: str) -> str:
    """With the placeholders of a worker's configuration replaced."""
    return text.replace("{index}", str(index)).replace("{unit}", unit)


def command_line(folder: str, env: Mapping[str, str], words: Sequence[str]) -> str:
    """The command as a user would type it in a POSIX shell. The worker itself uses no shell."""
    settings = [f"{name}={value}" for name, value in env.items()]
    return f"cd {shlex.quote(folder)} && {shlex.join(['env', *settings, *words] if env else words)}"
