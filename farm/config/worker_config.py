"""A worker's configuration file. Only its owner writes it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

from farm.config import limits
from farm.config.programs import Variables, Words, located, program_of_table, variables
from farm.model.request import Request
from kernels.errors import InputError, ProgramUnusable
from kernels.packs.manifest import split_options
from kernels.tomlfile import beside, checked, read_toml
from suites.programs import program
from workers.host.device_discovery import host_name
from workers.protocol import WorkerSettings, program_refusal

_ACCEPTED = ("kernels", "tests", "builds")
_ProgramTables = Annotated[
    dict[str, dict[str, Any]], Meta(description="tables that start with [programs.NAME]")
]


class WorkerConfig(Struct, frozen=True, kw_only=True):
    """Each field is a key of the file."""

    farm: str = ""
    password_file: str = ""
    name: str = ""
    device: tuple[str, ...] = ()
    tag: tuple[str, ...] = ()
    accept_kernels: bool = False
    accept_tests: bool = False
    accept_builds: bool = False
    build_cache: Annotated[float, Meta(gt=0, description="a number of gigabytes above 0")] = 0.0
    platform: str = ""
    backend: tuple[str, ...] = ()
    icd: tuple[str, ...] = ()
    env: Variables = {}
    build_options: str = ""
    recover: Words = ()
    programs: tuple[program.ExternalProgram, ...] = ()
    executors: Annotated[int, Meta(ge=1, le=256, description="a whole number from 1 to 256")] = 0

    def worker(self) -> WorkerSettings:
        """Fields of the same name are copied, and the others are derived."""
        fields = asdict(self) | {"tags": self.tag}
        fields |= {f"accepts_{what}": fields[f"accept_{what}"] for what in _ACCEPTED}
        fields["platform"], fields["backends"] = platform_of(self.platform, self.backend)
        fields["build_options"] = split_options(self.build_options)
        return msgspec.convert(fields, WorkerSettings)

    def local_worker(self, request: Request) -> WorkerSettings:
        """The worker of a local run accepts all that the run brings, since that is its own user's."""
        accepted = {f"accepts_{what}": True for what in _ACCEPTED}
        own = replace(self.worker(), name=self.name or host_name(), **accepted)
        platform, backends = request.platform or own.platform, request.backends or own.backends
        return replace(own, platform=platform, backends=backends)

    def check_program(self, name: str, has_problems: bool, is_brought: bool = False) -> None:
        """Raise `InputError` if a local run asks for a program that this configuration cannot start."""
        from workers.external.installation import files_of

        programs = {entry.name: entry for entry in self.programs}
        if not programs:
            raise InputError(
                f"--program {name} needs --config FILE with a table [programs.{name}], or --exec, or a farm"
            )
        if refusal := program_refusal(
            [(entry.name, entry.kind) for entry in self.programs], name, has_problems
        ):
            raise InputError(f"this machine cannot run it: {refusal}")
        # With a placeholder, its files may depend on the unit.
        if not is_brought and programs[name] == programs[name].placed(0, ""):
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


def config_for(request: Request) -> WorkerConfig:
    """That of a local run's worker."""
    config, own = read_config(request.config), request.own_program
    return replace(config, programs=(*config.programs, own)) if own else config


def read_config(name: str | Path | None) -> WorkerConfig:
    if not name:
        return WorkerConfig()
    path, keys = Path(name), {**WorkerConfig.__annotations__, "programs": _ProgramTables}
    limits.check_size(path, limits.WORKER_CONFIG_BYTES, "a worker's configuration")
    values = checked(read_toml(path), keys, str(path))
    values["icd"] = [located(path, library) for library in values.get("icd", ())]
    for library in values["icd"]:
        if "/" in library and not Path(library).is_file():
            raise InputError(f"{path}: icd: there is no library {library}")
    if values.get("recover"):
        values["recover"] = (located(path, values["recover"][0]), *values["recover"][1:])
    if "password_file" in values:
        values["password_file"] = beside(path, values["password_file"])
    env = variables(values.get("env", {}), str(path))
    programs = tuple(
        program_of_table(path, name, table, env) for name, table in values.pop("programs", {}).items()
    )
    try:
        split_options(values.get("build_options", ""))
    except ValueError as error:
        raise InputError(f"{path}: build-options: {error}") from None
    return replace(msgspec.convert(values, WorkerConfig), programs=programs)
