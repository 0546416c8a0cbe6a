"""What any runtime for networks must get right, and the two loops that show what a device can do."""

from typing import ClassVar

from msgspec import Struct
from msgspec.structs import astuple

from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Invalid

_F32 = DataType.F32


class _Basic(Struct, frozen=True):
    """Every field is a size."""

    def validate(self) -> None:
        if min(astuple(self)) < 1:
            raise Invalid("every size must be at least 1")

    def features(self) -> frozenset[str]:
        return frozenset()


class Zero(_Basic, frozen=True):
    """Row i of `values` gets `first` + i zeros, between two margins that keep their numbers."""

    name: ClassVar[str] = "zero"
    flops: ClassVar[int] = 0
    margin: ClassVar[int] = 17

    first: int
    rows: int

    def tensors(self) -> dict[str, Tensor]:
        pitch = (self.first + self.rows + 2 * self.margin) | 1  # Odd, so that rows start at every alignment.
        return {"values": Tensor.of(Role.ACCUMULATOR, _F32, row=self.rows, element=pitch)}


class MeanSquaredError(_Basic, frozen=True):
    """The mean of ((desired - actual) / 2)^2 is put in the middle one of three slots, `repeats` times."""

    name: ClassVar[str] = "mean_squared_error"
    slot: ClassVar[int] = 1

    entries: int
    width: int
    repeats: int

    @property
    def flops(self) -> int:
        return 4 * self.entries * self.width * self.repeats

    def tensors(self) -> dict[str, Tensor]:
        values = Tensor.of(Role.INPUT, _F32, entry=self.entries, element=self.width)
        return {"desired": values, "actual": values, "slots": Tensor.of(Role.ACCUMULATOR, _F32, slot=3)}


class _Stream(_Basic, frozen=True):
    width: ClassVar[int] = 1 << 16

    rows: int

    def tensors(self) -> dict[str, Tensor]:
        return {
            name: Tensor.of(role, _F32, row=self.rows, element=self.width)
            for name, role in (("src", Role.INPUT), ("dst", Role.OUTPUT))
        }


class Copy(_Stream, frozen=True):
    name: ClassVar[str] = "copy"
    flops: ClassVar[int] = 0


class Arithmetic(_Stream, frozen=True):
    """x = 2 x + 1 and then x = x / 2 + 1 / 2, `rounds` times. A whole number gains exactly `rounds`."""

    name: ClassVar[str] = "arithmetic"

    rounds: int

    @property
    def flops(self) -> int:
        return 4 * self.rows * self.width * self.rounds
