"""Tensors at run time, and the steps from which NNAPI's operations are built."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.coded import F32, S32, UNLIMITED, Codec, Coded, CodedOperation, require
from kernels.descriptors.elementwise import Count, Function, Map
from kernels.descriptors.matmul import Matmul, Operand
from kernels.descriptors.movement import Gather, Join, Move, Walk
from kernels.descriptors.reduction import Fold, Reduce
from kernels.descriptors.tensor import DataType, dense_strides
from suites.graph.backends import Machine
from suites.nnapi.model import Channels


@dataclass(frozen=True, slots=True)
class Value:
    data: NDArray[Any]  # As it is stored.
    codec: Codec
    channels: Channels | None = None

    @classmethod
    def of(cls, numbers: Any, codec: Codec = F32) -> "Value":
        """A constant, from the numbers that it stores."""
        return cls(np.array(numbers, codec.dtype.numpy_name), codec)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def coded(self) -> Coded:
        return Coded(self.codec, self.shape)

    def viewed(self, *shape: int) -> "Value":
        """The same bytes under another shape, of which one size may be -1."""
        known = math.prod(size for size in shape if size != -1)
        full = tuple(self.data.size // max(known, 1) if size == -1 else size for size in shape)
        fits = shape.count(-1) <= 1 and min(full, default=0) >= 0 and math.prod(full) == self.data.size
        require(fits, f"a tensor of shape {list(self.shape)} cannot take the shape {list(shape)}")
        return replace(self, data=self.data.reshape(full))

    def read_as(self, scale: float = 1.0, zero: int = 0) -> "Value":
        """The same bytes under another codec."""
        return Value(self.data, Codec(self.codec.dtype, scale, zero))

    def axis(self, axis: int, extra: int = 0) -> int:
        """From 0. A negative one counts from the end of a shape that has `extra` more axes."""
        rank = len(self.shape) + extra
        require(-rank <= axis < rank, f"a tensor of {rank} axes has no axis {axis}")
        return axis % rank

    def sizes(self, rank: int, name: str) -> tuple[int, ...]:
        require(len(self.shape) == rank, f"{name} has {len(self.shape)} axes, and needs {rank}")
        return self.shape


class Steps:
    def __init__(self, machine: Machine) -> None:
        self._machine = machine

    def run(self, operation: CodedOperation, *sources: Value | None) -> list[Value]:
        given = [source.data for source in sources if source is not None]
        operation.check()
        outputs = self._machine.run(operation, dict(zip(operation.sources(), given, strict=True)))
        return [Value(outputs[name], target.codec) for name, target in operation.targets().items()]

    def map(
        self,
        function: Function,
        *operands: Value | float,
        to: Codec = F32,
        limits: tuple[float, float] = UNLIMITED,
    ) -> Value:
        values = [
            one if isinstance(one, Value) else Value.of(one, S32 if isinstance(one, int) else F32)
            for one in operands
        ]
        return self.run(Map(function, tuple(one.coded for one in values), to, limits), *values)[0]

    def recoded(self, value: Value, to: Codec = F32) -> Value:
        if value.channels:
            axis, scales = value.axis(value.channels.axis), value.channels.scales
            require(
                len(scales) == value.shape[axis],
                f"there are {len(scales)} scales for {value.shape[axis]} channels",
            )
            along = Value.of(scales).viewed(-1, *[1] * (len(value.shape) - axis - 1))
            return self.map(Function.MULTIPLY, value.read_as(), along, to=to)
        return value if value.codec == to else self.map(Function.COPY, value, to=to)

    def count(self, length: int) -> Value:
        return self.run(Count(length))[0]

    def move(
        self, value: Value, walks: Iterable[Walk], origin: Sequence[int] = (), fill: Value | None = None
    ) -> Value:
        value = value if value.shape else value.viewed(1)
        start = (*origin, *[0] * (len(value.shape) - len(origin)))
        return self.run(
            Move(value.coded, tuple(walks), start, fill is not None), value, fill and fill.viewed(1)
        )[0]

    def copy(self, value: Value) -> Value:
        return self.move(value.viewed(-1), [Walk(value.data.size)]).viewed(*value.shape)

    def transposed(self, value: Value, order: Sequence[int]) -> Value:
        require(
            sorted(order) == list(range(len(value.shape))),
            f"{list(order)} is no order of {len(value.shape)} axes",
        )
        return self.move(value, (Walk(value.shape[axis], axis) for axis in order))

    def part(self, value: Value, axis: int, first: int, count: int) -> Value:
        walks = (Walk(count if a == axis else size, a) for a, size in enumerate(value.shape))
        return self.move(value, walks, [0] * axis + [first])

    def spread(self, value: Value, shape: Sequence[int]) -> Value:
        """Broadcast."""
        require(len(value.shape) <= len(shape), f"{list(value.shape)} does not broadcast to {list(shape)}")
        value = value.viewed(*[1] * (len(shape) - len(value.shape)), *value.shape)
        require(
            all(own in (1, size) for own, size in zip(value.shape, shape, strict=True)),
            f"{list(value.shape)} does not broadcast to {list(shape)}",
        )
        return self.move(
            value, (Walk(size, axis, int(value.shape[axis] > 1)) for axis, size in enumerate(shape))
        )

    def gather(self, value: Value, axis: int, indices: Value) -> Value:
        require(indices.codec.dtype is DataType.S32, "indices must be int32")
        return self.run(Gather(value.coded, axis, indices.shape), value, indices)[0]

    def join(self, values: Sequence[Value], axis: int) -> Value:
        return self.run(Join(tuple(one.coded for one in values), axis), *values)[0]

    def reduce(self, fold: Fold, value: Value, axes: Iterable[int], to: Codec = F32) -> Value:
        return self.run(Reduce(fold, value.coded, frozenset(map(value.axis, axes)), to), value)[0]

    def matmul(
        self, a: Value, b: Value, bias: Value | None = None, flip: tuple[bool, bool] = (False, False)
    ) -> Value:
        """In f32. Batch axes broadcast, and `flip` says which operands are stored as their transposes."""
        rank = max(len(a.shape), len(b.shape))
        require(min(len(a.shape), len(b.shape)) >= 2, "a matrix has two axes")
        operands, arrays = {}, {}
        for name, value, flipped in (("src", a, flip[0]), ("wei", b, flip[1]), ("bias", bias, False)):
            if value is not None:
                value = value if value.codec.dtype is DataType.F16 else self.recoded(value)
                data = value.viewed(*[1] * (rank - len(value.shape)), *value.shape).data
                arrays[name] = data.swapaxes(-1, -2) if flipped else data
                order = [*range(rank - 2), rank - 1, rank - 2]
                strides = dense_strides(arrays[name].shape, order) if flipped else None
                operands[name] = Operand(value.codec.dtype, arrays[name].shape, strides)
        src, wei = operands["src"].shape, operands["wei"].shape
        shape = (*(y if x == 1 else x for x, y in zip(src[:-2], wei, strict=False)), src[-2], wei[-1])
        return Value(
            self._machine.run(Matmul(dst=Operand(DataType.F32, shape), **operands), arrays)["dst"], F32
        )

    def dense(self, x: Value, weights: Value, bias: Value | None = None) -> Value:
        """NNAPI keeps weights as [units, inputs]."""
        weights.sizes(2, "a weight matrix")
        return self.matmul(x, weights, bias, flip=(False, True))
