"""Tensors: their types, shapes and layouts."""

import math
import struct
import sys
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace


class DataType(StrEnum):
    """How an element is stored. codec.h and nibbles.h number the members in this order."""

    F32 = "f32"
    S32 = "s32"
    S8 = "s8"
    U8 = "u8"
    F16 = "f16"
    BF16 = "bf16"
    S16 = "s16"
    U16 = "u16"
    BOOL = "bool"  # A byte. Any but 0 is true, and true is stored as 1.
    F64 = "f64"
    F8_E5M2 = "f8_e5m2"
    F8_E4M3 = "f8_e4m3"  # It has no infinity: what overflows is NaN.
    E8M0 = "e8m0"  # A power of two, for scales.
    U32 = "u32"
    S64 = "s64"
    U64 = "u64"
    S4 = "s4"  # Two of these three share a byte.
    U4 = "u4"
    F4_E2M1 = "f4_e2m1"  # It has neither infinity nor NaN, and saturates.

    @cached_property
    def bits(self) -> int:
        is_byte = self in (DataType.BOOL, DataType.E8M0)
        return 8 if is_byte else int(self.partition("_")[0].lstrip("bfsu"))

    @cached_property
    def size(self) -> int:
        """Bytes in an element, where each has bytes of its own."""
        return -(-self.bits // 8)

    @cached_property
    def is_integer(self) -> bool:
        return self[0] in "su" or self is DataType.BOOL

    @cached_property
    def is_rounded(self) -> bool:
        """Whether a number is rounded to a whole one to be stored. As a bool, any but 0 is true."""
        return self.is_integer and self is not DataType.BOOL

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest finite number."""
        if not self.is_integer:
            return (2.0**-127 if self is DataType.E8M0 else -_HIGHEST[self]), _HIGHEST[self]
        count = 2.0 if self is DataType.BOOL else 2.0**self.bits
        return (-count / 2, count / 2 - 1) if self[0] == "s" else (0.0, count - 1)

    @property
    def epsilon(self) -> float:
        """Of a floating-point type: from 1 to the next number."""
        return 2.0 ** -DIGITS[self]

    @cached_property
    def numpy_name(self) -> str:
        if self in FOREIGN_TYPES:
            import ml_dtypes  # noqa: F401  It teaches numpy the names, and takes a second to load.

            return FOREIGN_TYPES[self]
        kinds = {"f": "float", "s": "int", "u": "uint"}
        return "uint8" if self is DataType.BOOL else kinds[self[0]] + str(8 * self.size)


CODEC_TYPES = tuple(DataType)[: list(DataType).index(DataType.U32)]
NIBBLE_TYPES = (DataType.S4, DataType.U4, DataType.F4_E2M1)
OPERAND_TYPES = (*CODEC_TYPES, *NIBBLE_TYPES)  # The others are for the tensors of Python tests.
_HIGHEST = {
    DataType.F64: sys.float_info.max,
    DataType.F32: (2 - 2**-23) * 2.0**127,
    DataType.BF16: (2 - 2**-7) * 2.0**127,
    DataType.F16: 65504.0,
    DataType.F8_E5M2: 57344.0,
    DataType.F8_E4M3: 448.0,
    DataType.E8M0: 2.0**127,
    DataType.F4_E2M1: 6.0,
}
# Of the mantissa, after the point.
DIGITS = {
    DataType.F64: 52,
    DataType.F32: 23,
    DataType.F16: 10,
    DataType.BF16: 7,
    DataType.F8_E4M3: 3,
    DataType.F8_E5M2: 2,
    DataType.F4_E2M1: 1,
    DataType.E8M0: 0,
}
# Those that numpy lacks, with their names in ml_dtypes.
FOREIGN_TYPES = {
    DataType.BF16: "bfloat16",
    DataType.F8_E5M2: "float8_e5m2",
    DataType.F8_E4M3: "float8_e4m3fn",
    DataType.E8M0: "float8_e8m0fnu",
    DataType.F4_E2M1: "float4_e2m1fn",
}


class Rounding(StrEnum):
    """How a real number becomes an integer. codec.h numbers the first two in this order."""

    NEAREST_EVEN = "nearest"
    DOWN = "down"
    NEAREST_AWAY = "away"  # Halves go away from zero, before a zero point is added.


class Role(StrEnum):
    INPUT = "input"
    OUTPUT = "output"
    ACCUMULATOR = "accumulator"  # Filled like an input, then added to.
    SCRATCH = "scratch"  # A kernel's own: fenced, but its content is not checked.


class Placement(Struct, frozen=True):
    """Where a tensor's elements lie in a buffer that is not dense and row-major. All count elements."""

    start: int
    strides: tuple[int, ...]
    size: int  # Of the buffer. What lies between the elements is padding, which no kernel may use.
    # The innermost, dense part of a blocked layout, from the outside in: each as an axis and a size.
    # The strides then step from block to block. Axes are filled up to whole blocks with zeros.
    blocks: tuple[tuple[int, int], ...] = ()


class Tensor(Struct, frozen=True):
    """An array in a buffer. Axes have names so that a mismatch can say where it is."""

    role: Role
    dtype: DataType
    axes: tuple[str, ...]
    shape: tuple[int, ...]
    placement: Placement | None = None

    @classmethod
    def of(cls, role: Role, dtype: DataType, **axes: int) -> "Tensor":
        return cls(role, dtype, tuple(axes), tuple(axes.values()))

    @classmethod
    def numbered(cls, role: Role, dtype: DataType, shape: Sequence[int]) -> "Tensor":
        """A dense tensor whose axes are called D0, D1 and so on."""
        return cls(role, dtype, numbered_axes(len(shape)), tuple(shape))

    def laid_out(self, order: Sequence[int], blocks: Sequence[tuple[int, int]] = ()) -> "Tensor":
        """Without gaps. `order` lists the axes from the outermost in."""
        if not self.elements or (list(order) == sorted(order) and not blocks):
            return replace(self, placement=None)
        outer = [-(-size // _block_size(blocks, axis)) for axis, size in enumerate(self.shape)]
        block = math.prod(size for _, size in blocks)
        strides = tuple(block * stride for stride in dense_strides(outer, order))
        return replace(self, placement=Placement(0, strides, block * math.prod(outer), tuple(blocks)))

    def swapped(self, first: int, second: int) -> "Tensor":
        """The same elements in the same places, with two axes counted in each other's stead."""
        order = list(range(len(self.shape)))
        order[first], order[second] = second, first
        axes, shape = (tuple(each[axis] for axis in order) for each in (self.axes, self.shape))
        strides, blocks = [self.strides[axis] for axis in order], [(order[a], n) for a, n in self.blocks]
        placement = Placement(self.start, tuple(strides), self.places, tuple(blocks))
        tensor = replace(self, axes=axes, shape=shape, placement=placement)
        return replace(tensor, placement=None) if tensor.is_dense and self.places == self.elements else tensor

    def of_type(self, dtype: DataType) -> "Tensor":
        return replace(self, dtype=dtype)

    def with_outermost(self, length: int) -> "Tensor":
        """With that size along its first axis, which must be the outermost in memory."""
        placement = self.placement and replace(self.placement, size=length * self.placement.strides[0])
        return replace(self, shape=(length, *self.shape[1:]), placement=placement)

    def strided(self, strides: Sequence[int]) -> "Tensor":
        size = 1 + sum((size - 1) * stride for size, stride in zip(self.shape, strides, strict=True))
        return replace(self, placement=Placement(0, tuple(strides), size) if self.elements else None)

    @property
    def blocks(self) -> tuple[tuple[int, int], ...]:
        return self.placement.blocks if self.placement else ()

    def digits(self, axis: int) -> list[tuple[int, int]]:
        """An index along the axis has these, from the most significant: each with its radix and stride."""
        inner = dense_strides([size for _, size in self.blocks])
        outer = -(-self.shape[axis] // _block_size(self.blocks, axis)), self.strides[axis]
        return [outer, *((size, inner[i]) for i, (along, size) in enumerate(self.blocks) if along == axis)]

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def places(self) -> int:
        """The elements for which its buffer has room."""
        return self.placement.size if self.placement else self.elements

    @property
    def nbytes(self) -> int:
        """Of its buffer."""
        return -(-self.places * self.dtype.bits // 8)

    @property
    def start(self) -> int:
        return self.placement.start if self.placement else 0

    @property
    def strides(self) -> tuple[int, ...]:
        """In elements."""
        return self.placement.strides if self.placement else dense_strides(self.shape)

    @property
    def steps(self) -> tuple[int, ...]:
        """The strides, but 0 along an axis of size 1, so that any index along it broadcasts."""
        return tuple(stride if size > 1 else 0 for size, stride in zip(self.shape, self.strides, strict=True))

    @property
    def is_dense(self) -> bool:
        """Whether a kernel may take it as row-major, from the start of its buffer."""
        if self.placement is None:
            return True
        return not (self.start or self.blocks) and self.steps == replace(self, placement=None).steps

    def around(self, axis: int) -> tuple[int, int, int]:
        """The number of elements ahead of an axis, along it and behind it."""
        return math.prod(self.shape[:axis]), self.shape[axis], math.prod(self.shape[axis + 1 :])

    def offset(self, *index: int) -> int:
        """The first element of the block that the leading indices name."""
        return self.start + sum(i * stride for i, stride in zip(index, self.strides, strict=False))


def in_groups(shape: Sequence[int], counts: Sequence[int]) -> tuple[list[int], list[int]]:
    """The shape with each axis cut into so many groups of neighbours, and that of one element for each."""
    pairs = [(count, size // max(1, count)) for size, count in zip(shape, counts, strict=True)]
    return [size for pair in pairs for size in pair], [size for count, _ in pairs for size in (count, 1)]


def nearest_f32(number: float) -> float:
    """What a kernel gets for it as an argument."""
    return float(struct.unpack("f", struct.pack("f", number))[0])


def numbered_axes(rank: int) -> tuple[str, ...]:
    return tuple(f"D{axis}" for axis in range(rank))


def image_axes(rank: int, *leading: str) -> tuple[str, ...]:
    """The names of the leading axes, and then those of as many spatial axes as the rank leaves room for."""
    return (*leading, *("depth", "height", "width")[3 - rank + len(leading) :])


def _block_size(blocks: Sequence[tuple[int, int]], axis: int) -> int:
    return math.prod(size for blocked, size in blocks if blocked == axis)


def overlaps(shape: Sequence[int], strides: Sequence[int]) -> bool:
    """Whether the strides put two elements in one place."""
    reach = 1
    for stride, size in sorted((t, n) for n, t in zip(shape, strides, strict=False) if n > 1):
        if stride < reach:
            return all(shape)
        reach += (size - 1) * stride
    return False


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> tuple[int, ...]:
    """`order` lists the axes from the outermost in. By default that is row-major."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], stride = stride, stride * shape[axis]
    return tuple(strides)
