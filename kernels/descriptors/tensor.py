"""Tensors, and what every operation descriptor offers."""

import math
from enum import StrEnum
from typing import ClassVar, Protocol

from msgspec import Struct


class DataType(StrEnum):
    """How an element is stored. codec.h numbers the members in this order."""

    F32 = "f32"
    S32 = "s32"
    S8 = "s8"
    U8 = "u8"

    @property
    def size(self) -> int:
        """Bytes in an element."""
        return int(self[1:]) // 8

    @property
    def is_integer(self) -> bool:
        return self[0] in "su"

    @property
    def numpy_name(self) -> str:
        return {"f": "float", "s": "int", "u": "uint"}[self[0]] + self[1:]


class Rounding(StrEnum):
    """How a real number becomes an integer. codec.h numbers the members in this order."""

    NEAREST_EVEN = "nearest"
    DOWN = "down"


class Role(StrEnum):
    INPUT = "input"
    OUTPUT = "output"
    ACCUMULATOR = "accumulator"  # Filled like an input, then added to.
    SCRATCH = "scratch"  # A kernel's own: fenced, but its content is not checked.


class Tensor(Struct, frozen=True):
    """A dense, row-major array. Axes have names so that a mismatch can say where it is."""

    role: Role
    dtype: DataType
    axes: tuple[str, ...]
    shape: tuple[int, ...]

    @classmethod
    def of(cls, role: Role, dtype: DataType, **axes: int) -> "Tensor":
        return cls(role, dtype, tuple(axes), tuple(axes.values()))

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.elements * self.dtype.size

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return tuple(math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape)))

    def offset(self, *index: int) -> int:
        """The first element of the block that the leading indices name."""
        return sum(i * stride for i, stride in zip(index, self.strides, strict=False))


class Operation(Protocol):
    """A frozen description of one computation, shared by its reference and its kernels."""

    name: ClassVar[str]

    @property
    def flops(self) -> int: ...

    def validate(self) -> None:
        """Raise `Invalid` if the description contradicts itself."""

    def tensors(self) -> dict[str, Tensor]: ...

    def features(self) -> frozenset[str]:
        """What a kernel must declare in order to be offered this operation."""
