"""The hard data sets, and which of them a case gets."""

import zlib
from collections.abc import Collection
from enum import StrEnum
from functools import cache
from pathlib import Path

# The values of `--data`, beside the name of a single set.
USUAL, HARD, EVERY = "usual", "hard", "every"

# In version 1 the host drew every tensor. Since version 2 the large ones come from a counter.
DATA_VERSION = 2

# A built-in kernel gets each set in one of so many cases, which adds about a fifth to a run's time.
_SHARE = 32
_GIVEN_EVERY_SET = Path(__file__).with_name("given_every_set.txt")


class HardSet(StrEnum):
    """docs/design/hard-data.md says what each holds."""

    LARGE = "large"
    TINY = "tiny"
    OFFSET = "offset"
    NEGATIVE = "negative"
    CONSTANT = "constant"
    ZEROS = "zeros"
    SUBNORMAL = "subnormal"
    MASKED = "masked"
    NAN = "nan"
    INFINITE = "infinite"
    ENDS = "ends"


_DESCRIPTIONS: dict[str, str] = {
    HardSet.OFFSET: "inputs whose mean is far from zero",
    HardSet.CONSTANT: "constant rows",
    HardSet.ZEROS: "inputs with signed zeros",
    HardSet.MASKED: "inputs masked with -inf",
    HardSet.NAN: "inputs with NaN",
    HardSet.ENDS: "inputs at the ends of their range",
}


def described(data_set: str) -> str:
    """It follows the word "on"."""
    return _DESCRIPTIONS.get(data_set, f"{data_set} inputs")


def chosen(data: str, seed: str, is_users: bool) -> Collection[HardSet]:
    """Those that a case gets under that `--data`, if they apply to it. `seed` stands for its id."""
    if data not in (HARD, EVERY):
        return [each for each in HardSet if each == data]
    if data == EVERY or is_users or seed in _given_every_set():
        return list(HardSet)
    start = zlib.crc32(seed.encode()) % _SHARE
    return list(HardSet)[start : start + 1]


@cache
def _given_every_set() -> frozenset[str]:
    return frozenset(line for line in _GIVEN_EVERY_SET.read_text("utf-8").splitlines() if line[:1] != "#")
