"""Convolution and pooling: a window that slides over one, two or three spatial axes."""

import math
from enum import StrEnum, auto
from typing import ClassVar

from msgspec import Struct

from kernels.descriptors.coded import UNLIMITED, Codec, Coded, CodedOperation, require


class Image(Struct, frozen=True):
    """A tensor whose axes have letters: n and c (o and i in a filter), and some of d, h and w."""

    tensor: Coded
    axes: str

    def size(self, letter: str) -> int:
        return self.tensor.shape[self.axes.index(letter)] if letter in self.axes else 1

    def resized(self, codec: Codec, **sizes: int) -> "Image":
        return Image(
            Coded(codec, tuple(sizes.get(letter, self.size(letter)) for letter in self.axes)), self.axes
        )

    def check(self, name: str) -> None:
        require(
            len(self.tensor.shape) == len(self.axes),
            f"{name} has {len(self.tensor.shape)} axes, and needs {len(self.axes)}",
        )


class Slide(Struct, frozen=True):
    """Along one axis, tap k of output o reads input o * stride + k * dilation - pad."""

    outputs: int = 1
    taps: int = 1
    stride: int = 1
    pad: int = 0  # Ahead of the first input. It may be negative.
    dilation: int = 1


class _Sliding(CodedOperation, frozen=True):
    src: Image
    slides: dict[str, Slide]  # By the axis's letter.
    codec: Codec

    def _check_slides(self) -> None:
        self.src.check("the input")
        for letter, slide in self.slides.items():
            positive = min(slide.outputs, slide.taps, slide.stride, slide.dilation) > 0
            require(
                positive,
                f"along {letter}, the window, its stride, its dilation and the output must be at least 1",
            )

    def _dst(self, channels: int) -> Image:
        return self.src.resized(
            self.codec, c=channels, **{axis: slide.outputs for axis, slide in self.slides.items()}
        )


class Convolution(_Sliding, frozen=True):
    """Padding is the real number 0. In a transposed one, inputs and outputs swap their parts in `Slide`."""

    name: ClassVar[str] = "convolution"

    weights: Image  # o counts the channels of all groups, and i those of one.
    bias: Coded | None = None
    groups: int = 1
    transposed: bool = False
    limits: tuple[float, float] = UNLIMITED

    @property
    def dst(self) -> Image:
        return self._dst(self.weights.size("o"))

    @property
    def flops(self) -> int:
        places = (self.src if self.transposed else self.dst).resized(self.codec, c=1).tensor.elements
        return 2 * places * self.weights.tensor.elements

    def check(self) -> None:
        self._check_slides()
        self.weights.check("the filter")
        inputs, outputs = self.weights.size("i") * self.groups, self.weights.size("o")
        require(
            self.groups > 0 and outputs % self.groups == 0,
            f"{outputs} channels do not make {self.groups} groups",
        )
        require(
            inputs == self.src.size("c"),
            f"the filter is for {inputs} channels, and the input has {self.src.size('c')}",
        )
        require(
            all(s.taps == self.weights.size(a) for a, s in self.slides.items()),
            "the window is not the filter's",
        )
        require(not self.bias or self.bias.shape == (outputs,), f"the bias must have {outputs} elements")

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src.tensor, "weights": self.weights.tensor} | (
            {"bias": self.bias} if self.bias else {}
        )

    def targets(self) -> dict[str, Coded]:
        return {"dst": self.dst.tensor}


class Pool(StrEnum):
    """windows.cl numbers the members in this order. Padding takes no part in any."""

    MAXIMUM = auto()
    MEAN = auto()
    ROOT_MEAN_SQUARE = auto()


class Pooling(_Sliding, frozen=True):
    name: ClassVar[str] = "pooling"

    pool: Pool
    limits: tuple[float, float] = UNLIMITED

    @property
    def dst(self) -> Image:
        return self._dst(self.src.size("c"))

    @property
    def flops(self) -> int:
        return self.dst.tensor.elements * math.prod(slide.taps for slide in self.slides.values())

    def check(self) -> None:
        self._check_slides()
        for letter, one in self.slides.items():
            reaches = one.pad <= (one.taps - 1) * one.dilation and (
                one.outputs - 1
            ) * one.stride - one.pad < self.src.size(letter)
            require(reaches, f"along {letter}, a window lies wholly in the padding")

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src.tensor}

    def targets(self) -> dict[str, Coded]:
        return {"dst": self.dst.tensor}
