"""Tensors as graphs describe them: dense, row-major, and with at most one scale and one zero point."""

import math
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.operation import Operand, require
from kernels.descriptors.tensor import DataType, Role, Tensor, image_axes
from kernels.errors import Invalid

_DATA_AXES = ("batch", "channel")


class Codec(Struct, frozen=True):
    """A real number is scale * (stored - zero). Encoding rounds halves away from zero, and saturates."""

    dtype: DataType
    scale: float = 1.0
    zero: int = 0

    @classmethod
    def of(cls, operand: Operand) -> "Codec":
        scale, zero = (side and side.value for side in (operand.scale, operand.zero))
        return cls(operand.dtype, scale or 1.0, int(zero or 0))

    def operand(self, name: str, tensor: Tensor) -> Operand:
        if not 0 < self.scale < math.inf:
            raise Invalid(f"the scale of {name} is {self.scale}, and must be positive and finite")
        if (self.scale, self.zero) != (1, 0) and not self.dtype.is_integer:
            raise Invalid(f"{name} is {self.dtype}, which has no scale or zero point")
        require(min(tensor.shape) >= 0, f"{name} would have the shape {list(tensor.shape)}")

        def constant(suffix: str, dtype: DataType, value: float) -> Operand:
            scalar = Tensor(Role.INPUT, dtype, tensor.axes, (1,) * len(tensor.shape))
            return Operand(f"{name}_{suffix}", scalar, value=value)

        scale = constant("scales", DataType.F32, self.scale) if self.scale != 1 else None
        zero = constant("zero_points", DataType.S32, self.zero) if self.zero else None
        return Operand(name, tensor, scale, zero)


F32, S32, BOOL = Codec(DataType.F32), Codec(DataType.S32), Codec(DataType.BOOL)


class Channels(Struct, frozen=True, array_like=True):
    """A scale for each index of one axis."""

    axis: int
    scales: tuple[float, ...]


class TensorType(Struct, frozen=True):
    codec: Codec
    shape: tuple[int, ...]

    def operand(self, name: str, role: Role = Role.INPUT, rank: int = 1) -> Operand:
        """With leading axes of size 1, up to that rank."""
        shape = (*[1] * (rank - len(self.shape)), *self.shape)
        return self.codec.operand(name, Tensor.numbered(role, self.codec.dtype, shape))

    def stored(self, name: str, role: Role = Role.INPUT) -> Operand:
        """For an operation that takes the elements as they are, whatever they stand for."""
        return Operand(name, Tensor.numbered(role, self.codec.dtype, self.shape))


class ImageType(Struct, frozen=True):
    """A tensor whose axes have letters: n and c (o and i in a filter), and some of d, h and w."""

    codec: Codec
    shape: tuple[int, ...]
    letters: str

    def __post_init__(self) -> None:
        rank, needed = len(self.shape), len(self.letters)
        require(rank == needed, f"a tensor of the layout {self.letters} has {rank} axes, and needs {needed}")

    @property
    def space(self) -> str:
        return "".join(letter for letter in "dhw" if letter in self.letters)

    def size(self, letter: str) -> int:
        return self.shape[self.letters.index(letter)]

    def resized(self, codec: Codec, **sizes: int) -> "ImageType":
        shape = tuple(sizes.get(letter, self.size(letter)) for letter in self.letters)
        return replace(self, codec=codec, shape=shape)

    def operand(
        self, name: str, role: Role = Role.INPUT, leading: str = "nc", axes: Sequence[str] = _DATA_AXES
    ) -> Operand:
        """Indexed by the `leading` letters and then the spatial ones. Its elements stay where they are."""
        letters = leading + self.space
        shape = tuple(map(self.size, letters))
        tensor = Tensor(role, self.codec.dtype, image_axes(len(letters), *axes), shape)
        return self.codec.operand(name, tensor.laid_out([letters.index(letter) for letter in self.letters]))
