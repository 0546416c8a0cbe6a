"""Dense tensors with a codec, and what the operations on them have in common."""

import math
from typing import ClassVar

from msgspec import Struct

from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Invalid

MOST_AXES = 12  # As in the kernels that walk any number of axes.


class Codec(Struct, frozen=True):
    """A real number is scale * (stored - zero). Encoding rounds halves away from zero, and saturates."""

    dtype: DataType
    scale: float = 1.0
    zero: int = 0


F32, S32, BOOL = Codec(DataType.F32), Codec(DataType.S32), Codec(DataType.BOOL)
UNLIMITED = (-math.inf, math.inf)


class Coded(Struct, frozen=True):
    """A row-major tensor."""

    codec: Codec
    shape: tuple[int, ...]

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def around(self, axis: int) -> tuple[int, int, int]:
        """The sizes ahead of an axis, along it and behind it."""
        return math.prod(self.shape[:axis]), self.shape[axis], math.prod(self.shape[axis + 1 :])


class CodedOperation(Struct, frozen=True):
    name: ClassVar[str]

    @property
    def flops(self) -> int:
        return 0

    def sources(self) -> dict[str, Coded]:
        raise NotImplementedError

    def targets(self) -> dict[str, Coded]:
        """Call it only once the sources are known to be valid."""
        raise NotImplementedError

    def check(self) -> None:
        """The operation's own part of `validate`."""

    def validate(self) -> None:
        self.check()
        for name, tensor in (self.sources() | self.targets()).items():
            scale, dtype = tensor.codec.scale, tensor.codec.dtype
            require(0 < scale < math.inf, f"the scale of {name} is {scale}, and must be positive and finite")
            plain = (scale, tensor.codec.zero) == (1, 0)
            require(plain or dtype.is_integer, f"{name} is {dtype}, which has no scale or zero point")
            require(min(tensor.shape, default=0) >= 0, f"{name} would have the shape {list(tensor.shape)}")
            require(len(tensor.shape) <= MOST_AXES, f"{name} has more than {MOST_AXES} axes")

    def tensors(self) -> dict[str, Tensor]:
        roles = ((Role.INPUT, self.sources()), (Role.OUTPUT, self.targets()))
        return {
            name: Tensor(role, one.codec.dtype, _AXIS_NAMES[: len(one.shape)], one.shape)
            for role, tensors in roles
            for name, one in tensors.items()
        }

    def features(self) -> frozenset[str]:
        return frozenset()


_AXIS_NAMES = tuple(f"axis{axis}" for axis in range(MOST_AXES))


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Invalid(reason)


def require_axis(tensor: Coded, axis: int) -> None:
    require(0 <= axis < len(tensor.shape), f"a tensor of {len(tensor.shape)} axes has no axis {axis}")
