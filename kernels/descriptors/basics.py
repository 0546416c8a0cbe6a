"""What any runtime for networks must get right, and the two loops that show what a device can do."""

from collections.abc import Iterable, Mapping
from typing import ClassVar, Self

from msgspec.structs import asdict, replace

from kernels.descriptors.operation import Operand, Operation, Size, operands_of, require
from kernels.descriptors.schema import Schema, TensorSpec
from kernels.descriptors.tensor import DataType, Role, Tensor

_F32 = DataType.F32
_STREAM_TENSORS = {"src dst": TensorSpec("[rows, 65536]")}


class _Basic(Operation, frozen=True):
    """Every field is a size."""

    @classmethod
    def from_sizes(cls, dtype: DataType, sizes: Mapping[str, int]) -> Self:
        require(dtype is _F32, f"{cls.name} is defined only on f32")
        return cls(**{name: sizes[name] for name in cls.__struct_fields__})

    def validate(self) -> None:
        require(min(asdict(self).values()) >= 1, "every size must be at least 1")

    def sizes(self) -> dict[str, Size]:
        return asdict(self)


class Zero(_Basic, frozen=True):
    """Row i of `values` gets `first` + i zeros, after a margin of 17 elements. The rest keeps its numbers."""

    name = "zero"
    schema = Schema(
        tensors={"values": TensorSpec("A row for each run of zeros.", ("row",))},
        sizes={"first": "The zeros of the first row.", "rows": "The number of rows."},
    )
    margin: ClassVar[int] = 17

    first: int
    rows: int

    def operands(self) -> Iterable[Operand | None]:
        pitch = (self.first + self.rows + 2 * self.margin) | 1  # Odd, so that rows start at every alignment.
        return operands_of({"values": Tensor.of(Role.ACCUMULATOR, _F32, row=self.rows, element=pitch)})


class MeanSquaredError(_Basic, frozen=True):
    """The mean of ((desired - actual) / 2)^2 is put in the middle one of three slots, `repeats` times."""

    name = "mean_squared_error"
    schema = Schema(
        tensors={"desired actual": TensorSpec("[entries, width]"), "slots": TensorSpec("[3]")},
        sizes={"entries width": "As in the shapes.", "repeats": "How often the built-in kernel is launched."},
    )
    slot: ClassVar[int] = 1

    entries: int
    width: int
    repeats: int

    @property
    def flops(self) -> int:
        return 4 * self.entries * self.width * self.repeats

    def operands(self) -> Iterable[Operand | None]:
        values = Tensor.of(Role.INPUT, _F32, entry=self.entries, element=self.width)
        slots = Tensor.of(Role.ACCUMULATOR, _F32, slot=3)
        return operands_of({"desired": values, "actual": values, "slots": slots})


class _Stream(_Basic, frozen=True):
    width: ClassVar[int] = 1 << 16

    rows: int

    def with_batch(self, length: int) -> Self | None:
        return replace(self, rows=length)

    def operands(self) -> Iterable[Operand | None]:
        for name, role in (("src", Role.INPUT), ("dst", Role.OUTPUT)):
            yield Operand(name, Tensor.of(role, _F32, row=self.rows, element=self.width))


class Copy(_Stream, frozen=True):
    """dst = src. It measures the memory's speed."""

    name = "copy"
    schema = Schema(tensors=_STREAM_TENSORS, sizes={"rows": "The number of rows."})


class Arithmetic(_Stream, frozen=True):
    """x = 2 x + 1 and then x = x / 2 + 1 / 2, `rounds` times. It measures the speed of multiply-adds.

    A whole number gains exactly `rounds`.
    """

    name = "arithmetic"
    schema = Schema(tensors=_STREAM_TENSORS, sizes={"rows": "The number of rows.", "rounds": "As above."})

    rounds: int

    @property
    def flops(self) -> int:
        return 4 * self.rows * self.width * self.rounds


OPERATIONS = (Zero, MeanSquaredError, Copy, Arithmetic)
