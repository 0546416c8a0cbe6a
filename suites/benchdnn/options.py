"""The kinds of option that several drivers have."""

import re
from collections.abc import Callable, Collection, Mapping

from suites.benchdnn.driver import Option, choice, switch, whole_number
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.values import data_type, spelled_real

_DIRECTIONS = ("FWD_B", "FWD_D", "FWD_I", "BWD_D", "BWD_W", "BWD_WB", "BWD_DW")

INPLACE = switch("inplace", False)
MINIBATCH = whole_number("mb")


def direction(default: str) -> Option:
    return choice("dir", default, *(one for one in _DIRECTIONS if one != default), bare=True)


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


def strides(*tensors: str) -> Option:
    def parse(text: str) -> str:
        parts = text.split(":")
        if len(parts) != len(tensors) or not all(re.fullmatch(r"([0-9]+(x[0-9]+)*)?", one) for one in parts):
            raise ValueError(f"it takes {':'.join(tensors)}, each empty or such as 64x1")
        return text.strip(":") and text

    return Option("strides", "", parse)


def flags(letters: str) -> Option:
    def parse(text: str) -> str:
        if not set(text) <= set(letters):
            raise ValueError(f"it takes any of the letters {letters}")
        return "".join(letter for letter in letters if letter in text)

    return Option("flags", "", parse)
