"""A worker's configuration file. Only its owner writes it."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Struct

from farm.config.toml_files import FLAG, TEXT, TEXTS, ValueType, beside, checked, read_toml
from kernels.errors import InputError
from kernels.packs.manifest import split_options
from suites.programs import program
from workers.protocol import WorkerSettings, program_refusal

_ENV = ValueType(dict[str, str | int], 'a table of strings, such as { VENDOR_DEBUG = "1" }')
_OF_A_PROGRAM = {
    "kind": ValueType(program.Kind, '"gtest" or "benchdnn"'),
    "command": ValueType(list[str], 'a list of words, such as ["/opt/build/nn_tests", "--device={index}"]'),
    "env": _ENV,
    "folder": TEXT,
    "build": TEXTS,
}
_KINDS = {
    **dict.fromkeys(("farm", "password_file", "name", "platform", "build_options"), TEXT),
    **dict.fromkeys(("device", "tag", "backend", "icd"), TEXTS),
    "accept_kernels": FLAG,
    "executors": ValueType(Annotated[int, msgspec.Meta(ge=1, le=256)], "a whole number from 1 to 256"),
    "env": _ENV,
    "programs": ValueType(dict[str, dict[str, Any]], "tables that start with [programs.NAME]"),
    "recover": ValueType(list[str], 'a command as a list of words, such as ["/sbin/reset-gpu", "{index}"]'),
}


class WorkerConfig(Struct, frozen=True, kw_only=True):
    farm: str | None = None
    password_file: str | None = None
    name: str = ""
    device: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    accept_kernels: bool = False
    platform: str = ""
    backend: tuple[str, ...] = ()
    icd: tuple[str, ...] = ()
    env: dict[str, str | int] = {}
    build_options: str = ""
    recover: tuple[str, ...] = ()
    programs: tuple[program.Program, ...] = ()
    executors: int | None = None

    def worker(self) -> WorkerSettings:
        platform, backends = platform_of(self.platform, self.backend)
        options = split_options(self.build_options)
        return WorkerSettings(
            self.name,
            self.tag,
            self.accept_kernels,
            platform,
            backends,
            options,
            self.recover,
            self.programs,
            self.executors,
        )

    def check_program(self, name: str, kind: program.Kind) -> None:
        """For a local run, where what the worker lacks is the user's own mistake."""
        from workers.external.installation import ProgramUnusable, files_of

        programs = {entry.name: entry for entry in self.programs}
        if not programs:
            raise InputError(
                f"--program {name} needs --config FILE with a table [programs.{name}], or a farm"
            )
        if refusal := program_refusal([(entry.name, entry.kind) for entry in self.programs], name, kind):
            raise InputError(f"this machine cannot run it: {refusal}")
        if programs[name] == programs[name].placed(0, ""):  # Else its files may depend on the unit.
            try:
                files_of(programs[name])
            except ProgramUnusable as error:
                raise InputError(str(error)) from None

    def export(self) -> None:
        """To the processes that load the drivers, which are all started later."""
        os.environ.update({name: str(value) for name, value in self.env.items()})
        if self.icd:
            libraries = filter(None, (os.environ.get("OCL_ICD_FILENAMES"), *self.icd))
            os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(libraries)


def platform_of(platform: str, backends: tuple[str, ...]) -> tuple[str, tuple[str, ...]]:
    """A platform may end in its backend, as the skip lists' names do."""
    platform, _, backend = platform.partition(".")
    return platform, tuple(filter(None, (backend, *backends)))


def read_config(name: str | Path | None) -> WorkerConfig:
    if not name:
        return WorkerConfig()
    values = checked(read_toml(path := Path(name)), _KINDS, str(path))
    values["icd"] = [_located(path, library) for library in values.get("icd", ())]
    for library in values["icd"]:
        if "/" in library and not Path(library).is_file():
            raise InputError(f"{path}: icd: there is no library {library}")
    if values.get("recover"):
        values["recover"][0] = _located(path, values["recover"][0])
    if "password_file" in values:
        values["password_file"] = beside(path, values["password_file"])
    env = _variables(values.get("env", {}), str(path))
    programs = tuple(_program(path, name, table, env) for name, table in values.pop("programs", {}).items())
    try:
        split_options(values.get("build_options", ""))
    except ValueError as error:
        raise InputError(f"{path}: build-options: {error}") from None
    return msgspec.structs.replace(msgspec.convert(values, WorkerConfig), programs=programs)


def _located(path: Path, word: str) -> str:
    """The system looks for a bare name, unless it is beside the file."""
    return beside(path, word) if "/" in word or Path(beside(path, word)).is_file() else word


def _variables(env: Mapping[str, str | int], where: str) -> dict[str, str]:
    for variable, value in env.items():
        if not variable or "=" in variable or "\0" in f"{variable}{value}":
            raise InputError(f"{where}: env: '{variable}' cannot be set")
    return {variable: str(value) for variable, value in env.items()}


def _program(path: Path, name: str, table: Mapping[str, Any], shared: Mapping[str, str]) -> program.Program:
    """Its files need not be there yet, since a build may come later."""
    from suites.programs.gtest import harmful_setting

    where = f"{path}: programs.{name}"
    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        raise InputError(f"{where}: a program's name takes letters, digits and _ . + -, since ids hold it")
    values = checked(table, _OF_A_PROGRAM, where)
    for key in ("kind", "command"):
        if not values.get(key):
            raise InputError(f"{where}: {key} is missing; it takes {_OF_A_PROGRAM[key].words}")
    command, own = values["command"], _variables(values.get("env", {}), where)
    texts = [*command, values.get("folder", ""), *values.get("build", ())]
    if not command[0] or any("\0" in text for text in texts):
        raise InputError(f"{where}: it holds an empty command or a NUL character")
    for text in (*texts, *own.values()):
        if stray := re.search(r"(?<!\$)\{(?!index\}|unit\})\w+\}", text):
            raise InputError(f"{where}: there is no placeholder {stray[0]}; there are {{index}} and {{unit}}")
    if values["kind"] is program.Kind.GTEST and (harmful := harmful_setting(command, {**shared, **own})):
        raise InputError(f"{where}: {harmful} would hide results; clfarm shards and repeats tests itself")
    return program.Program(
        name=name,
        kind=values["kind"],
        command=(_located(path, command[0]), *command[1:]),
        env={**shared, **own},
        folder=beside(path, values.get("folder", "")),
        build=tuple(beside(path, file) for file in values.get("build", ())),
    )
