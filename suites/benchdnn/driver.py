"""What the grammar needs to know of a benchdnn driver: its options, its descriptors and their meaning."""

import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cache
from typing import Protocol

from kernels.descriptors.operation import Operation

Settings = Mapping[str, str]
State = dict[str, tuple[str, ...]]  # Each option's list of values.

# All its drivers, so that a batch for another gets a plain answer and not a complaint about its options.
KNOWN_NAMES = frozenset(
    "binary bnorm brgemm concat conv deconv eltwise gnorm graph ip lnorm lrn matmul pool prelu reduction "
    "reorder resampling rnn sdpa self shuffle softmax sum zeropad".split()
)


class Dialect(StrEnum):
    LEGACY = "legacy"  # MKL-DNN of early 2019.
    INTERMEDIATE = "intermediate"  # oneDNN 1.0 to 3.1.
    CURRENT = "current"  # oneDNN 3.2 and later.


@dataclass(frozen=True, slots=True)
class Option:
    name: str
    default: str
    parse: Callable[[str], str] = str  # Gives the one spelling that ids use, or raises ValueError.
    bare: bool = False  # Ids always show it, and by its value alone.
    after_reset: str | None = None  # Where `--reset` does not restore the default.
    flags: tuple[str, ...] = ()  # Its names on a command line, if it has several. We write the first.

    @property
    def spellings(self) -> tuple[str, ...]:
        return self.flags or (self.name,)


class Descriptors(Protocol):
    """The grammar of one driver's descriptors. Its methods raise ValueError for what benchdnn stops at."""

    def parse(self, text: str) -> tuple[str, str]:
        """The descriptor in its one spelling, and its name."""

    def sizes(self, descriptor: str) -> dict[str, int]:
        """Those that can change alone, by name."""

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str: ...

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        """Applies overrides such as --mb, and drops the settings that have no bearing on this case."""


@dataclass(frozen=True, slots=True, eq=False)
class Driver:
    """One driver in one dialect."""

    name: str
    options: tuple[Option, ...]  # In the order in which lists nest, outermost first.
    descriptors: Descriptors
    lower: Callable[[Settings, str], Operation]  # Raises Invalid or Unimplemented.
    dialect: Dialect = Dialect.CURRENT
    # Parts of the legacy --attr that `normalize` makes settings of their own, so that ids show them plainly.
    derived: tuple[Option, ...] = ()
    inert: frozenset[str] = frozenset()  # Options that it accepts, and that have no bearing on results here.
    has_match: bool = False  # Whether a legacy driver takes --match, as all current ones do.
    # Where the innermost lists do not simply multiply: the states whose products make up the cases.
    split: Callable[[State], Iterable[State]] | None = None
    row: Callable[[Settings], str] | None = None  # Of the matrix, where it is not the first source's type.

    def suite(self, settings: Settings) -> str:
        types = settings.get("dt") or settings.get("sdt") or settings.get("cfg", "")
        return f"benchdnn/{self.name}/{self.row(settings) if self.row else _first_type(types)}".rstrip("/")


@cache
def _first_type(types: str) -> str:
    return str(re.findall(r"f8_e\dm\d|f4_e\dm\d|[a-z]+\d+", types)[0])


def split_name(text: str) -> tuple[str, str]:
    """The sizes and the name in a descriptor such as `8x3_n"name"`."""
    sizes, _, name = text.partition("n")
    return sizes.removesuffix("_"), name.strip('"\u201c\u201d')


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
    name = split_name(text[end:])[1]
    return sizes, "" if name == "wip" else name  # Legacy prints "wip" for no name.
