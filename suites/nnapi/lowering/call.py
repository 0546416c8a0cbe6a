"""One operation of a graph, with its arguments as they are at run time."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from kernels.descriptors.elementwise import Count
from kernels.descriptors.operation import require
from kernels.descriptors.tensor import DataType
from kernels.errors import Invalid
from suites.graph.backends import Backend
from suites.graph.lowering import UNLIMITED, Limits
from suites.graph.tensors import F32, Codec
from suites.graph.value import Value, run_operation

# By the code of a fused activation.
LIMITS = (UNLIMITED, (0.0, math.inf), (-1.0, 1.0), (0.0, 6.0))


@dataclass(frozen=True, slots=True)
class Call:
    """Reading an argument's numbers on the host is for shapes and options, never for results."""

    backend: Backend
    inputs: Sequence[Value | None]
    outputs: Sequence[Codec]
    invoke: Callable[[int, Sequence[Value | None]], list[Value]]  # Runs another graph of the test.

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> Value:
        if index < len(self) and (value := self.inputs[index]):
            return value
        raise Invalid(f"input {index} is missing")

    def takes(self, *counts: int) -> None:
        require(len(self) in counts, f"it takes {' or '.join(map(str, counts))} inputs, not {len(self)}")

    def optional(self, index: int) -> Value | None:
        value = self.inputs[index] if index < len(self) else None
        return value if value and value.data.size else None

    def unless_empty(self, index: int) -> Value | None:
        """An input that may have no elements, but may not be omitted."""
        return self[index] if self[index].data.size else None

    def integers(self, index: int) -> list[int]:
        require(self[index].codec.dtype.is_integer, f"input {index} must be whole numbers")
        return [int(number) for number in self[index].data.flat]

    def text(self, index: int) -> str:
        return bytes(code & 0xFF for code in self.integers(index)).decode("latin-1")

    def real(self, index: int, default: float | None = None) -> float:
        if default is not None and self.optional(index) is None:
            return default
        require(self[index].data.size == 1, f"input {index} must be one number")
        return float(self[index].data.flat[0])

    def integer(self, index: int, default: int | None = None) -> int:
        number = self.real(index, default)
        require(math.isfinite(number) and number == int(number), f"input {index} must be a whole number")
        return int(number)

    def flag(self, index: int) -> bool:
        """Older forms of an operation end ahead of some flags, which are then false."""
        return index < len(self) and bool(self.real(index))

    def optional_flag(self, index: int) -> bool:
        return bool(self.real(index, 0))

    def is_flag(self, index: int) -> bool:
        return index < len(self) and self[index].codec.dtype is DataType.BOOL

    def layout(self, index: int) -> str:
        return "nchw" if self.optional_flag(index) else "nhwc"

    def limits(self, index: int) -> Limits:
        require(0 <= (code := self.integer(index)) < len(LIMITS), f"there is no fused activation {code}")
        return LIMITS[code]

    def out(self, index: int = 0) -> Codec:
        require(index < len(self.outputs), f"output {index} is missing")
        return self.outputs[index]

    def constant(self, numbers: Any, codec: Codec = F32) -> Value:
        return Value.of(self.backend, numbers, codec)

    def arange(self, length: int) -> Value:
        return run_operation(self.backend, Count(length))[0]


# Gives the operation's outputs. The graph converts any whose codec is not yet the declared one.
Lowering = Callable[[Call], Value | Sequence[Value]]
