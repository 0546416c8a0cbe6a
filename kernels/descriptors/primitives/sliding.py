"""Operations that slide a window over images."""

from typing import NamedTuple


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
