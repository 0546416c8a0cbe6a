"""Operations that slide a window over images."""

import math
from enum import StrEnum
from typing import ClassVar, NamedTuple

from kernels.descriptors.primitives.base import Port, Primitive
from kernels.errors import Invalid


class Slide(NamedTuple):
    """Along one axis: tap k of window o lies at o * stride + k * dilation - pad."""

    size: int  # Of the input.
    windows: int
    taps: int
    stride: int = 1
    pad: int = 0  # Ahead of the input. A negative one skips elements.
    dilation: int = 1

    @property
    def extent(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def trailing_pad(self) -> int:
        return (self.windows - 1) * self.stride + self.extent - self.size - self.pad


class Pooler(StrEnum):
    """pool.cl numbers the members in this order."""

    MAX = "max"  # Of equal values the first wins. A window of padding alone gives the type's lowest number.
    MEAN_INSIDE = "avg_np"
    MEAN_WITH_PADDING = "avg_p"


class Pool(Primitive, frozen=True, kw_only=True):
    """With `diff_dst` the result is the gradient, for which only the maximum needs `src`."""

    name: ClassVar[str] = "pool"

    pooler: Pooler
    slides: tuple[Slide, ...]
    src: Port | None
    diff_dst: Port | None = None

    @property
    def flops(self) -> int:
        return (self.diff_dst or self.result).tensor.elements * math.prod(slide.taps for slide in self.slides)

    def operands(self) -> tuple[Port | None, ...]:
        return self.src, self.diff_dst

    def validate(self) -> None:
        super().validate()
        if self.pooler is Pooler.MEAN_INSIDE and any(
            max(slide.pad, slide.trailing_pad) >= slide.taps for slide in self.slides
        ):
            raise Invalid("avg_np needs each pad to be smaller than the kernel")
