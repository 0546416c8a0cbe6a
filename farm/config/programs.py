"""A test program, from a table of a worker's configuration or from --exec."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from kernels.errors import InputError
from kernels.tomlfile import beside, checked, in_words, spelled
from suites.programs.program import BUILD, ExternalProgram, ProgramKind

Variables = Annotated[dict[str, str | int], Meta(description='a table of strings, such as { DEBUG = "1" }')]
Words = Annotated[tuple[str, ...], Meta(description='a list of words, such as ["/opt/bin/tool", "{index}"]')]
_OF_COMMANDS = {
    "commands": Annotated[
        dict[str, tuple[str, ...]], Meta(description='a table such as { peak = ["clpeak"] }')
    ],
    "pattern": str,
    "skip_status": Annotated[int, Meta(ge=1, le=255, description="an exit status from 1 to 255")],
    "tap": bool,
}
_KEYS = {
    "kind": Annotated[ProgramKind, Meta(description=" or ".join(f'"{kind}"' for kind in ProgramKind))],
    "command": Words,
    "env": Variables,
    "folder": str,
    "build": list[str],
    **_OF_COMMANDS,
}
_KINDS_BY_NAME = (ProgramKind.BENCHDNN, ProgramKind.PIGLIT, ProgramKind.CTEST, ProgramKind.PYTEST)


def located(path: Path, word: str) -> str:
    """Resolve a path, or a name that is beside the file. Leave other names for the system to find."""
    return _resolved(path, word) if "/" in word or Path(beside(path, word)).is_file() else word


def _resolved(path: Path, name: str) -> str:
    return name if name.startswith(BUILD) else beside(path, name)


def variables(env: Mapping[str, str | int], where: str) -> dict[str, str]:
    for variable, value in env.items():
        if not variable or "=" in variable or "\0" in f"{variable}{value}":
            raise InputError(f"{where}: env: '{variable}' cannot be set")
    return {variable: str(value) for variable, value in env.items()}


def program_of_table(
    path: Path, name: str, table: Mapping[str, Any], shared: Mapping[str, str]
) -> ExternalProgram:
    """Read one [programs.NAME] table. The program's files need not exist yet, since it may be built later."""
    return _program(path, name, table, shared, f"{path}: programs.{name}")


def program_of_command(command: str, kind: str | None, name: str | None) -> ExternalProgram:
    """It runs in the working folder. By default it is named after its executable."""
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise InputError(f"--exec: {error}") from None
    env = {}
    while words and re.match(r"[A-Za-z_]\w*=", words[0]):
        variable, _, env[variable] = words.pop(0).partition("=")
    if not words:
        raise InputError("--exec needs a command")
    first = words[2] if words[1:2] == ["-m"] and words[2:] else Path(words[0]).name
    kind = kind or (first if first in _KINDS_BY_NAME else ProgramKind.CTS if first.endswith(".csv") else None)
    if not kind:
        raise InputError(f"--exec: say what {first} is, with --kind {' or '.join(ProgramKind)}")
    name = name or re.sub(r"[^\w.+-]|^\W", "_", first.removesuffix(".csv"), flags=re.ASCII)
    return _program(
        Path("--exec").absolute(), name, {"kind": str(kind), "command": words, "env": env}, {}, "--exec"
    )


def _program(
    path: Path, name: str, table: Mapping[str, Any], shared: Mapping[str, str], where: str
) -> ExternalProgram:
    """Its paths are relative to the folder of `path`."""
    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        raise InputError(f"{where}: a program's name takes letters, digits and _ . + -, since ids hold it")
    values = checked(table, _KEYS, where)
    for key in ("kind", "commands" if "commands" in values else "command"):
        if not values.get(key):
            raise InputError(f"{where}: {key} is missing; it takes {in_words(_KEYS[key])}")
    _check_keys_of_commands(values, where)
    env = {**shared, **(own := variables(values.get("env", {}), where))}
    commands = values.get("commands", {}).values() or [values["command"]]
    _check_texts(commands, [values.get("folder", ""), *values.get("build", ()), *own.values()], where)
    _check_settings(
        values["kind"], [*(word.partition("=")[0] for word in values.get("command", ())), *env], where
    )

    def with_path(words: Sequence[str]) -> tuple[str, ...]:
        return (located(path, words[0]), *words[1:]) if words else ()

    return ExternalProgram(
        name=name,
        kind=values["kind"],
        command=with_path(values.get("command", ())),
        env=env,
        folder=_resolved(path, values.get("folder", "")),
        build=tuple(_resolved(path, file) for file in values.get("build", ())),
        commands={test: with_path(words) for test, words in values.get("commands", {}).items()},
        **{key: values[key] for key in values.keys() & {"pattern", "skip_status", "tap"}},
    )


def _check_keys_of_commands(values: Mapping[str, Any], where: str) -> None:
    if values["kind"] is not ProgramKind.COMMAND and (keys := values.keys() & _OF_COMMANDS):
        raise InputError(f'{where}: {spelled(min(keys))} is only for the kind "command"')
    if "command" in values and "commands" in values:
        raise InputError(f"{where}: give command or commands, not both")
    if not all(test and test.isprintable() for test in values.get("commands", ())):
        raise InputError(f"{where}: each of the commands needs a printable name")
    try:
        re.compile(values.get("pattern", ""))
    except re.error as error:
        raise InputError(f"{where}: pattern is not a regular expression: {error}") from None


def _check_texts(commands: Sequence[Sequence[str]], others: Sequence[str], where: str) -> None:
    texts = [*(word for words in commands for word in words), *others]
    if not all(words and words[0] for words in commands) or any("\0" in text for text in texts):
        raise InputError(f"{where}: it holds an empty command or a NUL character")
    for text in texts:
        if stray := re.search(r"(?<!\$)\{(?!index\}|unit\}|build\})\w+\}", text):
            known = f"there are {{index}}, {{unit}} and {BUILD}"
            raise InputError(f"{where}: there is no placeholder {stray[0]}; {known}")


def _check_settings(kind: ProgramKind, settings: Sequence[str], where: str) -> None:
    from suites.programs.kinds import KINDS

    harmful = KINDS[kind].HARMFUL if kind in KINDS else None
    for setting in settings:
        if harmful and harmful.fullmatch(setting):
            raise InputError(f"{where}: {setting} would hide results; clfarm shards and repeats tests itself")
