"""A program as its worker's owner describes it."""

import shlex
from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Self

from msgspec import Struct
from msgspec.structs import replace


class ProgramKind(StrEnum):
    GTEST = "gtest"
    BENCHDNN = "benchdnn"


class ExternalProgram(Struct, frozen=True, kw_only=True):
    name: str
    kind: ProgramKind
    command: tuple[str, ...]
    env: dict[str, str] = {}
    folder: str  # In which it runs.
    build: tuple[str, ...] = ()  # Further files that its hash covers, such as the library under test.

    def placed(self, index: int, unit: str) -> Self:
        return replace(
            self,
            command=tuple(filled(word, index, unit) for word in self.command),
            env={name: filled(value, index, unit) for name, value in self.env.items()},
            folder=filled(self.folder, index, unit),
            build=tuple(filled(file, index, unit) for file in self.build),
        )


def filled(text: str, index: int, unit: str) -> str:
    """With the placeholders of a worker's configuration replaced."""
    return text.replace("{index}", str(index)).replace("{unit}", unit)


def command_line(folder: str, env: Mapping[str, str], words: Sequence[str]) -> str:
    """The command as a user would type it in a POSIX shell. The worker itself uses no shell."""
    settings = [f"{name}={value}" for name, value in env.items()]
    return f"cd {shlex.quote(folder)} && {shlex.join(['env', *settings, *words] if env else words)}"
