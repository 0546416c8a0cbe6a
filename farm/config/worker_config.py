"""A worker's configuration file. Only its owner writes it."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from farm.config import limits
from farm.model.request import Request
from kernels.errors import InputError
from kernels.packs.manifest import split_options
from kernels.tomlfile import beside, checked, in_words, read_toml
from suites.programs import program
from workers.host.device_discovery import host_name
from workers.protocol import WorkerSettings, program_refusal

_Variables = Annotated[dict[str, str | int], Meta(description='a table of strings, such as { DEBUG = "1" }')]
_Words = Annotated[tuple[str, ...], Meta(description='a list of words, such as ["/opt/bin/tool", "{index}"]')]
_ProgramTables = Annotated[
    dict[str, dict[str, Any]], Meta(description="tables that start with [programs.NAME]")
]
_PROGRAM_KEYS = {
    "kind": Literal["gtest", "benchdnn"],
    "command": _Words,
    "env": _Variables,
    "folder": str,
    "build": list[str],
}


class WorkerConfig(Struct, frozen=True, kw_only=True):
    """Each field is a key of the file."""

    farm: str = ""
    password_file: str = ""
    name: str = ""
    device: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    accept_kernels: bool = False
    accept_tests: bool = False
    platform: str = ""
    backend: tuple[str, ...] = ()
    icd: tuple[str, ...] = ()
    env: _Variables = {}
    build_options: str = ""
    recover: _Words = ()
    programs: tuple[program.ExternalProgram, ...] = ()
    executors: Annotated[int, Meta(ge=1, le=256, description="a whole number from 1 to 256")] = 0

    def worker(self) -> WorkerSettings:
        """Fields of the same name are copied, and the others are derived."""
        fields = asdict(self) | {"tags": self.tag}
        fields["accepts_kernels"], fields["accepts_tests"] = self.accept_kernels, self.accept_tests
        fields["platform"], fields["backends"] = platform_of(self.platform, self.backend)
        fields["build_options"] = split_options(self.build_options)
        return msgspec.convert(fields, WorkerSettings)

    def local_worker(self, request: Request) -> WorkerSettings:
        """The worker of a local run accepts kernels and tests, since they are its own user's."""
        own = replace(self.worker(), name=self.name or host_name(), accepts_kernels=True, accepts_tests=True)
        platform, backends = request.platform or own.platform, request.backends or own.backends
        return replace(own, platform=platform, backends=backends)

    def check_program(self, name: str, kind: program.ProgramKind) -> None:
        """Raise `InputError` if a local run asks for a program that this configuration cannot start."""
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
        """Set the environment variables for the processes that will load the drivers."""
        os.environ.update({name: str(value) for name, value in self.env.items()})
        if self.icd:
            libraries = filter(None, (os.environ.get("OCL_ICD_FILENAMES"), *self.icd))
            os.environ["OCL_ICD_FILENAMES"] = os.pathsep.join(libraries)


def platform_of(platform: str, backends: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """A platform may end in its backend, as the skip lists' names do."""
    platform, _, backend = platform.partition(".")
    return platform, tuple(filter(None, (backend, *backends)))


def read_config(name: str | Path | None) -> WorkerConfig:
    if not name:
        return WorkerConfig()
    path, keys = Path(name), {**WorkerConfig.__annotations__, "programs": _ProgramTables}
    limits.check_size(path, limits.WORKER_CONFIG_BYTES, "a worker's configuration")
    values = checked(read_toml(path), keys, str(path))
    values["icd"] = [_located(path, library) for library in values.get("icd", ())]
    for library in values["icd"]:
        if "/" in library and not Path(library).is_file():
            raise InputError(f"{path}: icd: there is no library {library}")
    if values.get("recover"):
        values["recover"] = (_located(path, values["recover"][0]), *values["recover"][1:])
    if "password_file" in values:
        values["password_file"] = beside(path, values["password_file"])
    env = _variables(values.get("env", {}), str(path))
    programs = tuple(_program(path, name, table, env) for name, table in values.pop("programs", {}).items())
    try:
        split_options(values.get("build_options", ""))
    except ValueError as error:
        raise InputError(f"{path}: build-options: {error}") from None
    return replace(msgspec.convert(values, WorkerConfig), programs=programs)


def _located(path: Path, word: str) -> str:
    """Resolve a path, or a name that is beside the file. Leave other names for the system to find."""
    return beside(path, word) if "/" in word or Path(beside(path, word)).is_file() else word


def _variables(env: Mapping[str, str | int], where: str) -> dict[str, str]:
    for variable, value in env.items():
        if not variable or "=" in variable or "\0" in f"{variable}{value}":
            raise InputError(f"{where}: env: '{variable}' cannot be set")
    return {variable: str(value) for variable, value in env.items()}


def _program(
    path: Path, name: str, table: Mapping[str, Any], shared: Mapping[str, str]
) -> program.ExternalProgram:
    """Read one [programs.NAME] table. The program's files need not exist yet, since it may be built later."""
    from suites.programs.gtest import harmful_setting

    where = f"{path}: programs.{name}"
    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        raise InputError(f"{where}: a program's name takes letters, digits and _ . + -, since ids hold it")
    values = checked(table, _PROGRAM_KEYS, where)
    for key in ("kind", "command"):
        if not values.get(key):
            raise InputError(f"{where}: {key} is missing; it takes {in_words(_PROGRAM_KEYS[key])}")
    command, own = values["command"], _variables(values.get("env", {}), where)
    texts = [*command, values.get("folder", ""), *values.get("build", ())]
    if not command[0] or any("\0" in text for text in texts):
        raise InputError(f"{where}: it holds an empty command or a NUL character")
    for text in (*texts, *own.values()):
        if stray := re.search(r"(?<!\$)\{(?!index\}|unit\})\w+\}", text):
            raise InputError(f"{where}: there is no placeholder {stray[0]}; there are {{index}} and {{unit}}")
    if values["kind"] == "gtest" and (harmful := harmful_setting(command, {**shared, **own})):
        raise InputError(f"{where}: {harmful} would hide results; clfarm shards and repeats tests itself")
    return program.ExternalProgram(
        name=name,
        kind=program.ProgramKind(values["kind"]),
        command=(_located(path, command[0]), *command[1:]),
        env={**shared, **own},
        folder=beside(path, values.get("folder", "")),
        build=tuple(beside(path, file) for file in values.get("build", ())),
    )
