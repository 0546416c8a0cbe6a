"""The logistic function and tanh in 16-bit fixed point, as integer LSTMs define them."""

from collections.abc import Iterable
from typing import Self

from kernels.descriptors.operation import Operand, Operation, Size, require
from kernels.descriptors.schema import EMPTY, Schema, TensorSpec
from kernels.descriptors.tensor import DataType


class Squash(Operation, frozen=True):
    """gemmlowp's fixed-point logistic function, bit for bit. It is off by several steps of the result.

    It comes from exp(-|x|): a polynomial on the last quarter below 0, times a constant for each higher bit.
    Three Newton steps then give the reciprocal of one plus that.
    """

    name = "squash"
    schema = Schema(
        tensors={"src": TensorSpec("s16, of any shape."), "dst": TensorSpec("s16, with 15 fractional bits.")},
        sizes={"integer_bits": "Those of the 15 bits of src that lie ahead of the point."},
        features={"tanh": "It computes tanh instead."},
        shared=(EMPTY,),
    )

    src: Operand
    integer_bits: int
    is_tanh: bool

    def operands(self) -> Iterable[Operand | None]:
        return self.src, Operand.output("dst", DataType.S16, *self.src.shape)

    def validate(self) -> None:
        require(self.src.dtype is DataType.S16, "a fixed-point input has 16 bits")
        is_valid = 0 <= self.integer_bits <= 6
        require(is_valid, "a fixed-point input's scale is a power of two from 2^-15 to 2^-9")

    def with_batch(self, length: int) -> Self | None:
        return self._with_outermost(length, self.src)

    def sizes(self) -> dict[str, Size]:
        return {"integer_bits": self.integer_bits}

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"tanh": self.is_tanh}


OPERATIONS = (Squash,)
