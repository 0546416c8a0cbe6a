"""The batch grammar: options change a state, and a descriptor emits cases from that moment's state."""

import difflib
import itertools
import logging
import math
import re
from collections.abc import Iterator
from functools import cache, lru_cache

from suites.benchdnn.batch import Batch
from suites.benchdnn.case import BenchdnnCase
from suites.benchdnn.driver import KNOWN_NAMES, Dialect, Driver, Option, Settings, State
from suites.benchdnn.options import basic_regex, switch
from suites.benchdnn.tokens import NEW_COMMAND, Token
from suites.model.case import Entry
from suites.model.source import MOST_CASES

# They steer benchdnn's own process, or pick among oneDNN's implementations.
_INERT = {
    Dialect.LEGACY: "mode verbose perf-template max-ms-per-prb fix-times-per-prb skip-impl",
    Dialect.CURRENT: (
        "allow-enum-tags-only attr-same-pd-check buffer-prefix canonical check-ref-impl cold-cache "
        "cpu-isa-hints engine execution-mode fast-ref fix-times-per-prb global-impl global-skip-impl impl "
        "max-ms-per-prb mem-check memory-kind mode mode-modifier num-streams perf-template repeats-per-prb "
        "skip-impl start stream-kind summary verbose"
    ),
}
_INERT[Dialect.INTERMEDIATE] = f"{_INERT[Dialect.CURRENT]} fast-ref-gpu scratchpad"
# Someone who wrote these would expect an effect.
_MISSED = {
    "buffer-prefix": "every case makes its own data",
    "engine": "choose devices with --device",
    "mode": "every case is checked and timed",
    "start": "narrow the cases with --match",
    "repeats-per-prb": "every case runs once",
}
_ALLOW_UNIMPL = switch("allow-unimpl", False)
_MATCH = Option("match", "", basic_regex)
_MOST_KEPT = 2048
_MOST_REMEMBERED = 10_000  # Cases of a batch whose options are walked only once. Each takes about 2 KB.

# Settings, whether `unimplemented` is allowed, and the pattern that the case must match.
_Choice = tuple[Settings, bool, str]

_log = logging.getLogger(__name__)


@cache
def _inert(driver: Driver) -> frozenset[str]:
    return driver.inert.union(_INERT[driver.dialect].split())


@cache
def _options(driver: Driver) -> dict[str, Option]:
    """By each of their spellings."""
    matches = driver.has_match if driver.dialect is Dialect.LEGACY else _MATCH.name not in driver.inert
    general = ((_ALLOW_UNIMPL, driver.dialect is not Dialect.CURRENT), (_MATCH, matches))
    options = (*(option for option, applies in general if applies), *driver.options)
    return {spelling: option for option in options for spelling in option.spellings}


def _items(driver: Driver, option: Option, value: str) -> list[str]:
    return [value] if driver.dialect is Dialect.LEGACY or option is _MATCH else value.split(",")


@lru_cache(maxsize=4096)
def takes(driver: Driver, text: str) -> bool:
    """Whether the driver reads that option with its values, or that descriptor."""
    name, _, value = text.removeprefix("--").partition("=")
    try:
        if not text.startswith("-"):
            driver.descriptors.parse(text)
        elif option := _options(driver).get(name):
            list(map(option.parse, filter(None, _items(driver, option, value))))
        else:
            return name in _inert(driver)
    except ValueError:
        return False
    return True


class _Product:
    """The combinations of one state's lists. A few are kept for the next descriptor."""

    def __init__(self, driver: Driver, state: State) -> None:
        self._parts = list(driver.split(dict(state))) if driver.split else [dict(state)]
        self.size = sum(math.prod(map(len, part.values())) for part in self._parts)
        self.is_filtered = any(state.get(_MATCH.name, ()))
        self._kept = list(self._choices()) if self.size <= _MOST_KEPT else None

    def __iter__(self) -> Iterator[_Choice]:
        return iter(self._kept) if self._kept else self._choices()

    def _choices(self) -> Iterator[_Choice]:
        names, parts = list(self._parts[0]), [list(part.values()) for part in self._parts]
        varying = (i for i, lists in enumerate(zip(*parts, strict=True)) if len(set(lists)) > 1)
        outer = next(varying, len(names)) if parts[1:] else 0
        for head in itertools.product(*parts[0][:outer]):
            for tail in (values for part in parts for values in itertools.product(*part[outer:])):
                settings = dict(zip(names, head + tail, strict=True))
                yield settings, settings.pop(_ALLOW_UNIMPL.name, "") == "true", settings.pop(_MATCH.name, "")


class Expansion:
    """A batch read by one driver. Making it finds every mistake, and counts the cases without making them."""

    def __init__(self, batch: Batch, driver: Driver) -> None:
        self._batch, self._driver = batch, driver
        self._inert, self._options = _inert(driver), _options(driver)
        self._warned: set[str] = set()  # A log names its engine in every line.
        self._settings: dict[str, tuple[str, tuple[str, ...]]] = {}  # By an option's text.
        self._read_option = cache(self._parse_option)
        self._read_descriptor = cache(driver.descriptors.parse)
        self._applied: dict[Token, bool] = {}  # Whether any descriptor came under each option.
        self._steps: list[tuple[Token, _Product]] = []  # All of them, or none.
        self.count = self._check()

    def __iter__(self) -> Iterator[Entry]:
        for token, product in self._steps or self._descriptors():
            yield from self._entries(token, product)

    def _check(self) -> int:
        count = combinations = 0
        for token, product in self._descriptors():
            if (combinations := combinations + max(1, product.size)) <= _MOST_REMEMBERED:
                self._steps.append((token, product))
            else:
                self._steps.clear()
            try:
                self._read_descriptor(token.text)
            except ValueError as error:
                raise token.error(f"bad descriptor '{_short(token.text)}': {_hint(token) or error}") from None
            if count + product.size > MOST_CASES:
                raise token.error(f"the batch expands past the limit of {MOST_CASES:,} cases")
            try:
                entries = self._entries(token, product)
                if next(entries, None):
                    count += 1 + sum(1 for _ in entries) if product.is_filtered else product.size
            except ValueError as error:
                raise token.error(f"{_short(token.text)}: {error}") from None
        for token, applied in self._applied.items():
            if not applied:
                hint = "options go before descriptors"
                _log.warning(f"{token.where}: {_short(token.text)} applies to no case; {hint}")
        return count

    def _entries(self, token: Token, product: _Product) -> Iterator[Entry]:
        descriptor, name = self._read_descriptor(token.text)
        for settings, allowed, pattern in product:
            case = BenchdnnCase.of(self._driver, settings, descriptor, name)
            if pattern and not re.search(pattern, case.text):
                return  # As in benchdnn, a miss drops the rest of the descriptor's cases too.
            yield Entry(case, allowed)

    def _descriptors(self) -> Iterator[tuple[Token, _Product]]:
        defaults: State = {option.name: (option.default,) for option in self._options.values()}
        reset: State = {o.name: (o.after_reset or o.default,) for o in self._options.values()}
        state, waiting = dict(defaults), dict[str, Token]()
        product = None
        for token in self._batch.pasted():
            if token.text in ("--reset", NEW_COMMAND):
                state, waiting, product = dict(reset if token.text == "--reset" else defaults), {}, None
            elif not token.text.startswith("-"):
                if product is None or waiting:
                    self._applied.update(dict.fromkeys(waiting.values(), True))
                    waiting, product = {}, _Product(self._driver, state)
                yield token, product
            elif setting := self._settings.get(token.text) or self._read_option(token):
                name, state[name] = setting
                waiting[name] = token
                self._applied.setdefault(token, token.text.endswith("="))  # That only tidies up.

    def _parse_option(self, token: Token) -> tuple[str, tuple[str, ...]] | None:
        """The option's name and values, or nothing if it has no bearing."""
        if re.fullmatch(r"-v\d+", token.text):
            return None
        flag, equals, value = token.text.partition("=")
        name = flag.removeprefix("--")
        if name not in self._options and name not in self._inert:
            raise token.error(self._unknown(token, flag))
        if not equals:
            raise token.error(f"{flag} needs a value, as in {flag}=VALUE with no spaces")
        if name in self._inert:
            if name in _MISSED and (name, value.lower()) != ("mode", "c") and token.text not in self._warned:
                self._warned.add(token.text)
                _log.warning(f"{token.where}: {token.text} has no effect here; {_MISSED[name]}")
            return None
        option = self._options[name]
        return self._settings.setdefault(token.text, (option.name, self._values(token, option, value)))

    def _values(self, token: Token, option: Option, text: str) -> tuple[str, ...]:
        values = []
        for item in _items(self._driver, option, text):
            try:
                values.append(option.parse(item) if item else option.default)
            except ValueError as error:
                hint = "; the legacy dialect has no lists" if "," in item else ""
                raise token.error(f"bad value '{_short(item)}' for --{option.name}: {error}{hint}") from None
        return tuple(values)

    def _unknown(self, token: Token, flag: str) -> str:
        driver, name = self._driver, flag.lstrip("-")
        if name in KNOWN_NAMES:
            return f"{flag} names a driver, which only a command line's start may do; use --driver {name}"
        if name == "reset" and flag != token.text:
            return "--reset takes no value"
        if flag == "--batch":
            return "--batch needs a file, as in --batch=FILE with no spaces"
        known = [*self._options, *self._inert, "reset", "batch"]
        close = difflib.get_close_matches(name.lower(), known, 1)
        what = f"unknown option {_short(flag)} for the {driver.name} driver in the {driver.dialect} dialect"
        return what + (f"; did you mean --{close[0]}?" if close else "")


def _hint(token: Token) -> str | None:
    if token.text[0] in "\u2010\u2011\u2012\u2013\u2014\u2212":
        return "it starts with a typographic dash, and an option starts with two plain hyphens"
    if re.fullmatch(r"[a-z-]+=.*", token.text):
        return f"did you mean --{_short(token.text)}?"
    return None


def _short(text: str) -> str:
    return text if len(text) <= 80 else text[:77] + "..."
