"""What the grammar needs to know of a benchdnn driver: its options, its descriptors and their meaning."""

import re
import warnings
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from kernels.descriptors.operation import Operation
from suites.benchdnn import attributes

Settings = Mapping[str, str]
State = dict[str, tuple[str, ...]]  # Each option's list of values.


class Dialect(StrEnum):
    LEGACY = "legacy"  # MKL-DNN of early 2019.
    CURRENT = "current"  # oneDNN 3.


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    default: str
    parse: Callable[[str], str] = str  # Gives the one spelling that ids use, or raises ValueError.
    bare: bool = False  # Ids always show it, and by its value alone.
    after_reset: str | None = None  # Where `--reset` does not restore the default.


def choice(name: str, *values: str, bare: bool = False) -> Option:
    """An option that takes one of `values`, in any letter case. The first is the default."""
    spellings = {value.casefold(): value for value in values}

    def parse(text: str) -> str:
        if text.casefold() not in spellings:
            raise ValueError(f"it takes {', '.join(filter(None, values))}")
        return spellings[text.casefold()]

    return Option(name, values[0], parse, bare)


def switch(name: str, default: bool) -> Option:
    def parse(text: str) -> str:
        if text.casefold() not in ("true", "1", "false", "0"):
            raise ValueError("it takes true or false")
        return "true" if text.casefold() in ("true", "1") else "false"

    return Option(name, str(default).lower(), parse)


def whole_number(name: str, default: int = 0) -> Option:
    def parse(text: str) -> str:
        if not re.fullmatch(r"[0-9]{1,18}", text):
            raise ValueError("it takes a whole number")
        return str(int(text))

    return Option(name, str(default), parse)


def basic_regex(text: str) -> str:
    """From POSIX's basic syntax, in which + ? | ( ) { } are special only after a backslash, to Python's."""
    swapped = re.sub(
        r"\\.|[+?|(){}]", lambda m: m[0][1] if m[0][1:] in tuple("+?|(){}") else m[0].rjust(2, "\\"), text
    )
    try:
        # Python warns of [a--b] and its like, which may one day be operations on sets.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            return re.compile(re.sub(r"^\*", r"\\*", swapped)).pattern
    except re.error as error:
        raise ValueError(f"it takes a regular expression: {error}") from None


def _by_argument(text: str) -> str:
    """Entries such as src:common:2+wei:per_oc, whose order has no bearing."""
    attributes.quantities(text, "f32")
    return "+".join(sorted(attributes.entries(text), key=lambda entry: entry.partition(":")[0]))


def _post_ops(text: str) -> str:
    attributes.post_ops(text)
    return text


# The attributes of the current dialect, outermost first, and the two lists that multiply after them.
ATTRIBUTES = (
    *(
        Option(f"attr-{name}", "", _by_argument)
        for name in ("scales", "zero-points", "precomputed-reductions")
    ),
    Option("attr-post-ops", "", _post_ops),
    choice("attr-scratchpad", "library", "user"),
    Option("attr-fpmath", "strict", str.lower),
    Option("attr-acc-mode", "strict", str.lower),
    switch("attr-deterministic", False),
    Option("attr-dropout", ""),
    Option("attr-rounding-mode", ""),
)
CONTEXTS = (Option("ctx-init", ""), Option("ctx-exe", ""))


@dataclass(frozen=True, slots=True, kw_only=True, eq=False)
class Driver:
    """One driver in one dialect. The functions raise ValueError for what benchdnn would stop at."""

    name: str
    dialect: Dialect
    options: tuple[Option, ...]  # In the order in which lists nest, outermost first.
    # Parts of the legacy --attr that `normalize` makes settings of their own, so that ids show them plainly.
    derived: tuple[Option, ...] = ()
    inert: frozenset[str] = frozenset()  # Options that it accepts, and that have no bearing on results here.
    has_match: bool = False  # Whether a legacy driver takes --match, as all current ones do.
    # Splits a descriptor into its one spelling and its name.
    descriptor: Callable[[str], tuple[str, str]]
    # Where the innermost lists do not simply multiply: the states whose products make up the cases.
    split: Callable[[State], Iterable[State]] | None = None
    # Applies overrides such as --mb, and drops the settings that have no bearing on this case.
    normalize: Callable[[Settings, str], tuple[Settings, str]]
    # A descriptor's sizes by name, and the descriptor with other values for them.
    sizes: Callable[[str], dict[str, int]]
    resized: Callable[[str, dict[str, int]], str]
    suite: Callable[[Settings], str]
    # Raises Invalid or Unimplemented.
    lower: Callable[[Settings, str], Operation]


@cache
def _keyed(keys: tuple[str, ...], signed: str) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """One key with its number, and a run of them."""
    sign = f"(?:(?<={signed}.)-)?" if signed else ""
    pair = f"({'|'.join(sorted(keys, key=len, reverse=True))})({sign}[0-9]{{1,18}})_?"
    return re.compile(pair), re.compile(f"(?:{pair})*")


def split_keyed(text: str, keys: Iterable[str], signed: str = "") -> tuple[dict[str, int], str]:
    """The sizes and the name in a descriptor such as `l2t3_sic16n"name"`.

    Keys of two letters that start with `signed` may be negative.
    """
    keys = tuple(keys)
    pair, pairs = _keyed(keys, signed)
    end = found.end() if (found := pairs.match(text)) else 0
    if text[end : end + 1] not in ("", "n"):
        raise ValueError(f"at '{text[end:]}' it needs a number after one of {', '.join(keys)}")
    sizes = {key: int(size) for key, size in pair.findall(text, 0, end)}
    return sizes, text[end + 1 :].strip('"\u201c\u201d')


def suite_by_type(name: str, option: str) -> Callable[[Settings], str]:
    """A row for each type of the first source."""
    first = re.compile(r"f8_e\dm\d|f4_e\dm\d|[a-z]+\d+")
    row = cache(lambda types: f"benchdnn/{name}/{first.findall(types)[0]}")
    return lambda settings: row(settings[option])
