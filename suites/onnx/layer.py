"""One distinct layer of a model, and its spelling in a case's id."""

import math
import re
import string
from collections.abc import Iterable, Iterator
from urllib.parse import quote, unquote

from msgspec import Struct
from msgspec.structs import replace

from suites.onnx.graph import Node, Numbers

UNKNOWN = "unknown"  # The type of an input whose type or shape is known only as the model runs.
_ABSENT = "none"
_NUMBER = r"-?(?:[0-9]{1,20}(?:\.[0-9]+)?(?:e-?[0-9]+)?|inf|nan)"
_NUMBERS = re.compile(f"(?:{_NUMBER}(?::{_NUMBER})*)?")
_INPUT = re.compile(rf"([a-z0-9_]+)(?::([0-9]{{1,10}}(?:x[0-9]{{1,10}})*))?(?:=({_NUMBERS.pattern}))?")
_FORM = "it must read onnx/layer/OPERATOR-OPSET/INPUTS/ATTRIBUTE=VALUE/..."
_ATTRIBUTES_OF_SIZE = ("group", "N")  # They repeat a size of an input.


class Input(Struct, frozen=True):
    type: str
    shape: tuple[int, ...] = ()
    values: Numbers | None = None  # Of a constant that steers the operator, such as its axes.

    def __str__(self) -> str:
        shape = ":" + "x".join(map(str, self.shape)) if self.shape else ""
        return self.type + shape + ("" if self.values is None else f"={_spelled(self.values)}")


class Layer(Struct, frozen=True):
    operator: str
    version: int
    inputs: tuple[Input | None, ...]
    attributes: tuple[tuple[str, Numbers | str], ...] = ()  # In the order of their names.
    outputs: int = 1

    def __str__(self) -> str:
        inputs = "+".join(str(each or _ABSENT) for each in self.inputs) or _ABSENT
        settings = (*self.attributes, *([("outputs", (self.outputs,))] if self.outputs != 1 else []))
        words = (f"{quote(name, safe='')}={_spelled(value)}" for name, value in settings)
        return "/".join((f"{quote(self.operator, safe='')}-{self.version}", inputs, *words))

    @property
    def node(self) -> Node:
        inputs = tuple(f"input{number}" if each else "" for number, each in enumerate(self.inputs))
        outputs = tuple(f"output{number}" for number in range(self.outputs))
        return Node(self.operator, self.version, inputs, outputs, dict(self.attributes))

    def sizes(self) -> dict[str, int]:
        """Each distinct size above 1, named by its first place: b0 is axis 0 of the second input."""
        names: dict[int, str] = {}
        for letter, each in zip(string.ascii_lowercase, self.inputs, strict=False):
            for axis, size in enumerate(each.shape if each and each.values is None else ()):
                names.setdefault(size, f"{letter}{axis}")
        return {name: size for size, name in names.items() if size > 1}

    def resized(self, sizes: dict[str, int]) -> "Layer":
        """Axes of equal size change together, so that the inputs still fit each other."""
        new = {size: sizes.get(name, size) for name, size in self.sizes().items()}

        def changed(old: Iterable[int | float]) -> tuple[int, ...]:
            return tuple(new.get(int(size), int(size)) for size in old)

        inputs = (
            replace(each, shape=changed(each.shape)) if each and each.values is None else each
            for each in self.inputs
        )
        attributes = (
            (name, changed(value) if name in _ATTRIBUTES_OF_SIZE and isinstance(value, tuple) else value)
            for name, value in self.attributes
        )
        return replace(self, inputs=tuple(inputs), attributes=tuple(attributes))


def parse_layer(text: str) -> Layer:
    """Raises ValueError with the reason."""
    first, inputs, *words = [*text.split("/"), *[""] * (text.count("/") < 1)]
    if not (found := re.fullmatch(r"(.*)-([0-9]{1,9})", first)) or not all("=" in word for word in words):
        raise ValueError(_FORM)
    attributes = {unquote(name): _value(value) for name, _, value in (word.partition("=") for word in words)}
    match attributes.pop("outputs", (1,)):
        case (int(outputs),) if 0 < outputs < 10_000:
            settings = tuple(sorted(attributes.items()))
            return Layer(unquote(found[1]), int(found[2]), tuple(_inputs(inputs)), settings, outputs)
    raise ValueError("outputs must be a count")


def _inputs(text: str) -> Iterator[Input | None]:
    for word in text.split("+"):
        if not (found := _INPUT.fullmatch(word)):
            raise ValueError(
                f"'{word}' is no input; that reads as f32:8x16, or as s64:2=0:-1 with its values"
            )
        shape = tuple(map(int, found[2].split("x"))) if found[2] else ()
        values = None if found[3] is None else _numbers(found[3])
        if values is not None and len(values) != math.prod(shape):
            raise ValueError(f"'{word}' needs {math.prod(shape)} values")
        yield None if word == _ABSENT else Input(found[1], shape, values)


def _spelled(value: Numbers | str) -> str:
    return quote(value, safe="") if isinstance(value, str) else ":".join(map(repr, value)).replace("e+", "e")


def _numbers(text: str) -> Numbers:
    return tuple(int(word) if word.lstrip("-").isdigit() else float(word) for word in text.split(":") if word)


def _value(text: str) -> Numbers | str:
    return _numbers(text) if _NUMBERS.fullmatch(text) else unquote(text)
