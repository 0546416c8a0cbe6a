"""The drivers that we have, and how to tell which driver and dialect a batch is for."""

import re
from collections.abc import Iterable, Sequence
from importlib import import_module
from pathlib import Path

from suites.benchdnn.driver import Dialect, Driver
from suites.benchdnn.tokens import Token

# Each of these modules defines a CURRENT driver, and some a LEGACY one too.
_MODULES = "binary bnorm concat conv eltwise ip lnorm matmul pool reduction reorder rnn softmax summation"
DRIVERS: dict[tuple[str, Dialect], Driver] = {
    (driver.name, dialect): driver
    for module in _MODULES.split()
    for dialect in Dialect
    if (driver := getattr(import_module(f"suites.benchdnn.{module}"), dialect.name, None))
}
_FLAGS = frozenset(f"--{option.name}" for driver in DRIVERS.values() for option in driver.options)

# All of benchdnn's, so that a batch for another gets a plain answer and not a complaint about its options.
KNOWN_NAMES = frozenset(
    "binary bnorm brgemm concat conv deconv eltwise gnorm graph ip lnorm lrn matmul pool prelu reduction "
    "reorder resampling rnn shuffle softmax sum zeropad".split()
)
_ALIASES = dict.fromkeys(("lstm", "gru", "augru"), "rnn")


def find_driver(name: str, dialect: Dialect) -> Driver:
    if (name, dialect) in DRIVERS:
        return DRIVERS[name, dialect]
    have = ", ".join(sorted(other for other, its_dialect in DRIVERS if its_dialect is dialect))
    if name in KNOWN_NAMES:
        raise ValueError(f"clfarm has no {name} driver for the {dialect} dialect; it has {have}")
    raise ValueError(f"benchdnn has no driver named {name}; clfarm has {have}")


def _sizes_part(token: Token) -> str:
    """A descriptor without its name. Nothing, for an option."""
    return "" if token.text.startswith("-") else token.text.partition("n")[0]


def _is_product(sizes: str) -> bool:
    """MxK:KxN, unless it could as well be two operands that broadcast."""
    found = re.fullmatch(r"(?:\d+x)*(\d+)x(\d+):(?:\d+x)*\2x(\d+)(?::[\dx]+)?_?", sizes)
    return found is not None and len(set(found.groups()) - {"1"}) > 1


def guess_driver(tokens: Sequence[Token], files: Iterable[Path]) -> str | None:
    """From the shape of the descriptors, the files' folders and names, or else the options."""
    sizes = [part for token in tokens if (part := _sizes_part(token))]
    if re.search(r"sic\d", " ".join(sizes)):
        return "rnn"
    for path in files:
        for word in (path.parent.name, *re.split(r"[^a-z]+", path.name.lower())):
            if (name := _ALIASES.get(word, word)) in KNOWN_NAMES:
                return name
    if windows := [part for part in sizes if re.search(r"k[dhw]\d", part)]:
        return "conv" if any("oc" in part for part in windows) else "pool"
    if sizes and all(re.search(r"ic\d", part) for part in sizes):
        return "ip" if any("oc" in part for part in sizes) else "bnorm"
    if sizes and all(_is_product(part) for part in sizes):
        return "matmul"
    current = (driver for driver in DRIVERS.values() if driver.dialect is Dialect.CURRENT)
    fitting = [driver.name for driver in current if _fits(driver, tokens)]
    return fitting[0] if sizes and len(fitting) == 1 else None


def _fits(driver: Driver, tokens: Iterable[Token]) -> bool:
    """Whether it takes the descriptors, and those options that any driver has."""
    options = {f"--{option.name}": option for option in driver.options}
    try:
        for token in tokens:
            flag, _, values = token.text.partition("=")
            if not flag.startswith("-"):
                driver.descriptors.parse(token.text)
            elif flag in _FLAGS:
                list(map(options[flag].parse, filter(None, values.split(","))))
    except (KeyError, ValueError):
        return False
    return True


def legacy_marker(tokens: Iterable[Token], driver: str | None) -> Token | None:
    """The first token that only the legacy dialect has."""
    options = {"--attr", "--allow-unimpl", "--fmt"} | ({"--cfg"} if driver in ("conv", "ip") else set())
    for token in tokens:
        name, _, value = token.text.partition("=")
        if name in options or ("dlc" in name and re.search(r"dlc\d", _sizes_part(token))):
            return token
        if name == "--scaling" and value.lower() == "none":
            return token
        if name == "--flags" and driver == "bnorm" and "S" in value:
            return token
    return None
