"""Operations that look at whole axes: reductions, and the largest elements of rows."""

from enum import StrEnum, auto
from typing import ClassVar

from kernels.descriptors.coded import S32, Codec, Coded, CodedOperation, require, require_axis


class Fold(StrEnum):
    """reduce.cl numbers the members in this order."""

    SUM = auto()
    MEAN = auto()
    PRODUCT = auto()
    MINIMUM = auto()
    MAXIMUM = auto()
    ARGMIN = auto()  # The first such position, among the reduced elements in row-major order.
    ARGMAX = auto()


class Reduce(CodedOperation, frozen=True):
    """The reduced axes stay, with a size of 1."""

    name: ClassVar[str] = "reduce"

    fold: Fold
    src: Coded
    axes: frozenset[int]
    codec: Codec

    @property
    def is_whole(self) -> bool:
        """Whether it works on the integers themselves, which f32 could not hold."""
        return self.src.codec == self.codec == S32

    def check(self) -> None:
        for axis in self.axes:
            require_axis(self.src, axis)
        has_identity = self.fold in (Fold.SUM, Fold.PRODUCT) or not self.targets()["dst"].elements
        require(self.src.elements or has_identity, f"there is no {self.fold} of no elements")

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src}

    def targets(self) -> dict[str, Coded]:
        return {
            "dst": Coded(self.codec, tuple(1 if a in self.axes else n for a, n in enumerate(self.src.shape)))
        }


class TopK(CodedOperation, frozen=True):
    """Along the last axis, from the largest down. Of equal elements the earlier comes first."""

    name: ClassVar[str] = "top_k"

    src: Coded
    k: int

    def check(self) -> None:
        require(
            self.src.shape and 0 < self.k <= self.src.shape[-1],
            f"k is {self.k}, for the shape {list(self.src.shape)}",
        )

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src}

    def targets(self) -> dict[str, Coded]:
        shape = (*self.src.shape[:-1], self.k)
        return {"values": Coded(self.src.codec, shape), "indices": Coded(S32, shape)}
