"""The window that a convolution or a pooling slides over an image."""

from collections.abc import Sequence
from typing import NamedTuple

from kernels.descriptors.operation import Size
from kernels.descriptors.schema import Schema

IMAGE_AXES = ("batch", "channel", "depth", "height", "width")

WINDOWS = Schema(
    sizes={
        "ID IH IW": "The source's depth, height and width. An axis that it lacks counts as 1.",
        "OD OH OW": "The same of the destination.",
        "KD KH KW": "The window's taps. Tap k of output o reads input o * stride + k * dilation - pad.",
        "SD SH SW": "The strides.",
        "PD PH PW": "The padding ahead of the source. A negative one skips elements.",
        "DD DH DW": "The dilations: 1 for adjacent taps, which benchdnn writes as 0.",
    },
    features={"3d": "The images have a depth.", "dilation": "A dilation is above 1."},
)


class Window(NamedTuple):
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

    def transposed(self) -> "Window":
        """With the input's and the output's size in each other's place."""
        return self._replace(size=self.windows, windows=self.size)


def in_three_axes(spatial: Sequence[Window]) -> tuple[Window, ...]:
    return (*[Window(1, 1, 1)] * (3 - len(spatial)), *spatial)


def window_sizes(spatial: Sequence[Window]) -> dict[str, Size]:
    return {
        letter + axis: number
        for axis, window in zip("DHW", in_three_axes(spatial), strict=True)
        for letter, number in zip("IOKSPD", window, strict=True)
    }


def window_features(spatial: Sequence[Window]) -> dict[str, object]:
    return {"3d": len(spatial) == 3, "dilation": any(window.dilation > 1 for window in spatial)}
