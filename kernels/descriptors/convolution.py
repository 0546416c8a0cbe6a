"""The convolution, its transpose, and the inner product as one without windows."""

import math
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Self

from kernels.descriptors.fused import FUSED
from kernels.descriptors.operation import Operand, Size
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.windows import IMAGE_AXES, WINDOWS, Window, window_features, window_sizes

_FILTER_AXES = ("group", "output", "input", *IMAGE_AXES[2:])
_PASSES = Schema(
    features={
        "bias": "There is a bias.",
        "backward-data": "From diff_dst and wei, it computes diff_src.",
        "backward-weights": "From src and diff_dst, it computes diff_wei.",
        "backward-bias": "It computes diff_bias too.",
    },
    shared=(quantized("src", "wei", "bias", "diff_dst", "diff_src", "dst"), FUSED),
)
_CHANNELS = {"N": "Images.", "G": "Groups.", "IC OC": "Input and output channels, of all groups together."}


def _tensors(src: str, wei: str, dst: str) -> dict[str, TensorSpec]:
    return {
        "src diff_src": TensorSpec(src, IMAGE_AXES),
        "wei diff_wei": TensorSpec(wei, _FILTER_AXES),
        "bias": TensorSpec("One for each channel of the result.", is_broadcast=True),
        "diff_bias": TensorSpec("[OC]"),
        "diff_dst dst": TensorSpec(dst, IMAGE_AXES),
    }


class Propagation(StrEnum):
    FORWARD = "forward"  # From src and wei, dst.
    DATA = "backward-data"  # From diff_dst and wei, diff_src.
    WEIGHTS = "backward-weights"  # From src and diff_dst, diff_wei.


class Convolution(SumOfProducts, frozen=True, kw_only=True):
    """Each element of dst is the sum of a window of src times a filter of wei, plus the bias.

    The padding is zero.
    """

    name = "conv"
    schema = Schema(
        tensors=_tensors("[N, IC, ID, IH, IW]", "[G, OC / G, IC / G, KD, KH, KW]", "[N, OC, OD, OH, OW]"),
        sizes=_CHANNELS,
        features={
            "groups": "G is above 1.",
            "post-op:dw": "A depthwise convolution follows. Only built-in kernels take that.",
        },
        shared=(WINDOWS, _PASSES),
    )

    propagation: Propagation
    groups: int
    inputs: int  # Channels in a group, as are the outputs.
    outputs: int
    spatial: tuple[Window, ...]
    diff_bias: Operand | None = None
    then: "Convolution | None" = None  # A fused one, whose source is this one's result.

    @property
    def direction(self) -> Propagation:
        """The pass, as its user calls it."""
        return self.propagation

    @property
    def batch(self) -> int:
        return self.first.shape[0]

    @property
    def diff_dst(self) -> Operand:
        """The factor of the weights' gradient whose sums are the gradient of the bias."""
        return self.second

    @property
    def taps(self) -> int:
        return math.prod(window.taps for window in self.spatial)

    @property
    def windows(self) -> int:
        return math.prod(window.windows for window in self.spatial)

    @property
    def depth(self) -> int:
        if self.propagation is Propagation.WEIGHTS:
            return self.batch * self.windows
        return self.taps * (self.inputs if self.propagation is Propagation.FORWARD else self.outputs)

    @property
    def flops(self) -> int:
        own = 2 * self.batch * self.windows * self.groups * self.outputs * self.inputs * self.taps
        return own + (self.then.flops if self.then else 0)

    def outer_scales(self) -> tuple[Operand | None, Operand | None]:
        src, wei, rank = self.first.scale, self.second.scale, len(self.result.shape)
        src = src.reshaped(*[1] * rank) if src and src.elements == 1 else None
        # The weights have an axis of groups if their rank is above the images'.
        channels = self.second.shape[: 1 + len(self.second.shape) - len(self.first.shape)]
        if self.propagation is Propagation.DATA:  # The result's channels are the weights' inputs.
            channels = (*channels[:-1], 1, self.inputs)
        by_channel = (*channels, *[1] * (len(self.second.shape) - len(channels)))
        if wei and (wei.elements == 1 or wei.shape == by_channel):
            return src, wei.reshaped(1, wei.elements, *[1] * (rank - 2))
        return src, None

    def operands(self) -> Iterable[Operand | None]:
        return *super().operands(), *(self.then.operands() if self.then else ())

    def validate(self) -> None:
        super().validate()
        if self.then:
            self.then.validate()

    def with_batch(self, length: int) -> Self | None:
        is_by_image = self.propagation is not Propagation.WEIGHTS and not self.then
        return self._along_first_axis(length, self.second) if is_by_image else None

    def sizes(self) -> dict[str, Size]:
        channels = {"IC": self.groups * self.inputs, "OC": self.groups * self.outputs}
        return {"N": self.batch, "G": self.groups, **channels, **window_sizes(self.spatial)}

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {
            **window_features(self.spatial),
            self.direction: self.direction is not Propagation.FORWARD,
            "backward-bias": self.diff_bias,
            "groups": self.groups > 1,
            **dict.fromkeys((*self.then.features, "post-op:dw") if self.then else (), True),
        }

    def attributes(self) -> Sequence[object]:
        return *super().attributes(), *((self.then.spatial, *self.then.attributes()) if self.then else ())


# The forward pass of a convolution is the backward-data pass of its transpose, and the other way round.
TRANSPOSED = {
    Propagation.FORWARD: Propagation.DATA,
    Propagation.DATA: Propagation.FORWARD,
    Propagation.WEIGHTS: Propagation.WEIGHTS,
}


class Deconvolution(Convolution, frozen=True, kw_only=True):
    """The transposed convolution: each element of src, times a filter of wei, is added to a window of dst.

    Tap k of input i goes to output i * stride + k * dilation - pad. Then the bias is added.
    """

    # Its fields are those of the convolution from dst to src.
    name = "deconv"
    schema = Schema(
        tensors=_tensors("[N, IC, ID, IH, IW]", "[G, IC / G, OC / G, KD, KH, KW]", "[N, OC, OD, OH, OW]"),
        sizes={
            **_CHANNELS,
            **WINDOWS.sizes,
            "KD KH KW": "The filter's taps.",
            "PD PH PW": "How many outputs are cut off ahead of dst.",
        },
        features={"groups": "G is above 1.", **WINDOWS.features},
        shared=(_PASSES,),
    )

    @property
    def direction(self) -> Propagation:
        return TRANSPOSED[self.propagation]

    @property
    def diff_dst(self) -> Operand:
        return self.first

    def sizes(self) -> dict[str, Size]:
        channels = {"IC": self.groups * self.outputs, "OC": self.groups * self.inputs}
        return super().sizes() | channels | window_sizes([window.transposed() for window in self.spatial])


class InnerProduct(Convolution, frozen=True, kw_only=True):
    """dst[N, OC] = src[N, IC] x the transpose of wei[OC, IC], + bias.

    One that is a plain matrix product is given to the kernels of matmul instead.
    """

    name = "ip"
    schema = Schema(
        tensors=_tensors("[N, IC]", "[OC, IC]", "[N, OC]"),
        sizes={"N": "Rows.", "IC": "Inputs: all channels at all positions of an image.", "OC": "Outputs."},
        shared=(_PASSES,),
    )

    def sizes(self) -> dict[str, Size]:
        return {"N": self.batch, "IC": self.inputs, "OC": self.outputs}


OPERATIONS = (Convolution, Deconvolution, InnerProduct)
