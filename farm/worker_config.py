"""A worker's configuration file. Only its owner writes it."""

import os
from pathlib import Path

import msgspec
from msgspec import Struct

from farm.settings import FLAG, TEXT, TEXTS, Kind, beside, checked, read_toml
from kernels.errors import InputError
from kernels.packs.manifest import split_options
from workers.protocol import Worker

_KINDS = {
    **dict.fromkeys(("farm", "password_file", "name", "platform", "build_options"), TEXT),
    **dict.fromkeys(("device", "tag", "backend", "icd"), TEXTS),
    "accept_kernels": FLAG,
    "env": Kind(dict[str, str | int], 'a table of strings, such as { VENDOR_DEBUG = "1" }'),
    "recover": Kind(list[str], 'a command as a list of words, such as ["/sbin/reset-gpu", "{index}"]'),
}


class Config(Struct, frozen=True, kw_only=True):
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

    def worker(self) -> Worker:
        platform, backends = platform_of(self.platform, self.backend)
        options = split_options(self.build_options)
        return Worker(self.name, self.tag, self.accept_kernels, platform, backends, options, self.recover)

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


def read_config(name: str | Path | None) -> Config:
    if not name:
        return Config()
    values = checked(read_toml(path := Path(name)), _KINDS, str(path))

    def located(word: str) -> str:
        """The system looks for a bare name, unless it is beside the file."""
        return beside(path, word) if "/" in word or Path(beside(path, word)).is_file() else word

    values["icd"] = list(map(located, values.get("icd", ())))
    for library in values["icd"]:
        if "/" in library and not Path(library).is_file():
            raise InputError(f"{path}: icd: there is no library {library}")
    if values.get("recover"):
        values["recover"][0] = located(values["recover"][0])
    if "password_file" in values:
        values["password_file"] = beside(path, values["password_file"])
    for variable, value in values.get("env", {}).items():
        if not variable or "=" in variable or "\0" in f"{variable}{value}":
            raise InputError(f"{path}: env: '{variable}' cannot be set")
    try:
        split_options(values.get("build_options", ""))
    except ValueError as error:
        raise InputError(f"{path}: build-options: {error}") from None
    return msgspec.convert(values, Config)
