"""Primitives that sum products of two tensors."""

import math
from collections.abc import Iterator
from enum import StrEnum
from typing import ClassVar

from kernels.descriptors.primitives.base import Port, Primitive
from kernels.descriptors.primitives.sliding import Slide


class Product(Primitive, frozen=True, kw_only=True):
    """Sums of products, plus a bias. Integers are summed exactly, unless a scale varies within a sum."""

    first: Port
    second: Port
    bias: Port | None = None  # It has the result's rank.

    @property
    def depth(self) -> int:
        """Terms in a sum."""
        raise NotImplementedError

    def _outer_scales(self) -> tuple[Port | None, Port | None]:
        """Each factor's scale in the result's rank, if it is the same for all terms of a sum."""
        raise NotImplementedError

    def factored(self) -> tuple[Port, Port, list[Port]]:
        """The factors without the scales that can multiply the finished sums, and those scales."""
        outer = self._outer_scales()
        first = self.first.unscaled() if outer[0] else self.first
        return first, self.second.unscaled() if outer[1] else self.second, list(filter(None, outer))

    @property
    def is_whole(self) -> bool:
        return all(port.dtype.is_integer and not port.scale for port in self.factored()[:2])

    @property
    def flops(self) -> int:
        return 2 * self.result.tensor.elements * self.depth

    def operands(self) -> tuple[Port | None, ...]:
        return self.first, self.second, self.bias


class FusedMatmul(Product, frozen=True, kw_only=True):
    """A matrix product with a type, layout or attribute that `Matmul` lacks."""

    name: ClassVar[str] = "fused_matmul"

    @property
    def depth(self) -> int:
        return self.first.shape[-1]

    def _outer_scales(self) -> tuple[Port | None, Port | None]:
        src, wei = self.first.scale, self.second.scale
        return src if src and src.shape[-1] == 1 else None, wei if wei and wei.shape[-2] == 1 else None


class Pass(StrEnum):
    FORWARD = "forward"  # From src and wei, dst.
    DATA = "data"  # From diff_dst and wei, diff_src.
    WEIGHTS = "weights"  # From src and diff_dst, diff_wei.


class Convolution(Product, frozen=True, kw_only=True):
    """Images are [batch, channel, ...], and weights [(group,) output, input, ...]."""

    name: ClassVar[str] = "conv"

    direction: Pass
    groups: int
    inputs: int  # Channels in a group, as are the outputs.
    outputs: int
    slides: tuple[Slide, ...]
    diff_bias: Port | None = None
    then: "Convolution | None" = None  # A fused one, whose source is this one's result.

    @property
    def batch(self) -> int:
        return self.first.shape[0]

    @property
    def taps(self) -> int:
        return math.prod(slide.taps for slide in self.slides)

    @property
    def windows(self) -> int:
        return math.prod(slide.windows for slide in self.slides)

    @property
    def depth(self) -> int:
        if self.direction is Pass.WEIGHTS:
            return self.batch * self.windows
        return self.taps * (self.inputs if self.direction is Pass.FORWARD else self.outputs)

    @property
    def flops(self) -> int:
        own = 2 * self.batch * self.windows * self.groups * self.outputs * self.inputs * self.taps
        return own + (self.then.flops if self.then else 0)

    def _outer_scales(self) -> tuple[Port | None, Port | None]:
        src, wei, rank = self.first.scale, self.second.scale, len(self.result.shape)
        src = src.reshaped(*[1] * rank) if src and src.tensor.elements == 1 else None
        # The weights have an axis of groups if their rank is above the images'.
        channels = self.second.shape[: 1 + len(self.second.shape) - len(self.first.shape)]
        by_channel = (*channels, *[1] * (len(self.second.shape) - len(channels)))
        if wei and (wei.tensor.elements == 1 or wei.shape == by_channel):
            return src, wei.reshaped(1, wei.tensor.elements, *[1] * (rank - 2))
        return src, None

    def operands(self) -> tuple[Port | None, ...]:
        return self.first, self.second, self.bias, self.diff_bias

    def ports(self) -> Iterator[Port]:
        yield from super().ports()
        yield from self.then.ports() if self.then else ()

    def validate(self) -> None:
        super().validate()
        if self.then:
            self.then.validate()

    def features(self) -> frozenset[str]:
        return super().features() | (self.then.features() | {"post-op:dw"} if self.then else set())


class InnerProduct(Convolution, frozen=True, kw_only=True):
    """A convolution without windows, whose inputs are all channels at all positions."""

    name: ClassVar[str] = "ip"
