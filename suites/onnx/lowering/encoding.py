"""Tensors with scales and zero points, as the operands of one operation."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from kernels.descriptors.operation import Operand, require
from kernels.descriptors.tensor import DataType, Role, Tensor
from suites.graph.tensors import Codec
from suites.graph.value import Value
from suites.onnx.lowering.call import Call


class Encoded(NamedTuple):
    """It stands for (stored - zero) * scale. All have one rank, and an operation takes them in order."""

    scale: Value | None
    zero: Value | None
    stored: Value

    @classmethod
    def of(
        cls, stored: Value, scale: Value | None = None, zero: Value | None = None, axis: int = 0
    ) -> "Encoded":
        """A scale or a zero point is one number, a list along that axis, or has the tensor's rank."""

        def aligned(side: Value) -> Value:
            if side.data.size == 1:
                return side.reshape(*[1] * stored.rank)
            if side.rank == 1:
                along = stored.axis(axis)
                side = side.reshape(*(-1 if other == along else 1 for other in range(stored.rank)))
            pairs = zip(stored.shape, side.shape, strict=False)
            fits = side.rank == stored.rank and all(own and size % own == 0 for size, own in pairs)
            require(fits, f"scales or zero points of {list(side.shape)} do not fit {list(stored.shape)}")
            return side

        return cls(scale and aligned(scale), zero and aligned(zero), stored)

    @classmethod
    def at(cls, call: Call, index: int, axis: int = 0) -> "Encoded":
        """An input that its scale and its zero point follow."""
        return cls.of(call[index], call.optional(index + 1), call.optional(index + 2), axis)

    def each(self, change: Callable[[Value], Value]) -> "Encoded":
        return Encoded(
            self.scale and change(self.scale), self.zero and change(self.zero), change(self.stored)
        )

    def with_rank(self, rank: int) -> "Encoded":
        return self.each(lambda value: value.reshape(*[1] * (rank - value.rank), *value.shape))

    def on(self, operand: Operand) -> Operand:
        """That operand with these scales and zero points."""
        return with_sides(operand, self.scale, self.zero)


class Target(NamedTuple):
    """How a result is stored. It has at most one scale and one zero point."""

    codec: Codec
    scale: Value | None = None
    zero: Value | None = None

    @classmethod
    def at(cls, call: Call, index: int, default: Codec) -> "Target":
        """From a scale, and the zero point that follows it."""
        zero = call.optional(index + 1)
        return cls(zero.codec if zero else call.codec("to", default), call.optional(index), zero)

    def on(self, result: Operand) -> Operand:
        ones = [1] * len(result.shape)
        return with_sides(
            result, self.scale and self.scale.reshape(*ones), self.zero and self.zero.reshape(*ones)
        )


def with_sides(operand: Operand, scale: Value | None, zero: Value | None) -> Operand:
    def side(suffix: str, dtype: DataType, shape: tuple[int, ...]) -> Operand:
        return Operand(
            f"{operand.name}_{suffix}", Tensor(Role.INPUT, dtype, operand.tensor.axes, shape or (1,))
        )

    return replace(
        operand,
        scale=scale and side("scales", scale.codec.dtype, scale.shape),
        zero=zero and side("zero_points", zero.codec.dtype, zero.shape),
    )
