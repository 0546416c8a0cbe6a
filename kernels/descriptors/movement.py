"""Operations that put elements in other places."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from kernels.descriptors.elementwise import NAMED_SOURCES
from kernels.descriptors.fused import FUSED, INT32, FusedOperation
from kernels.descriptors.operation import Operand, Operation, Size, require, require_axis
from kernels.descriptors.schema import EMPTY, Schema, TensorSpec, numbered, quantized
from kernels.descriptors.tensor import DataType

MOST_AXES = 12  # As in move.cl.


class AxisMap(NamedTuple):
    """One axis of a result. Each index along it goes `step` further along one axis of the source."""

    size: int
    axis: int = 0
    step: int = 1  # With 0, the result repeats itself.


class Move(Operation, frozen=True):
    """Transposes, slices, reverses, tiles or pads a tensor. Elements keep their bits."""

    name = "move"
    schema = Schema(
        tensors={"fill": TensorSpec("The element for all outside src."), "src dst": TensorSpec("Any shape.")},
        sizes={"src_rank dst_rank": "The number of axes."},
        features={"padded": "dst reaches outside src."},
        tables={
            "axes": "For each axis of dst: its size, the axis of src that it runs along, and its step there. "
            "Then for each axis of src: its size, and the index of the first element that is taken."
        },
        shared=(EMPTY,),
    )

    src: Operand
    axes: tuple[AxisMap, ...]
    origin: tuple[int, ...]  # Where in the source the first element is.
    padded: bool = False

    def operands(self) -> Iterable[Operand | None]:
        fill = Operand.input("fill", self.src.dtype, 1) if self.padded else None
        return self.src, fill, Operand.output("dst", self.src.dtype, *(axis.size for axis in self.axes))

    def validate(self) -> None:
        shape, sizes = self.src.shape, [axis.size for axis in self.axes]
        require(len(self.origin) == len(shape), "the origin needs an index for each axis")
        require(max(len(shape), len(sizes)) <= MOST_AXES, f"a tensor has more than {MOST_AXES} axes")
        require(min(sizes, default=0) >= 0, f"dst would have the shape {sizes}")
        low, high = list(self.origin), list(self.origin)
        for size, axis, step in self.axes:
            require_axis(shape, axis)
            (low if step < 0 else high)[axis] += (size - 1) * step
        is_inside = all(0 <= first <= last < size for first, last, size in zip(low, high, shape, strict=True))
        is_valid = is_inside or self.padded or not all(sizes)
        require(is_valid, f"it reaches outside a tensor of shape {list(shape)}")

    def sizes(self) -> dict[str, Size]:
        return {"src_rank": len(self.origin), "dst_rank": len(self.axes)}

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"padded": self.padded}

    def attributes(self) -> Sequence[object]:
        return self.table("axes")

    def table(self, name: str) -> Sequence[int]:
        rows = (*self.axes, *zip(self.src.shape, self.origin, strict=True))
        return [number for row in rows for number in row]


class Gather(Operation, frozen=True):
    """Takes slices of src along one axis, as numpy's `take`. An index outside the axis gives zero bits."""

    name = "gather"
    schema = Schema(
        tensors={
            "src": TensorSpec("[outer, length, inner]"),
            "indices": TensorSpec("[picks]", dtype=DataType.S32),
            "dst": TensorSpec("[outer, picks, inner]"),
        },
        sizes={"outer length inner picks": "As in the shapes."},
        shared=(EMPTY,),
    )

    src: Operand
    axis: int
    indices: tuple[int, ...]  # Their shape.

    def operands(self) -> Iterable[Operand | None]:
        shape = (*self.src.shape[: self.axis], *self.indices, *self.src.shape[self.axis + 1 :])
        indices = Operand.input("indices", DataType.S32, *self.indices)
        return self.src, indices, Operand.output("dst", self.src.dtype, *shape)

    def validate(self) -> None:
        require_axis(self.src.shape, self.axis)

    def with_batch(self, length: int) -> Self | None:
        return self._with_outermost(length, self.src) if self.axis else None

    def sizes(self) -> dict[str, Size]:
        outer, length, inner = self.src.tensor.around(self.axis)
        return {"outer": outer, "length": length, "inner": inner, "picks": math.prod(self.indices)}


class Concat(FusedOperation, frozen=True, kw_only=True):
    """Joins the sources along one axis."""

    name = "concat"
    schema = Schema(
        tensors={
            numbered("src{}", NAMED_SOURCES): TensorSpec("[outer, its own length, inner]"),
            "dst": TensorSpec("[outer, length, inner]"),
        },
        sizes={
            "sources": "How many there are.",
            "outer length inner": "The number of elements of dst ahead of the axis, along it and behind it.",
            numbered("length{}", NAMED_SOURCES): "That of a source, and 0 where there is none.",
        },
        shared=(INT32, quantized(*numbered("src{}", NAMED_SOURCES).split()), FUSED),
    )

    sources: tuple[Operand, ...]
    axis: int
    int32: bool = False

    def validate(self) -> None:
        super().validate()
        others = {(source.shape[: self.axis], source.shape[self.axis + 1 :]) for source in self.sources}
        require(len(others) == 1, f"the sources may differ only along axis {self.axis}")

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length) if self.axis else None

    def sizes(self) -> dict[str, Size]:
        outer, length, inner = self.result.tensor.around(self.axis)
        lengths = (*(source.shape[self.axis] for source in self.sources), *[0] * NAMED_SOURCES)
        own = {f"length{number}": lengths[number] for number in range(NAMED_SOURCES)}
        return {"sources": len(self.sources), "outer": outer, "length": length, "inner": inner, **own}

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"int32": self.int32}


class Shuffle(FusedOperation, frozen=True, kw_only=True):
    """Takes one axis as a matrix with `group` elements in a row, and transposes that.

    With a length of 6 and a group of 2, the order becomes 0 2 4 1 3 5.
    """

    name = "shuffle"
    schema = Schema(
        tensors={"src diff_src diff_dst dst": TensorSpec("[outer, length, inner]")},
        sizes={
            "outer length inner": "The number of elements ahead of the axis, along it and behind it.",
            "group": "The size of a group.",
        },
        features={"backward": "From diff_dst it computes diff_src, by undoing the shuffle."},
        shared=(FUSED,),
    )

    data: Operand  # The source; in the backward pass, diff_dst.
    axis: int
    group: int
    backward: bool = False

    @property
    def matrix(self) -> tuple[int, int]:
        """The rows and columns that the axis has in `data`."""
        groups = self.data.shape[self.axis] // self.group
        return (self.group, groups) if self.backward else (groups, self.group)

    def validate(self) -> None:
        super().validate()
        require_axis(self.data.shape, self.axis)
        length = self.data.shape[self.axis]
        require(self.group and not length % self.group, f"groups of {self.group} do not divide {length}")

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length) if self.axis else None

    def sizes(self) -> dict[str, Size]:
        outer, length, inner = self.data.tensor.around(self.axis)
        return {"outer": outer, "length": length, "inner": inner, "group": self.group}

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"backward": self.backward}


OPERATIONS = (Move, Gather, Concat, Shuffle)
