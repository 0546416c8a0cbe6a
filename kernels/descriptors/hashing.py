"""Operations that are defined by a particular scrambling of bits."""

from collections.abc import Iterable
from typing import Self

from kernels.descriptors.operation import Operand, Operation, Size, require
from kernels.descriptors.schema import EMPTY, Schema, TensorSpec
from kernels.descriptors.tensor import DataType


class Uniform(Operation, frozen=True):
    """TensorFlow's stateless stream of numbers in [0, 1): Philox 4x32 with ten rounds, from two seeds."""

    name = "uniform"
    schema = Schema(
        tensors={"seeds": TensorSpec("[2]", dtype=DataType.S32), "dst": TensorSpec("[length]")},
        sizes={"length": "The number of elements."},
        shared=(EMPTY,),
    )

    length: int

    def operands(self) -> Iterable[Operand | None]:
        return Operand.input("seeds", DataType.S32, 2), Operand.output("dst", DataType.F32, self.length)

    def sizes(self) -> dict[str, Size]:
        return {"length": self.length}


class Fingerprint(Operation, frozen=True):
    """FarmHash's Fingerprint64 of each f32 seed followed by each row's bytes, as a signed number."""

    name = "fingerprint"
    schema = Schema(
        tensors={
            "seeds": TensorSpec("Any number of them.", dtype=DataType.F32),
            "rows": TensorSpec("[height, ...]"),
            "dst": TensorSpec("[seeds, height]", dtype=DataType.F32),
        },
        sizes={"height row_bytes": "The number of rows, and of bytes in one."},
        shared=(EMPTY,),
    )

    seeds: int
    rows: Operand

    @property
    def row_bytes(self) -> int:
        return self.rows.tensor.around(0)[2] * self.rows.dtype.size

    def operands(self) -> Iterable[Operand | None]:
        dst = Operand.output("dst", DataType.F32, self.seeds, self.rows.shape[0])
        return Operand.input("seeds", DataType.F32, self.seeds), self.rows, dst

    def validate(self) -> None:
        require(self.rows.shape, "the input must have rows")

    def with_batch(self, length: int) -> Self | None:
        return self._with_outermost(length, self.rows)

    def sizes(self) -> dict[str, Size]:
        return {"height": self.rows.shape[0], "row_bytes": self.row_bytes}


OPERATIONS = (Uniform, Fingerprint)
