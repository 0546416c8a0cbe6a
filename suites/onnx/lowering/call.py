"""One node of a graph, with its inputs as they are at run time."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.elementwise import Count
from kernels.descriptors.operation import require
from kernels.descriptors.tensor import DataType, nearest_f32
from kernels.errors import Invalid, Unimplemented
from suites.graph.backends import Backend, ConstantBackend, PlanningBackend
from suites.graph.tensors import S32, Codec
from suites.graph.value import Value, run_operation
from suites.onnx.graph import Array, Graph, Node, Numbers, stored_type, type_name

HOST = ConstantBackend()


def constant(numbers: Any, codec: Codec = S32) -> Value:
    return Value.of(HOST, numbers, codec)


def arange(length: int, backend: Backend = HOST) -> Value:
    return run_operation(backend, Count(length))[0]


def numbers_in(array: Array) -> NDArray[Any]:
    stored_type(array.type)
    return np.frombuffer(array.data, DataType(array.type).numpy_name).reshape(array.shape)


def value_of(backend: Backend, array: Array) -> Value:
    """An int64 saturates, so that a slice "to the end" still is one."""
    dtype, numbers = stored_type(array.type), numbers_in(array)
    if array.type == DataType.S64:
        numbers = np.asarray(numbers.clip(-(2**31), 2**31 - 1), np.int32)
    return Value(backend, numbers, Codec(dtype))


@dataclass(frozen=True, slots=True)
class Call:
    """Reading an input's numbers on the host is for shapes and options, never for results."""

    node: Node
    inputs: Sequence[Value | None]
    invoke: Callable[[Graph, Sequence[Value]], list[Value]]  # Runs a subgraph.
    steering: set[int] = field(default_factory=set)  # The inputs whose numbers have been read.

    def __getitem__(self, index: int) -> Value:
        if value := self.optional(index):
            return value
        raise Invalid(f"input {index} is missing")

    def optional(self, index: int) -> Value | None:
        return self.inputs[index] if index < len(self.inputs) else None

    def all_inputs(self) -> list[Value]:
        return [self[index] for index in range(max(1, len(self.inputs)))]

    @property
    def outputs(self) -> int:
        """How many are wanted."""
        return max((number for number, name in enumerate(self.node.outputs, 1) if name), default=0)

    def is_constant(self, index: int) -> bool:
        return self[index].backend is HOST

    def numbers(self, index: int) -> list[float]:
        if isinstance(self[index].backend, PlanningBackend):
            raise Unimplemented(f"input {index} steers it, and is known only as the model runs")
        self.steering.add(index)
        return [float(number) for number in self[index].data.flat]

    def number(self, index: int) -> float:
        require(self[index].data.size == 1, f"input {index} must be one number")
        return self.numbers(index)[0]

    def has(self, name: str) -> bool:
        return name in self.node.attributes

    def _attribute(self, name: str, default: Iterable[float] | None) -> Numbers:
        if (value := self.node.attributes.get(name)) is None and default is not None:
            return tuple(default)
        if not isinstance(value, tuple):
            raise Invalid(f"it needs numbers for the attribute {name}")
        return value

    def reals(
        self, name: str, index: int | None = None, default: Iterable[float] | None = None
    ) -> list[float]:
        """An attribute. In later opsets it may be the input with that index."""
        if index is not None and self.optional(index):
            return self.numbers(index)
        return [
            each if isinstance(each, int) else nearest_f32(each) for each in self._attribute(name, default)
        ]

    def integers(
        self, name: str, index: int | None = None, default: Iterable[int] | None = None
    ) -> list[int]:
        numbers = self.reals(name, index, default)
        require(all(number % 1 == 0 for number in numbers), f"{name} must be whole numbers")
        return list(map(int, numbers))

    def real(self, name: str, default: float | None = None, index: int | None = None) -> float:
        numbers = self.reals(name, index, None if default is None else [default])
        require(len(numbers) == 1, f"{name} must be one number")
        return float(numbers[0])

    def integer(self, name: str, default: int | None = None, index: int | None = None) -> int:
        require((number := self.real(name, default, index)) % 1 == 0, f"{name} must be a whole number")
        return int(number)

    def choice(self, name: str, *choices: str) -> str:
        """The first is the default."""
        if (text := self.node.attributes.get(name, choices[0])) not in choices:
            raise Unimplemented(f"clfarm has no {name} {text}")
        return str(text)

    def codec(self, name: str, default: Codec | None = None) -> Codec:
        """The type that an attribute names."""
        number = self.integer(name, 0)
        return default if default and not number else Codec(stored_type(type_name(number)))

    def graph(self, name: str) -> Graph:
        if name not in self.node.graphs:
            raise Unimplemented("a model's loop is not taken apart into layers")
        return self.node.graphs[name]


Lowering = Callable[[Call], Value | Sequence[Value]]  # Gives the node's outputs.
