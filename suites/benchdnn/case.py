"""A benchdnn case, and the id that holds all that defines it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote, unquote

from kernels.descriptors.operation import Operation
from suites.benchdnn.driver import Dialect, Driver, Option, Settings
from suites.benchdnn.registry import find_driver
from suites.model.case import Finding, Harness

_ESCAPES = [quote(chr(code), safe=":+=") for code in range(128)]


@lru_cache(maxsize=64)
def _escaped(text: str) -> str:
    """Safe in a shell, a CSV file and between an id's slashes."""
    return text.translate(_ESCAPES) if text.isascii() else quote(text, safe=":+=")


@lru_cache(maxsize=4096)
def _id_prefix(driver: Driver, names: tuple[str, ...], values: tuple[str, ...]) -> str:
    settings, bare, named = dict(zip(names, values, strict=True)), [], []
    for option in (*driver.options, *driver.derived):
        value = settings.get(option.name)
        if value is not None and option.bare:
            bare.append(value)
        elif value is not None and value != option.default:
            named.append(f"{option.name}={_escaped(value)}")
    return "/".join(("benchdnn", driver.dialect, driver.name, *bare, *named, ""))


@dataclass(frozen=True, slots=True)
class BenchdnnCase:
    driver: Driver
    settings: Settings  # Those with a bearing on this case.
    descriptor: str
    name: str = ""

    @classmethod
    def of(cls, driver: Driver, settings: Settings, descriptor: str, name: str) -> "BenchdnnCase":
        """Raises ValueError for a combination at which benchdnn would stop."""
        return cls(driver, *driver.descriptors.normalize(settings, descriptor), name)

    @property
    def id(self) -> str:
        return self._nameless_id + (f"/name={_escaped(self.name)}" if self.name else "")

    @property
    def _nameless_id(self) -> str:
        return _id_prefix(self.driver, tuple(self.settings), tuple(self.settings.values())) + self.descriptor

    @property
    def arguments(self) -> list[str]:
        """benchdnn's command line: the driver, the options that are not at their defaults, the descriptor."""
        settings = dict(self.settings)
        for option in self.driver.derived:
            if (value := settings.get(option.name, option.default)) != option.default:
                settings["attr"] = f"{option.name}={value};{settings['attr']}".removesuffix(";")
        values = ((option, settings.get(option.name, option.default)) for option in self.driver.options)
        options = (f"--{option.spellings[0]}={value}" for option, value in values if value != option.default)
        name = f'_n"{self.name}"' if self.name else ""
        return [f"--{self.driver.name}", *options, self.descriptor + name]

    @property
    def text(self) -> str:
        """As benchdnn prints it, and as a batch would hold it."""
        return " ".join(self.arguments)

    @property
    def suite(self) -> str:
        return self.driver.suite(self.settings)

    def operation(self) -> Operation:
        return self.driver.lower(self.settings, self.descriptor)

    def operations(self) -> list[Operation]:
        return [self.operation()]

    def sizes(self) -> dict[str, int]:
        return self.driver.descriptors.sizes(self.descriptor)

    def resized(self, sizes: dict[str, int]) -> "BenchdnnCase":
        descriptor = self.driver.descriptors.resized(self.descriptor, sizes)
        return BenchdnnCase(self.driver, self.settings, descriptor)

    def run(self, harness: Harness) -> Finding:
        from suites.execution.problem import Problem

        return Problem(self.operation(), seed=self._nameless_id).run(harness)


def calls_of(case_id: str) -> int | None:
    """How often a model runs the case, if its name ends in such as `*3`."""
    found = re.search(r"/name=[^/]*%2A([0-9]{1,18})(?=$|[/#])", case_id) if "%2A" in case_id else None
    return int(found[1]) if found else None


def parse_id(case_id: str) -> BenchdnnCase:
    """Raises ValueError with the reason."""
    parts = case_id.split("/")
    name = unquote(parts.pop().removeprefix("name=")) if parts[-1].startswith("name=") else ""
    if len(parts) < 4 or parts[1] not in tuple(Dialect):
        raise ValueError(
            "it must read benchdnn/legacy/DRIVER/.../SIZES, or the same with current or intermediate"
        )
    driver = find_driver(parts[2], Dialect(parts[1]))
    settings = dict(_settings_in(driver, tuple(parts[3:-1])))
    try:
        descriptor = driver.descriptors.parse(parts[-1])[0]
    except ValueError as error:
        raise ValueError(f"bad descriptor '{parts[-1]}': {error}") from None
    return BenchdnnCase.of(driver, settings, descriptor, name)


@lru_cache(maxsize=4096)
def _settings_in(driver: Driver, parts: tuple[str, ...]) -> Settings:
    options = {option.name: option for option in (*driver.options, *driver.derived)}
    settings = {option.name: option.default for option in options.values()}
    for part in parts:
        key, named, value = part.partition("=")
        if not named:
            key, value = _bare_owner(driver.options, part), part
        if key not in options:
            raise ValueError(f"the {driver.name} driver has no setting '{part}'")
        try:
            settings[key] = options[key].parse(unquote(value))
        except ValueError as error:
            raise ValueError(f"'{part}': {error}") from None
    return settings


def _bare_owner(options: tuple[Option, ...], value: str) -> str:
    for option in options:
        with suppress(ValueError):
            if option.bare and option.parse(value):
                return option.name
    return ""
