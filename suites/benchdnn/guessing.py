"""How to tell which driver and dialect a batch is for."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from suites.benchdnn.driver import KNOWN_NAMES, Dialect, Driver
from suites.benchdnn.expansion import takes
from suites.benchdnn.registry import DRIVERS
from suites.benchdnn.tokens import Token

_FLAGS = frozenset(f"--{name}" for d in DRIVERS.values() for option in d.options for name in option.spellings)

_ALIASES = dict.fromkeys(("lstm", "gru", "augru"), "rnn")
_RESPELLED = ("matmul", "rnn")
# Options that only one driver has.
_OWN_OPTIONS = {
    "graph": r"--(case|in-shapes|op-attrs|op-kind|expected-n-partitions)=",
    "brgemm": r"--(bs|ld|brgemm-attr|batch-kind)=",
    "sdpa": r"--(mask|mdt|[qkv]tag|scale)=",
    "shuffle": r"--group=",
    "lrn": r"--alg=(?i:(lrn_)?(across|within))",
}
# Keys that tell the descriptors of images apart, if they have no window. The first that any has decides.
_OWN_KEYS = {"ip": "oc", "gnorm": r"g\d", "lrn": r"(ls|alpha|beta|k)\d", "resampling": r"o[dhw]\d"}
_LAST_RESORTS = ("prelu", "sdpa", "shuffle")  # Their options and descriptors are often another driver's too.


def _sizes_part(token: Token) -> str:
    """A descriptor without its name. Nothing, for an option."""
    return "" if token.text.startswith("-") else token.text.partition("n")[0]


def _is_product(sizes: str) -> bool:
    """MxK:KxN, unless it could as well be two operands that broadcast."""
    found = re.fullmatch(r"(?:\d+x)*(\d+)x(\d+):(?:\d+x)*\2x(\d+)(?::[\dx]+)?_?", sizes)
    return found is not None and len(set(found.groups()) - {"1"}) > 1


def _is_attention(sizes: str) -> bool:
    """Query, key and value, unless the third could as well be their product."""
    found = re.fullmatch(r"(?:\d+x){2,}(\d+)x(\d+):(?:\d+x){2,}\2x(\d+):(?:\d+x){2,}\3x(\d+)_?", sizes)
    return found is not None and (found[1], found[3]) != (found[3], found[4])


def _named_by(path: Path, sizes: Sequence[str]) -> str | None:
    """`self` and `sdpa` are also words for the layers that other drivers' batches come from."""
    words = path.parent.name, *re.split(r"[^a-z]+", path.name.lower())
    names = (_ALIASES.get(word, word) for word in words)
    misleading = {"self"} if sizes else set()
    misleading |= {"sdpa"} if any(part.count(":") != 2 for part in sizes) else set()
    return next((name for name in names if name in KNOWN_NAMES - misleading), None)


def guess_driver(tokens: Sequence[Token], files: Iterable[Path]) -> str | None:
    """From the shape of the descriptors, the files' folders and names, or else the options."""
    sizes = [part for token in tokens if (part := _sizes_part(token))]
    if re.search(r"sic\d", " ".join(sizes)):
        return "rnn"
    if named := next(filter(None, (_named_by(path, sizes) for path in files)), None):
        return named
    for name, pattern in _OWN_OPTIONS.items():
        if any(re.match(pattern, token.text) for token in tokens):
            return name
    if windows := [part for part in sizes if re.search(r"k[dhw]\d", part)]:
        return "conv" if any("oc" in part for part in windows) else "pool"
    if sizes and all(re.search(r"ic\d", part) for part in sizes):
        return next((name for name, keys in _OWN_KEYS.items() if re.search(keys, " ".join(sizes))), "bnorm")
    if any(map(_is_attention, sizes)):
        return "sdpa"
    if sizes and all(_is_product(part) for part in sizes):
        return "matmul"
    for dialect in (Dialect.CURRENT, Dialect.INTERMEDIATE) if sizes else ():
        if fitting := [d.name for d in DRIVERS.values() if d.dialect is dialect and _fits(d, tokens)]:
            likely = [name for name in fitting if name not in _LAST_RESORTS] or fitting
            return likely[0] if len(likely) == 1 else None
    return None


def _fits(driver: Driver, tokens: Iterable[Token]) -> bool:
    """Whether it takes the descriptors, and those options that any driver has."""
    options = {f"--{name}": option for option in driver.options for name in option.spellings}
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


def guess_dialect(
    tokens: Sequence[Token], name: str, continued: Token | None
) -> tuple[Dialect, Token | None]:
    """With the token that tells. `continued` is the first that ends in a backslash.

    A batch is intermediate only if the other dialect that it looks like cannot read it.
    """
    marker = _legacy_marker(tokens, name)
    dialect = Dialect.LEGACY if marker else Dialect.CURRENT
    if not (older := DRIVERS.get((name, Dialect.INTERMEDIATE))):
        return dialect, marker
    if not (usual := DRIVERS.get((name, dialect))):
        return Dialect.INTERMEDIATE, marker
    # The descriptors of the other drivers are alike in all dialects, and may be many.
    telling = [t for t in tokens if t.text.startswith("-") or (name in _RESPELLED and t.text[:1].isalpha())]
    refused = next((t for t in telling if not takes(usual, t.text) and takes(older, t.text)), None)
    refused = refused or (continued if marker else None)
    if refused and all(takes(older, t.text) or not takes(usual, t.text) for t in telling):
        return Dialect.INTERMEDIATE, refused
    return dialect, marker


def _legacy_marker(tokens: Iterable[Token], driver: str) -> Token | None:
    """The first token that the legacy dialect has, and the current one lacks."""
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
