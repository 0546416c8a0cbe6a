"""benchdnn cases for a real benchdnn. Unlike our kernels, it also obeys options such as --skip-impl."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote, unquote

from msgspec.structs import replace

from kernels.descriptors.operation import Operation
from suites.benchdnn import case as benchdnn
from suites.benchdnn.batch import Batch
from suites.benchdnn.case import BenchdnnCase
from suites.benchdnn.driver import Dialect, Driver
from suites.benchdnn.expansion import Expansion
from suites.benchdnn.tokens import NEW_COMMAND, Token
from suites.model.case import Entry, Finding, Harness
from suites.programs.plain_drivers import driver_for, is_plain

# Run options affect a real benchdnn's results, and name no file. --reset clears only the driver's.
_DRIVER_OPTIONS = ("impl", "skip-impl", "check-alg", "debug-check-ws")
_RUN_OPTIONS = frozenset(
    "allow-enum-tags-only attr-same-pd-check check-ref-impl cold-cache cpu-isa-hints execution-mode fast-ref "
    "fix-times-per-prb global-impl global-skip-impl max-ms-per-prb mem-check memory-kind num-streams "
    "stream-kind fast-ref-gpu scratchpad".split()
).union(_DRIVER_OPTIONS)
# Spelt out, as benchdnn does in its log, since their defaults differ between its versions.
_ALWAYS_GIVEN = {"eltwise": ("alg", "alpha", "beta"), "reorder": ("sdt", "ddt", "stag", "dtag")}

RunOptions = tuple[tuple[str, str], ...]

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class ProgramCase:
    case: BenchdnnCase
    run_options: RunOptions = ()

    @property
    def id(self) -> str:
        options = (f"/--{name}={quote(value, safe=':+=')}" for name, value in self.run_options)
        return self.case.id + "".join(options)

    @property
    def suite(self) -> str:
        return self.case.suite

    @property
    def driver(self) -> Driver:
        return self.case.driver

    @property
    def process_key(self) -> object:
        """Equal for cases that can share a process, since most run options outlast --reset."""
        return self.driver.name, self.driver.dialect, self.run_options

    @property
    def words(self) -> list[str]:
        """What follows the driver's flag. Only options that the grammar knows, and a descriptor.

        Raises ValueError for one that is not safe to hand over.
        """
        _, *options, descriptor = self.case.arguments
        given, always = {word.partition("=")[0] for word in options}, _ALWAYS_GIVEN.get(self.driver.name, ())
        defaults = [(o.name, o.default) for o in self.driver.options if o.after_reset or o.name in always]
        is_rnn = self.driver.name == "rnn" and self.driver.dialect is not Dialect.LEGACY
        if is_rnn and "activation" not in self.case.settings:
            defaults.append(("activation", "UNDEF"))  # Its default would change the data of any cell.
        unset = [(name, value) for name, value in (*self.run_options, *defaults) if f"--{name}" not in given]
        words = [*(f"--{name}={value}" for name, value in unset), *options, descriptor]
        # A wrapper, or a batch made of them, would take it for two words.
        if not all(word.isprintable() and " " not in word for word in words):
            raise ValueError("it holds white space or a control character")
        return words

    def operations(self) -> list[Operation]:
        return self.case.operations()

    def sizes(self) -> dict[str, int]:
        return self.case.sizes()

    def resized(self, sizes: dict[str, int]) -> "ProgramCase":
        return ProgramCase(self.case.resized(sizes), self.run_options)

    def run(self, harness: Harness) -> Finding:
        return self.case.run(harness)


class ProgramExpansion(Expansion):
    """Has the signature of `Reading.expand`."""

    def __init__(self, batch: Batch, driver: str, dialect: Dialect) -> None:
        super().__init__(batch, driver_for(driver, dialect))

    def __iter__(self) -> Iterator[Entry]:
        for (token, product), run_options in zip(self._descriptors(), _run_options(self._batch), strict=True):
            for entry in self._entries(token, product):
                assert isinstance(entry.case, BenchdnnCase)
                yield replace(entry, case=ProgramCase(entry.case, run_options))

    def _parse_option(self, token: Token) -> tuple[str, tuple[str, ...]] | None:
        if token.text.startswith("--mode-modifier="):
            _log.warning(f"{token.where}: {token.text} has no effect here; each case runs in its turn")
        return super()._parse_option(token)


def _run_options(batch: Batch) -> Iterator[RunOptions]:
    """The run options that are in force at each descriptor."""
    values: dict[str, str] = {}
    for token in batch.pasted():
        name, _, value = token.text.removeprefix("--").partition("=")
        if not token.text.startswith("-"):
            yield tuple(sorted(pair for pair in values.items() if pair[1]))
        elif token.text == NEW_COMMAND:
            values.clear()
        elif name == "reset":
            values |= dict.fromkeys(_DRIVER_OPTIONS, "")
        elif name in _RUN_OPTIONS:
            values[name] = value


def parse_id(case_id: str) -> ProgramCase:
    """Any id of benchdnn's, with or without kernels. Raises ValueError with the reason."""
    own, *extras = case_id.split("/--")
    run_options = {name: unquote(value) for name, _, value in (extra.partition("=") for extra in extras)}
    if unknown := run_options.keys() - _RUN_OPTIONS:
        raise ValueError(f"a case cannot set --{min(unknown)}")
    parts, given = own.split("/"), own.partition("/name=")[0].split("/")[3:-1]
    if len(parts) < 4 or parts[1] not in tuple(Dialect) or not is_plain(parts[2], Dialect(parts[1]), given):
        case = benchdnn.parse_id(own)
    else:
        case = _plain_case(driver_for(parts[2], Dialect(parts[1])), parts[3:])
    return ProgramCase(case, tuple(sorted(run_options.items())))


def parse_any_id(case_id: str) -> BenchdnnCase | ProgramCase:
    """As `parse_id`, but a case that only our kernels need is a plain one."""
    case = parse_id(case_id)
    return case if case.run_options else case.case


def _plain_case(driver: Driver, parts: list[str]) -> BenchdnnCase:
    name = unquote(parts.pop().removeprefix("name=")) if parts[1:] and parts[-1].startswith("name=") else ""
    options = {option.name: option for option in driver.options}
    settings = {key: option.default for key, option in options.items()}
    for key, _, value in (part.partition("=") for part in parts[:-1]):
        if key not in options:
            raise ValueError(f"the {driver.name} driver has no setting '{key}'")
        settings[key] = options[key].parse(unquote(value))
    return BenchdnnCase.of(driver, settings, driver.descriptors.parse(parts[-1])[0], name)
