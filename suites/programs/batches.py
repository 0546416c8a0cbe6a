"""benchdnn cases for a real benchdnn. Unlike our kernels, it also obeys options such as --skip-impl."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import quote, unquote

from msgspec.structs import replace

from kernels.descriptors.tensor import Operation
from suites.benchdnn import case as benchdnn
from suites.benchdnn.batch import Batch
from suites.benchdnn.case import BenchdnnCase
from suites.benchdnn.driver import Dialect, Driver, State
from suites.benchdnn.expansion import Expansion
from suites.benchdnn.registry import DRIVERS
from suites.benchdnn.tokens import Token
from suites.case import Bench, Entry, Finding
from suites.programs.plain_drivers import driver_for

# They bear on a real benchdnn's results, and name no file. --reset clears only the first two.
_OF_THE_DRIVER = ("impl", "skip-impl")
_STEERING = frozenset(
    "allow-enum-tags-only attr-same-pd-check check-ref-impl cold-cache cpu-isa-hints execution-mode fast-ref "
    "fix-times-per-prb global-impl global-skip-impl max-ms-per-prb mem-check memory-kind num-streams "
    "stream-kind".split()
).union(_OF_THE_DRIVER)

Steering = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True)
class ProgramCase:
    case: BenchdnnCase
    steering: Steering = ()

    @property
    def id(self) -> str:
        return self.case.id + "".join(
            f"/--{name}={quote(value, safe=':+=')}" for name, value in self.steering
        )

    @property
    def suite(self) -> str:
        return self.case.suite

    @property
    def driver(self) -> Driver:
        return self.case.driver

    @property
    def company(self) -> object:
        """Equal for cases that can share a process, in which most of the steering outlasts --reset."""
        return self.driver.name, self.driver.dialect, self.steering

    @property
    def words(self) -> list[str]:
        """What follows the driver's flag. Raises ValueError unless each is the word that it is meant as."""
        _, *options, descriptor = self.case.text.split(" ")
        words = [*(f"--{name}={value}" for name, value in self.steering), *options]
        allowed = {option.name for option in self.driver.options} | _STEERING
        names = [word.partition("=")[0] for word in words]
        values = (*self.case.settings.values(), *dict(self.steering).values(), self.case.name)
        if not all(value.isprintable() and " " not in value for value in values):
            raise ValueError("it holds white space or a control character")
        if stray := next((name for name in names if name.removeprefix("--") not in allowed), None):
            raise ValueError(f"a case cannot set {stray}")
        if not re.match(r"[0-9a-z]", descriptor):
            raise ValueError(f"bad descriptor '{descriptor}'")
        return [*words, descriptor]

    def operations(self) -> list[Operation]:
        return self.case.operations()

    def sizes(self) -> dict[str, int]:
        return self.case.sizes()

    def resized(self, sizes: dict[str, int]) -> "ProgramCase":
        return ProgramCase(self.case.resized(sizes), self.steering)

    def run(self, bench: Bench) -> Finding:
        return self.case.run(bench)


class ProgramExpansion(Expansion):
    """Has the signature of `Reading.expand`."""

    def __init__(self, batch: Batch, driver: str, dialect: Dialect, warn: Callable[[str], None]) -> None:
        self._steering: Steering = ()
        super().__init__(batch, driver_for(driver, dialect), warn)

    def _descriptors(self) -> Iterator[tuple[Token, State]]:
        for found, steering in zip(super()._descriptors(), _steerings(self._batch), strict=True):
            self._steering = steering
            yield found

    def _entries(self, token: Token, state: State) -> Iterator[Entry]:
        steering = self._steering
        for entry in super()._entries(token, state):
            assert isinstance(entry.case, BenchdnnCase)
            yield replace(entry, case=ProgramCase(entry.case, steering))


def _steerings(batch: Batch) -> Iterator[Steering]:
    """One for each descriptor."""
    values: dict[str, str] = {}
    for token in batch.pasted():
        name, _, value = token.text.removeprefix("--").partition("=")
        if not token.text.startswith("-"):
            yield tuple(sorted(pair for pair in values.items() if pair[1]))
        elif name == "reset":
            values |= dict.fromkeys(_OF_THE_DRIVER, "")
        elif name in _STEERING:
            values[name] = value


def parse_id(case_id: str) -> ProgramCase:
    """Any id of benchdnn's, with or without kernels. Raises ValueError with the reason."""
    own, *extras = case_id.split("/--")
    steering = {name: unquote(value) for name, _, value in (extra.partition("=") for extra in extras)}
    if stray := steering.keys() - _STEERING:
        raise ValueError(f"a case cannot set --{min(stray)}")
    parts = own.split("/")
    if len(parts) < 4 or parts[1] not in tuple(Dialect) or (parts[2], Dialect(parts[1])) in DRIVERS:
        case = benchdnn.parse_id(own)
    else:
        case = _plain_case(driver_for(parts[2], Dialect(parts[1])), parts[3:])
    return ProgramCase(case, tuple(sorted(steering.items())))


def _plain_case(driver: Driver, parts: list[str]) -> BenchdnnCase:
    name = unquote(parts.pop().removeprefix("name=")) if parts[1:] and parts[-1].startswith("name=") else ""
    options = {option.name: option for option in driver.options}
    settings = {key: option.default for key, option in options.items()}
    for key, _, value in (part.partition("=") for part in parts[:-1]):
        if key not in options:
            raise ValueError(f"the {driver.name} driver has no setting '{key}'")
        settings[key] = options[key].parse(unquote(value))
    return BenchdnnCase.of(driver, settings, driver.descriptor(parts[-1])[0], name)
