"""The kinds of option that several drivers have."""

import re
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from suites.benchdnn import attributes
from suites.benchdnn.driver import Option
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.values import TYPES, data_type, spelled_real

_DIRECTIONS = ("FWD_B", "FWD_D", "FWD_I", "BWD_D", "BWD_W", "BWD_WB", "BWD_DW")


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


def direction(default: str) -> Option:
    return choice("dir", default, *(other for other in _DIRECTIONS if other != default), bare=True)


def algorithm(*names: str, prefix: str = "", aliases: Mapping[str, str] = {}, bare: bool = True) -> Option:
    """Each also has a long form, with the prefix."""
    short = choice("alg", *names)

    def parse(text: str) -> str:
        name = text.lower().removeprefix(prefix)
        return short.parse(aliases.get(name, name))

    return Option("alg", short.default, parse, bare)


def real_number(name: str, default: str) -> Option:
    return Option(name, default, spelled_real)


def several(
    parse: Callable[[str], str], counts: Collection[int] = (), fold: bool = True
) -> Callable[[str], str]:
    """A value for each tensor, joined by colons. With `fold`, a lone one stands for all."""

    def parse_all(text: str) -> str:
        values = [parse(part) for part in text.split(":")]
        if counts and len(values) not in counts:
            raise ValueError(f"it takes {' or '.join(map(str, counts))} values, joined by colons")
        return values[0] if fold and len(set(values)) == 1 else ":".join(values)

    return parse_all


def each(value: str, count: int) -> list[str]:
    """Undoes the folding of `several`."""
    return value.split(":") if ":" in value else [value] * count


def types(name: str, count: int = 1, bare: bool = False) -> Option:
    return Option(name, "f32", several(data_type, sorted({1, count})), bare)


def tag(name: str, default: str) -> Option:
    return Option(name, default, spelled_tag)


def source_and_destination(dtag: str) -> tuple[Option, ...]:
    """Their types and tags. `dtag` is the default of the last."""
    return types("sdt", bare=True), types("ddt"), tag("stag", "abx"), tag("dtag", dtag)


def strides(*tensors: str) -> Option:
    def parse(text: str) -> str:
        parts = text.split(":")
        if len(parts) != len(tensors) or not all(re.fullmatch(r"([0-9]+(x[0-9]+)*)?", n) for n in parts):
            raise ValueError(f"it takes {':'.join(tensors)}, each empty or such as 64x1")
        return text.strip(":") and text

    return Option("strides", "", parse)


def flags(letters: str) -> Option:
    def parse(text: str) -> str:
        if not set(text) <= set(letters):
            raise ValueError(f"it takes any of the letters {letters}")
        return "".join(letter for letter in letters if letter in text)

    return Option("flags", "", parse)


def _by_argument(text: str) -> str:
    """Entries such as src:common:2+wei:per_oc, whose order has no bearing."""
    attributes.quantities(text, "f32")
    return "+".join(sorted(attributes.entries(text), key=lambda entry: entry.partition(":")[0]))


def _post_ops(text: str) -> str:
    if any(isinstance(entry, attributes.ScaleEntry) for entry in attributes.post_ops(text)):
        raise ValueError("an output scale is no post-op; give it with --attr-oscale")
    return text


def _matching(pattern: str, advice: str, spelled: Callable[[str], str] = str.lower) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text.lower()):
            raise ValueError(f"it takes {advice}")
        return spelled(text)

    return parse


_math_mode = _matching(
    r"(strict|bf16|f16|tf32|any)(:(true|false|1|0))?", "strict, bf16, f16, tf32 or any, perhaps with :true"
)
_ROUNDING = r"\w+:(environment|stochastic(:\d+)?)"
_rounding = _matching(
    rf"{_ROUNDING}(\+{_ROUNDING})*", "entries such as dst:stochastic or dst:environment", str
)


def _dropout(text: str) -> str:
    attributes.dropout(text)
    return text


# The attributes of the current dialect, outermost first, and the two lists that multiply after them.
ATTRIBUTES = (
    Option("attr-scales", "", _by_argument),
    Option("attr-zero-points", "", _by_argument),
    Option("attr-precomputed-reductions", "", _by_argument),
    Option("attr-post-ops", "", _post_ops),
    choice("attr-scratchpad", "library", "user"),
    Option("attr-fpmath", "strict", _math_mode),
    choice("attr-acc-mode", "strict", "relaxed", "any", "f32", "s32", "f16"),
    switch("attr-deterministic", False),
    Option("attr-dropout", "", _dropout),
    Option("attr-rounding-mode", "", _rounding),
    Option("ctx-init", ""),
    Option("ctx-exe", ""),
)
BIAS_TYPE = replace(choice("bia-dt", "undef", *TYPES), flags=("bia-dt", "bia_dt"))
INPLACE = switch("inplace", False)
MINIBATCH = whole_number("mb")
