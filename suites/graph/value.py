"""A tensor at run time. Each method that computes something runs an operation on the tensor's backend."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from kernels.descriptors.matmul import Matmul, product_shape
from kernels.descriptors.movement import AxisMap, Gather, Move
from kernels.descriptors.operation import Operation, require
from kernels.descriptors.post_ops import Operator
from kernels.descriptors.reduction import Statistic, TopK
from kernels.descriptors.tensor import DataType, Role, Tensor
from suites.graph import lowering
from suites.graph.backends import Backend, ConstantBackend
from suites.graph.lowering import UNLIMITED, Limits, Step
from suites.graph.tensors import F32, S32, Channels, Codec, ImageType, TensorType


@dataclass(frozen=True, slots=True)
class Value:
    """`+`, `-` and `*` give int32 if both operands are int32. Otherwise they give f32, as `/` does."""

    backend: Backend
    data: NDArray[Any]  # As it is stored.
    codec: Codec
    channels: Channels | None = None

    @classmethod
    def of(cls, backend: Backend, numbers: Any, codec: Codec = F32) -> Value:
        """A constant, from the numbers that it stores."""
        return cls(backend, np.array(numbers, codec.dtype.numpy_name), codec)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def rank(self) -> int:
        return self.data.ndim

    @property
    def type(self) -> TensorType:
        return TensorType(self.codec, self.shape)

    def image(self, letters: str) -> ImageType:
        return ImageType(self.codec, self.shape, letters)

    def axis(self, axis: int, extra: int = 0) -> int:
        """The axis counted from 0. A negative one counts from the end of a shape with `extra` more axes."""
        rank = self.rank + extra
        require(-rank <= axis < rank, f"a tensor of {rank} axes has no axis {axis}")
        return axis % rank

    def sizes(self, rank: int, name: str) -> tuple[int, ...]:
        """The shape, which must have that rank."""
        require(self.rank == rank, f"{name} has {self.rank} axes, and needs {rank}")
        return self.shape

    def reshape(self, *shape: int) -> Value:
        """The same bytes under another shape, of which one size may be -1."""
        known = math.prod(size for size in shape if size != -1)
        full = tuple(self.data.size // max(known, 1) if size == -1 else size for size in shape)
        fits = shape.count(-1) <= 1 and min(full, default=0) >= 0 and math.prod(full) == self.data.size
        require(fits, f"a tensor of shape {list(self.shape)} cannot take the shape {list(shape)}")
        return replace(self, data=self.data.reshape(full))

    def squeeze(self, *axes: int) -> Value:
        return self.reshape(*(size for axis, size in enumerate(self.shape) if axis not in axes))

    def unsqueeze(self, axis: int) -> Value:
        return replace(self, data=np.expand_dims(self.data, self.axis(axis, extra=1)))

    def at_least_1d(self) -> Value:
        return self if self.rank else self.reshape(1)

    def reinterpret(self, codec: Codec) -> Value:
        """The same bytes under another codec."""
        return Value(self.backend, self.data, codec)

    def with_scale(self, scale: float) -> Value:
        """The same bytes under that scale, and without a zero point."""
        return self.reinterpret(Codec(self.codec.dtype, scale))

    def run(self, operation: Operation, *others: Value | None) -> list[Value]:
        """Runs an operation whose first input is this value."""
        return run_operation(self.backend, operation, self, *others)

    def run_on_image(self, operation: Operation, letters: str, *others: Value | None) -> Value:
        """As `run`, for one result whose axes are stored in the order of `letters`."""
        [result] = self.run(operation, *others)
        indexed = sorted(letters, key="ncdhw".index)
        return replace(result, data=result.data.transpose([indexed.index(letter) for letter in letters]))

    def map(self, step: Step, *rest: Value | float, to: Codec = F32, limits: Limits = UNLIMITED) -> Value:
        """An elementwise operation. For a select, this value is the condition."""
        others = [self._operand(other) for other in rest]
        values = [*others, self] if step is Operator.SELECT else [self, *others]
        types = [value.type for value in values]
        [result] = run_operation(self.backend, lowering.elementwise(step, types, to, limits), *values)
        return result.reshape(*lowering.broadcast_shape(types))

    def _operand(self, x: Value | float) -> Value:
        return x if isinstance(x, Value) else Value.of(self.backend, x, S32 if isinstance(x, int) else F32)

    def _arithmetic(self, operator: Operator, other: Value | float) -> Value:
        other = self._operand(other)
        return self.map(operator, other, to=S32 if self.codec == other.codec == S32 else F32)

    def __add__(self, other: Value | float) -> Value:
        return self._arithmetic(Operator.ADD, other)

    def __sub__(self, other: Value | float) -> Value:
        return self._arithmetic(Operator.SUB, other)

    def __mul__(self, other: Value | float) -> Value:
        return self._arithmetic(Operator.MUL, other)

    def __truediv__(self, other: Value | float) -> Value:
        return self.map(Operator.DIV, other)

    def clip(self, limits: Limits, to: Codec = F32) -> Value:
        return self.map(None, to=to, limits=limits)

    def convert(self, to: Codec = F32) -> Value:
        """The same real numbers under another codec."""
        if not self.channels:
            return self if self.codec == to else self.map(None, to=to)
        axis, scales = self.axis(self.channels.axis), self.channels.scales
        channels = self.shape[axis]
        require(len(scales) == channels, f"there are {len(scales)} scales for {channels} channels")
        along = Value.of(self.backend, scales).reshape(-1, *[1] * (self.rank - axis - 1))
        return self.with_scale(1.0).map(Operator.MUL, along, to=to)

    def move(self, axes: Iterable[AxisMap], start: Sequence[int] = (), fill: Value | None = None) -> Value:
        src = self.at_least_1d()
        origin = (*start, *[0] * (src.rank - len(start)))
        move = Move(src.type.stored("src"), tuple(axes), origin, fill is not None)
        return src.run(move, fill)[0].reinterpret(self.codec)

    def copy(self) -> Value:
        return self.reshape(-1).move([AxisMap(self.data.size)]).reshape(*self.shape)

    def transpose(self, *order: int) -> Value:
        require(sorted(order) == list(range(self.rank)), f"{list(order)} is no order of {self.rank} axes")
        return self.move(AxisMap(self.shape[axis], axis) for axis in order)

    def slice(self, start: Sequence[int], sizes: Iterable[int], fill: Value | None = None) -> Value:
        """With a `fill`, the slice may reach outside the tensor."""
        return self.move((AxisMap(size, axis) for axis, size in enumerate(sizes)), start, fill)

    def narrow(self, axis: int, first: int, count: int) -> Value:
        """A slice along one axis."""
        sizes = (count if other == axis else size for other, size in enumerate(self.shape))
        return self.slice([0] * axis + [first], sizes)

    def at(self, index: int, axis: int = 0) -> Value:
        """The slice at one index, without that axis."""
        return self.narrow(axis, index, 1).squeeze(axis)

    def broadcast(self, shape: Sequence[int]) -> Value:
        require(self.rank <= len(shape), f"{list(self.shape)} does not broadcast to {list(shape)}")
        src = self.reshape(*[1] * (len(shape) - self.rank), *self.shape)
        fits = all(own in (1, size) for own, size in zip(src.shape, shape, strict=True))
        require(fits, f"{list(src.shape)} does not broadcast to {list(shape)}")
        return src.move(AxisMap(size, axis, int(src.shape[axis] > 1)) for axis, size in enumerate(shape))

    def gather(self, indices: Value, axis: int = 0) -> Value:
        require(indices.codec.dtype is DataType.S32, "indices must be int32")
        [result] = self.run(Gather(self.type.stored("src"), axis, indices.shape), indices)
        return result.reinterpret(self.codec)

    def top_k(self, k: int) -> list[Value]:
        """The values, and their indices."""
        values, indices = self.run(TopK(self.type.stored("src"), k))
        return [values.reinterpret(self.codec), indices]

    def reduce(self, statistic: Statistic, *axes: int, to: Codec = F32) -> Value:
        return self.run(lowering.reduction(statistic, self.type, set(map(self.axis, axes)), to))[0]

    def moments(self, *axes: int) -> tuple[Value, Value]:
        """The mean and the population variance."""
        mean = self.reduce(Statistic.MEAN, *axes)
        return mean, self.map(Operator.SQUARED_DIFFERENCE, mean).reduce(Statistic.MEAN, *axes)

    def dense(self, weights: Value, bias: Value | None = None) -> Value:
        """A fully connected layer, whose weights are [units, inputs]."""
        weights.sizes(2, "a weight matrix")
        return matmul(self, weights, bias, trans=(False, True))


def run_operation(backend: Backend, operation: Operation, *sources: Value | None) -> list[Value]:
    """The sources are its inputs in the order of its buffers, without those whose value it holds itself."""
    operation.validate()
    operands, values = list(filter(None, operation.operands())), list(filter(None, sources))
    backend = next((x.backend for x in values if not isinstance(x.backend, ConstantBackend)), backend)
    given = zip(
        (each for each in operation.buffers if each.is_input and each.value is None), values, strict=True
    )
    inputs = {operand.name: _as_indexed(source.data, operand.tensor) for operand, source in given}
    for constant in operation.buffers:
        if constant.value is not None:
            inputs[constant.name] = np.full(constant.shape, constant.value, constant.dtype.numpy_name)
    outputs = backend.run(operation, inputs)
    return [Value(backend, outputs[out.name], Codec.of(out)) for out in operands if not out.is_input]


def concatenate(parts: Sequence[Value], axis: int = 0) -> Value:
    operation = lowering.concat([part.type for part in parts], axis)
    return parts[0].run(operation, *parts[1:])[0].reinterpret(parts[0].codec)


def matmul(a: Value, b: Value, bias: Value | None = None, trans: Sequence[bool] = (False, False)) -> Value:
    """In f32. Batch axes broadcast, and `trans` says which of a and b are stored transposed."""
    rank = max(a.rank, b.rank)
    require(min(a.rank, b.rank) >= 2, "a matrix has two axes")
    values = [x if x.codec.dtype is DataType.F16 else x.convert() for x in (a, b, bias) if x]

    def matrix(value: Value, is_transposed: bool) -> Tensor:
        *batches, rows, columns = (*[1] * (rank - value.rank), *value.shape)
        shape = (*batches, columns, rows) if is_transposed else (*batches, rows, columns)
        tensor = Tensor.numbered(Role.INPUT, value.codec.dtype, shape)
        return tensor.laid_out((*range(rank - 2), rank - 1, rank - 2)) if is_transposed else tensor

    src, wei, *addend = map(matrix, values, (*trans, False))
    dst = Tensor.numbered(Role.OUTPUT, DataType.F32, product_shape(src.shape, wei.shape))
    return run_operation(a.backend, Matmul.of(src, wei, dst, *addend), *values)[0]


def _as_indexed(stored: NDArray[Any], tensor: Tensor) -> NDArray[Any]:
    """A view of the stored elements, with the tensor's axes."""
    if tensor.placement is None:
        return stored.reshape(tensor.shape)
    return as_strided(
        flat := stored.reshape(-1), tensor.shape, [step * flat.strides[0] for step in tensor.strides]
    )
