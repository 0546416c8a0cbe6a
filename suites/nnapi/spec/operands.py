"""Operands as a spec declares them. Method names are upstream's."""
# ruff: noqa: N802

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Self

from suites.graph.tensors import Channels
from suites.nnapi.model import OPERAND_TYPES, Lifetime, Numbers
from suites.nnapi.python.budget import Budget, is_array, size_of
from suites.nnapi.python.library import Exposed

_SHAPE = re.compile(r"\s*(?:\{([^{}]*)\})?\s*(?:,([^,]+)(?:,([^,]+))?)?")
_MOST_AXES = 16


@dataclass(frozen=True, slots=True)
class PerChannel:
    channels: Channels
    hidden: bool  # The scales quantise the data, but the runtime is not told of them.


@dataclass(frozen=True, slots=True)
class OperandType:
    name: str
    shape: tuple[int, ...] = ()
    scale: float = 0.0
    zero: int = 0
    per_channel: PerChannel | None = None

    def __post_init__(self) -> None:
        if self.name not in tuple(OPERAND_TYPES):
            raise ValueError(f"there is no operand type {str(self.name)[:60]}")
        if len(self.shape) > _MOST_AXES or not all(0 <= size < 2**31 for size in self.shape):
            raise ValueError(f"a shape has at most {_MOST_AXES} sizes, none of them negative")
        if abs(self.zero) >= 2**31 or not isinstance(self.per_channel, PerChannel | None):
            raise ValueError("the zero point or the extra parameters are out of place")

    @classmethod
    def of(cls, name: str, shape: Any = (), scale: Any = 0.0, zero: Any = 0, extra: Any = None) -> Self:
        if isinstance(shape, str):
            if not (found := _SHAPE.fullmatch(shape[:1000])):
                forms = "{2, 3} or {2, 3}, SCALE, ZERO_POINT"
                raise ValueError(f"the shape '{shape[:60]}' must read {forms}")
            shape = [size for size in (found[1] or "").split(",") if size.strip()]
            scale, zero = (found[2] or "0").strip().removesuffix("f"), found[3] or 0
        sizes = tuple(int(size) for size in shape[: _MOST_AXES + 1])
        return cls(name, sizes, float(scale), int(float(zero)), extra)

    @property
    def is_scalar(self) -> bool:
        return self.name in ("INT32", "UINT32", "FLOAT32", "FLOAT16", "BOOL")

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def reshaped(self, shape: tuple[int, ...]) -> "OperandType":
        return replace(self, shape=shape)


@dataclass(eq=False)
class SpecOperand(Exposed):
    """Operands are told apart by identity, since their names repeat."""

    exposed = ("value", "name")

    name: str
    life: Lifetime
    type: OperandType
    value: Numbers | None = None
    budget: Budget = field(default_factory=Budget)
    graph: Any = None  # The model that a SUBGRAPH refers to.
    may_be_internal: bool = True

    def __post_init__(self) -> None:
        self.name = self.name[:80] if isinstance(self.name, str) else ""

    def __repr__(self) -> str:
        return self.name

    def ShouldNeverBeInternal(self) -> "SpecOperand":
        self.may_be_internal = False
        return self

    def SetValue(self, value: Any) -> "SpecOperand":
        self.value = numbers(value, self.budget)
        return self


def require_operands(given: Iterable[Any], message: str = "a variation applies to operands") -> None:
    if not all(isinstance(item, SpecOperand) for item in given):
        raise ValueError(message)


def numbers(value: Any, budget: Budget) -> Numbers:
    """A flat list of numbers, or a bare one."""
    budget.make(size_of(value))
    if is_array(value):
        value = value.ravel().tolist()
    items = value if isinstance(value, list | tuple | range) else [value]
    kinds = set(map(type, items))
    if kinds <= {float} or (kinds <= {int, float} and -(2**63) < min(items) <= max(items) < 2**63):
        return list(items)
    return [_number(item) for item in items]


def _number(item: Any) -> int | float:
    if type(item).__module__ == "numpy" and not is_array(item):
        item = item.item()
    if not isinstance(item, int | float):
        found = type(item).__name__
        raise ValueError(f"an operand's values are a flat list of numbers, and this holds a {found}")
    return int(item) if isinstance(item, int) and abs(item) < 2**63 else float(item)


def implicit_type(value: Any) -> OperandType:
    """The type of a bare value among an operation's inputs."""
    if scalar := {bool: "BOOL", int: "INT32", float: "FLOAT32"}.get(type(value)):
        return OperandType(scalar)
    if isinstance(value, list | tuple):
        for python_type, name in ((int, "TENSOR_INT32"), (float, "TENSOR_FLOAT32")):
            if {python_type}.issuperset(map(type, value)):
                return OperandType(name, (len(value),))
    raise ValueError("an operation's input is an operand, a number, or a list of all ints or all floats")
