"""The base class of every operation, and its operands."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import ClassVar, Self

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.schema import Schema
from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.errors import Invalid, Unimplemented

Size = int | float | str


class Operand(Struct, frozen=True):
    """A tensor under the name of its buffer. It stands for `(stored - zero) * scale`.

    Beside a larger tensor of the same rank it is repeated: along an axis where its size is 1 an element
    serves the whole axis, and along any other a group of neighbours.
    """

    name: str
    tensor: Tensor
    scale: "Operand | None" = None
    zero: "Operand | None" = None
    value: float | None = None  # Where the case gives one: the only element, or the size of several.
    alias: str = ""  # The name that it would have if it did not share the result's buffer.

    @classmethod
    def input(cls, name: str, dtype: DataType, *shape: int) -> "Operand":
        return cls(name, Tensor.numbered(Role.INPUT, dtype, shape))

    @classmethod
    def output(cls, name: str, dtype: DataType, *shape: int) -> "Operand":
        return cls(name, Tensor.numbered(Role.OUTPUT, dtype, shape))

    @property
    def shape(self) -> tuple[int, ...]:
        return self.tensor.shape

    @property
    def dtype(self) -> DataType:
        return self.tensor.dtype

    @property
    def elements(self) -> int:
        return self.tensor.elements

    @property
    def is_input(self) -> bool:
        return self.tensor.role is Role.INPUT

    @property
    def is_read(self) -> bool:
        return self.tensor.role in (Role.INPUT, Role.ACCUMULATOR)

    def reshaped(self, *shape: int) -> "Operand":
        """Another view of a dense tensor."""
        return Operand(self.name, Tensor(self.tensor.role, self.dtype, ("",) * len(shape), shape))

    def swapped(self, first: int, second: int) -> "Operand":
        """With those two axes in each other's place, in its scales and zero points too."""
        scale, zero = (side and side.swapped(first, second) for side in (self.scale, self.zero))
        return replace(self, tensor=self.tensor.swapped(first, second), scale=scale, zero=zero)

    def unscaled(self) -> "Operand":
        return replace(self, scale=None)


class Operation(Struct, frozen=True, dict=True):
    """A description of one computation, which its reference and its kernels share.

    A subclass gives `name`, `schema` and `operands`, and overrides the rest where it has something to say.
    Its docstring is what `clfarm ops` prints.
    """

    name: ClassVar[str]
    schema: ClassVar[Schema]
    # Its cases in the `operations` suite, each as TYPE/SIZES. They need `from_sizes`.
    examples: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_sizes(cls, dtype: DataType, sizes: Mapping[str, int]) -> Self:
        """The problem of the case operations/NAME/TYPE/SIZES."""
        raise Unimplemented(f"{cls.name} has no cases of that form")

    def operands(self) -> Iterable[Operand | None]:
        """Its inputs and outputs. Random data is drawn in this order. None stands for an absent one."""
        raise NotImplementedError

    def validate(self) -> None:
        """Raise `Invalid` if the description contradicts itself."""

    @property
    def flops(self) -> int:
        return 0

    def sizes(self) -> dict[str, Size]:
        """A value for each of the schema's sizes."""
        return {}

    def feature_flags(self) -> dict[str, object]:
        """Features of the schema, each with whether this problem has it."""
        operands = self.buffers
        return {
            "scales": any(operand.scale for operand in operands),
            "zero-points": any(operand.zero for operand in operands),
            "blocks": any(operand.tensor.blocks for operand in operands),
            "strides": not all(operand.tensor.is_dense or operand.tensor.blocks for operand in operands),
            "empty": not all(operand.elements for operand in operands),
        }

    def attributes(self) -> Sequence[object]:
        """What else changes a kernel's work, beside the tensors, sizes and features. It keys a tuning too."""
        return ()

    def with_batch(self, length: int) -> Self | None:
        """If it is a batch of independent problems: the same with so many. `batch_axis` checks the rest."""
        return None

    def _with_outermost(self, length: int, *operands: Operand | None) -> Self | None:
        """For `with_batch`, where the first axis of those operands is the batch."""
        names = {operand.name for operand in operands if operand}
        sides = (side for operand in operands if operand for side in (operand.scale, operand.zero) if side)
        if not all(operand.shape for operand in operands if operand) or any(
            side.shape[:1] > (1,) for side in sides
        ):
            return None

        def changed(value: object) -> object:
            if isinstance(value, Operand) and value.name in names:
                return replace(value, tensor=value.tensor.with_outermost(length))
            return tuple(map(changed, value)) if type(value) is tuple else value

        return replace(self, **{name: changed(getattr(self, name)) for name in self.__struct_fields__})

    def layouts(self) -> frozenset[str]:
        """Those of the schema's layouts that its tensors have."""
        return frozenset()

    def table(self, name: str) -> Sequence[int]:
        """One of the schema's tables."""
        raise NotImplementedError

    @cached_property
    def buffers(self) -> tuple[Operand, ...]:
        """The operands, each after its scales and zero points."""
        present = filter(None, self.operands())
        return tuple(part for operand in present for part in (operand.scale, operand.zero, operand) if part)

    @cached_property
    def tensors(self) -> Mapping[str, Tensor]:
        return {operand.name: operand.tensor for operand in self.buffers}

    @cached_property
    def features(self) -> frozenset[str]:
        """What a kernel must list in order to be offered this problem."""
        return frozenset(str(feature) for feature, is_present in self.feature_flags().items() if is_present)

    @cached_property
    def is_double(self) -> bool:
        return any(tensor.dtype is DataType.F64 for tensor in self.tensors.values())


def operands_of(tensors: Mapping[str, Tensor]) -> list[Operand]:
    return [Operand(name, tensor) for name, tensor in tensors.items()]


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Invalid(reason)


def require_axis(shape: Sequence[int], axis: int) -> None:
    require(0 <= axis < len(shape), f"there is no axis {axis} among {len(shape)}")


def require_broadcast(small: Operand, large: Operand) -> None:
    if any(size not in (1, full) for size, full in zip(small.shape, large.shape, strict=True)):
        sizes = ["x".join(map(str, operand.shape)) for operand in (small, large)]
        raise Invalid(f"{small.name} ({sizes[0]}) does not broadcast to {large.name} ({sizes[1]})")
