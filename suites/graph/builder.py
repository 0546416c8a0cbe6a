"""Tensors at run time, and the steps from which a graph's nodes are built."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from kernels.descriptors.elementwise import Count
from kernels.descriptors.matmul import Matmul, product_shape
from kernels.descriptors.movement import AxisMap, Gather, Move
from kernels.descriptors.operation import Operation, require
from kernels.descriptors.post_ops import Operator
from kernels.descriptors.reduction import Statistic, TopK
from kernels.descriptors.tensor import DataType, Role, Tensor
from suites.graph import lowering
from suites.graph.backends import Backend
from suites.graph.lowering import UNLIMITED, Limits, Step
from suites.graph.tensors import F32, S32, Channels, Codec, Image, TensorType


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
    def type(self) -> TensorType:
        return TensorType(self.codec, self.shape)

    def image(self, letters: str) -> Image:
        return Image(self.codec, self.shape, letters)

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


class GraphBuilder:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def run(self, operation: Operation, *sources: Value | None) -> list[Value]:
        """The sources are its inputs in the order of its operands, without scales and zero points."""
        operation.validate()
        operands = list(filter(None, operation.operands()))
        given = zip((operand for operand in operands if operand.is_input), filter(None, sources), strict=True)
        inputs = {operand.name: _as_indexed(source.data, operand.tensor) for operand, source in given}
        for constant in operation.buffers:
            if constant.value is not None:
                inputs[constant.name] = np.full(constant.shape, constant.value, constant.dtype.numpy_name)
        outputs = self._backend.run(operation, inputs)
        return [
            Value(outputs[operand.name], Codec.of(operand)) for operand in operands if not operand.is_input
        ]

    def run_on_images(self, operation: Operation, letters: str, *sources: Value | None) -> Value:
        """Its result, with the axes in the order in which they are stored."""
        [result] = self.run(operation, *sources)
        indexed = sorted(letters, key="ncdhw".index)
        return replace(result, data=result.data.transpose([indexed.index(letter) for letter in letters]))

    def map(self, step: Step, *operands: Value | float, to: Codec = F32, limits: Limits = UNLIMITED) -> Value:
        """A select takes its condition first."""
        values = [
            x if isinstance(x, Value) else Value.of(x, S32 if isinstance(x, int) else F32) for x in operands
        ]
        if step is Operator.SELECT:
            values = [*values[1:], *values[:1]]
        types = [value.type for value in values]
        [result] = self.run(lowering.elementwise(step, types, to, limits), *values)
        return result.viewed(*lowering.broadcast_shape(types))

    def recoded(self, value: Value, to: Codec = F32) -> Value:
        if value.channels:
            axis, scales = value.axis(value.channels.axis), value.channels.scales
            require(
                len(scales) == value.shape[axis],
                f"there are {len(scales)} scales for {value.shape[axis]} channels",
            )
            along = Value.of(scales).viewed(-1, *[1] * (len(value.shape) - axis - 1))
            return self.map(Operator.MUL, value.read_as(), along, to=to)
        return value if value.codec == to else self.map(None, value, to=to)

    def count(self, length: int) -> Value:
        return self.run(Count(length))[0]

    def move(
        self, value: Value, axes: Iterable[AxisMap], origin: Sequence[int] = (), fill: Value | None = None
    ) -> Value:
        value = value if value.shape else value.viewed(1)
        start = (*origin, *[0] * (len(value.shape) - len(origin)))
        move = Move(value.type.stored("src"), tuple(axes), start, fill is not None)
        return Value(self.run(move, value, fill)[0].data, value.codec)

    def copy(self, value: Value) -> Value:
        return self.move(value.viewed(-1), [AxisMap(value.data.size)]).viewed(*value.shape)

    def transposed(self, value: Value, order: Sequence[int]) -> Value:
        require(
            sorted(order) == list(range(len(value.shape))),
            f"{list(order)} is no order of {len(value.shape)} axes",
        )
        return self.move(value, (AxisMap(value.shape[axis], axis) for axis in order))

    def part(self, value: Value, axis: int, first: int, count: int) -> Value:
        axes = (AxisMap(count if a == axis else size, a) for a, size in enumerate(value.shape))
        return self.move(value, axes, [0] * axis + [first])

    def spread(self, value: Value, shape: Sequence[int]) -> Value:
        """Broadcast."""
        require(len(value.shape) <= len(shape), f"{list(value.shape)} does not broadcast to {list(shape)}")
        value = value.viewed(*[1] * (len(shape) - len(value.shape)), *value.shape)
        require(
            all(own in (1, size) for own, size in zip(value.shape, shape, strict=True)),
            f"{list(value.shape)} does not broadcast to {list(shape)}",
        )
        return self.move(
            value, (AxisMap(size, axis, int(value.shape[axis] > 1)) for axis, size in enumerate(shape))
        )

    def gather(self, value: Value, axis: int, indices: Value) -> Value:
        require(indices.codec.dtype is DataType.S32, "indices must be int32")
        return Value(
            self.run(Gather(value.type.stored("src"), axis, indices.shape), value, indices)[0].data,
            value.codec,
        )

    def join(self, values: Sequence[Value], axis: int) -> Value:
        [joined] = self.run(lowering.concat([value.type for value in values], axis), *values)
        return Value(joined.data, values[0].codec)

    def top_k(self, value: Value, k: int) -> list[Value]:
        """The values, and their indices."""
        values, indices = self.run(TopK(value.type.stored("src"), k), value)
        return [Value(values.data, value.codec), indices]

    def reduce(self, statistic: Statistic, value: Value, axes: Iterable[int], to: Codec = F32) -> Value:
        return self.run(lowering.reduction(statistic, value.type, set(map(value.axis, axes)), to), value)[0]

    def matmul(
        self, a: Value, b: Value, bias: Value | None = None, flip: tuple[bool, bool] = (False, False)
    ) -> Value:
        """In f32. Batch axes broadcast, and `flip` says which operands are stored as their transposes."""
        rank = max(len(a.shape), len(b.shape))
        require(min(len(a.shape), len(b.shape)) >= 2, "a matrix has two axes")
        values = [x if x is None or x.codec.dtype is DataType.F16 else self.recoded(x) for x in (a, b, bias)]

        def matrix(value: Value, is_flipped: bool) -> Tensor:
            *batches, rows, columns = (*[1] * (rank - len(value.shape)), *value.shape)
            shape = (*batches, *((columns, rows) if is_flipped else (rows, columns)))
            tensor = Tensor.numbered(Role.INPUT, value.codec.dtype, shape)
            return tensor.laid_out((*range(rank - 2), rank - 1, rank - 2)) if is_flipped else tensor

        src, wei, *addend = (
            matrix(x, is_flipped) for x, is_flipped in zip(values, (*flip, False), strict=True) if x
        )
        dst = Tensor.numbered(Role.OUTPUT, DataType.F32, product_shape(src.shape, wei.shape))
        return self.run(Matmul.of(src, wei, dst, *addend), *values)[0]

    def dense(self, x: Value, weights: Value, bias: Value | None = None) -> Value:
        """NNAPI keeps weights as [units, inputs]."""
        weights.sizes(2, "a weight matrix")
        return self.matmul(x, weights, bias, flip=(False, True))


def _as_indexed(stored: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """A view of the stored elements, with the tensor's axes."""
    if tensor.placement is None:
        return stored.reshape(tensor.shape)
    return as_strided(stored.ravel(), tensor.shape, [stride * stored.itemsize for stride in tensor.strides])
