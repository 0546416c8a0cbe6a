"""Tensors, and what every operation descriptor offers."""

import math
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import cached_property
from typing import ClassVar, Protocol, TypeGuard

from msgspec import Struct


class DataType(StrEnum):
    """How an element is stored. codec.h numbers the members in this order."""

    F32 = "f32"
    S32 = "s32"
    S8 = "s8"
    U8 = "u8"
    F16 = "f16"
    BF16 = "bf16"
    S16 = "s16"
    U16 = "u16"
    BOOL = "bool"  # A byte. Any but 0 is true, and true is stored as 1.

    @cached_property
    def size(self) -> int:
        """Bytes in an element."""
        return 1 if self is DataType.BOOL else int(self.lstrip("bfsu")) // 8

    @cached_property
    def is_integer(self) -> bool:
        return self[0] in "su" or self is DataType.BOOL

    @cached_property
    def numpy_name(self) -> str:
        if self is DataType.BF16:
            import ml_dtypes  # noqa: F401  It teaches numpy the name, and takes a second to load.
        kinds = {"f": "float", "b": "bfloat", "s": "int", "u": "uint"}
        return "uint8" if self is DataType.BOOL else kinds[self[0]] + str(8 * self.size)


class Rounding(StrEnum):
    """How a real number becomes an integer. codec.h numbers the first two in this order."""

    NEAREST_EVEN = "nearest"
    DOWN = "down"
    NEAREST_AWAY = "away"  # Halves go away from zero.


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

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        """Of its buffer."""
        return (self.placement.size if self.placement else self.elements) * self.dtype.size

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
        return self.start == 0 and self.steps == Tensor(self.role, self.dtype, self.axes, self.shape).steps

    def offset(self, *index: int) -> int:
        """The first element of the block that the leading indices name."""
        return self.start + sum(i * stride for i, stride in zip(index, self.strides, strict=False))


def dense_strides(shape: Sequence[int], order: Sequence[int] | None = None) -> tuple[int, ...]:
    """`order` lists the axes from the outermost in. By default that is row-major."""
    strides, stride = [0] * len(shape), 1
    for axis in reversed(order or range(len(shape))):
        strides[axis], stride = stride, stride * shape[axis]
    return tuple(strides)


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


class Vocabulary(Struct, frozen=True):
    """The words in which a manifest speaks of an operation. docs/packs.md explains each."""

    tensors: dict[str, str]  # With the axes, a letter each, along which a kernel may ask for strides.
    sizes: tuple[str, ...]
    features: tuple[str, ...]
    layouts: tuple[str, ...] = ()  # The plain one first.
    tables: tuple[str, ...] = ()  # Buffers of `int` that say where things are.


class Packable(Operation, Protocol):
    """An operation that one launch can do, so that a manifest can declare a kernel for it."""

    vocabulary: ClassVar[Vocabulary]

    def sizes(self) -> dict[str, int | float]: ...

    def layouts(self) -> frozenset[str]: ...

    def tables(self) -> dict[str, Callable[[], Sequence[int]]]: ...


def is_packable(operation: Operation) -> TypeGuard[Packable]:
    return hasattr(operation, "vocabulary")
