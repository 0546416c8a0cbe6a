"""Operands as a spec declares them."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from suites.graph.tensors import Channels
from suites.nnapi.model import Life, Numbers
from suites.nnapi.python.budget import Budget, is_array, size_of
from suites.nnapi.python.library import Exposed

SCALAR_TYPES = ("INT32", "UINT32", "FLOAT32", "FLOAT16", "BOOL")
# Each tensor type that holds whole numbers, with their range.
INTEGER_RANGES = {
    "TENSOR_INT32": (-(2**31), 2**31 - 1),
    "TENSOR_BOOL8": (0, 1),
    "TENSOR_QUANT8_ASYMM": (0, 255),
    "TENSOR_QUANT8_ASYMM_SIGNED": (-128, 127),
    "TENSOR_QUANT8_SYMM": (-128, 127),
    "TENSOR_QUANT8_SYMM_PER_CHANNEL": (-127, 127),
    "TENSOR_QUANT16_ASYMM": (0, 65535),
    "TENSOR_QUANT16_SYMM": (-32768, 32767),
}
_TYPES = (*SCALAR_TYPES, "TENSOR_FLOAT32", "TENSOR_FLOAT16", *INTEGER_RANGES, "SUBGRAPH")
_MOST_AXES = 16


@dataclass(frozen=True, slots=True)
class PerChannel:
    channels: Channels
    hidden: bool  # The scales quantise the data, but the runtime is not told of them.


@dataclass(frozen=True, slots=True)
class Type:
    name: str
    shape: tuple[int, ...] = ()
    scale: float = 0.0
    zero: int = 0
    per_channel: PerChannel | None = None

    def __post_init__(self) -> None:
        if self.name not in _TYPES:
            raise ValueError(f"there is no operand type {str(self.name)[:60]}")
        if len(self.shape) > _MOST_AXES or not all(0 <= size < 2**31 for size in self.shape):
            raise ValueError(f"a shape has at most {_MOST_AXES} sizes, none of them negative")
        if abs(self.zero) >= 2**31 or not isinstance(self.per_channel, PerChannel | None):
            raise ValueError("the zero point or the extra parameters are out of place")

    @classmethod
    def of(cls, name: str, shape: Any = (), scale: Any = 0.0, zero: Any = 0, extra: Any = None) -> "Type":
        if isinstance(shape, str):
            if not (
                found := re.fullmatch(r"\s*(?:\{([^{}]*)\})?\s*(?:,([^,]+)(?:,([^,]+))?)?", shape[:1000])
            ):
                raise ValueError(
                    f"the shape '{shape[:60]}' must read {{2, 3}} or {{2, 3}}, SCALE, ZERO_POINT"
                )
            shape = [size for size in (found[1] or "").split(",") if size.strip()]
            scale, zero = (found[2] or "0").strip().removesuffix("f"), found[3] or 0
        sizes = tuple(int(size) for size in shape[: _MOST_AXES + 1])
        return cls(name, sizes, float(scale), int(float(zero)), extra)

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def reshaped(self, shape: tuple[int, ...]) -> "Type":
        return replace(self, shape=shape)


class Declared(Exposed):
    """Operands are told apart by identity, since their names repeat."""

    exposed = ("ShouldNeverBeInternal", "SetValue", "value", "name")

    def __init__(
        self, name: Any, life: Life, kind: Type, value: Numbers | None = None, budget: Budget | None = None
    ) -> None:
        self.name, self.life, self.type, self.value = (
            name[:80] if isinstance(name, str) else "",
            life,
            kind,
            value,
        )
        self.may_be_internal = True
        self.graph: Any = None  # The model that a SUBGRAPH refers to.
        self._budget = budget or Budget()

    def __repr__(self) -> str:
        return self.name

    def ShouldNeverBeInternal(self) -> "Declared":  # noqa: N802
        self.may_be_internal = False
        return self

    def SetValue(self, value: Any) -> "Declared":  # noqa: N802
        self.value = numbers(value, self._budget)
        return self


def numbers(value: Any, budget: Budget) -> Numbers:
    """A flat list of numbers, or a bare one."""
    budget.make(size_of(value))
    items = (
        value.ravel().tolist()
        if is_array(value)
        else value
        if isinstance(value, list | tuple | range)
        else [value]
    )
    kinds = set(map(type, items))
    if kinds <= {float} or (kinds <= {int, float} and -(2**63) < min(items) <= max(items) < 2**63):
        return list(items)
    return [_number(item) for item in items]


def _number(item: Any) -> int | float:
    if type(item).__module__ == "numpy" and not is_array(item):
        item = item.item()
    if not isinstance(item, int | float):
        raise ValueError(
            f"an operand's values are a flat list of numbers, and this holds a {type(item).__name__}"
        )
    return int(item) if isinstance(item, int) and abs(item) < 2**63 else float(item)


def implicit_type(value: Any) -> Type:
    """Of a bare value among an operation's inputs."""
    if scalar := {bool: "BOOL", int: "INT32", float: "FLOAT32"}.get(type(value)):
        return Type(scalar)
    if isinstance(value, list | tuple):
        for kind, name in ((int, "TENSOR_INT32"), (float, "TENSOR_FLOAT32")):
            if {kind}.issuperset(map(type, value)):
                return Type(name, (len(value),))
    raise ValueError("an operation's input is an operand, a number, or a list of all ints or all floats")
