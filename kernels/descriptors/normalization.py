"""Operations that scale each element by what lies around it."""

import math
from enum import StrEnum, auto
from typing import ClassVar

from kernels.descriptors.coded import Codec, Coded, CodedOperation, require, require_axis

PARAMETERS = ("mean", "variance", "gamma", "beta")


class Norm(StrEnum):
    """normalize.cl numbers the members in this order."""

    SOFTMAX = auto()  # Of beta * x.
    LOG_SOFTMAX = auto()
    L2 = auto()  # x / max(length, bias).
    LOCAL_RESPONSE = auto()  # x / (bias + alpha * the sum of squares within the radius) ** beta.


class Normalize(CodedOperation, frozen=True):
    """Along one axis."""

    name: ClassVar[str] = "normalize"

    norm: Norm
    src: Coded
    axis: int
    codec: Codec
    beta: float = 1.0
    bias: float = 0.0
    alpha: float = 1.0
    radius: int = 0

    def check(self) -> None:
        require_axis(self.src, self.axis)
        require(self.radius >= 0, "the radius is negative")
        require(self.norm is not Norm.SOFTMAX or self.beta > 0, "a softmax needs a beta above 0")

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src}

    def targets(self) -> dict[str, Coded]:
        return {"dst": Coded(self.codec, self.src.shape)}


class BatchNorm(CodedOperation, frozen=True):
    """For each channel, y = m x + (beta - m mean), with m = gamma / sqrt(variance + eps)."""

    name: ClassVar[str] = "batch_norm"

    src: Coded
    dst: Coded
    layout: str  # A letter for each axis, of which c is the channels': nchw, nhwc, ncdhw and so on.
    parameters: dict[str, Coded]
    eps: float
    least_variance: float | None = None  # Where the variances are constants.

    @property
    def flops(self) -> int:
        return 2 * self.src.elements

    def check(self) -> None:
        src, dst = self.src, self.dst
        require(self.layout.count("c") == 1, f"the layout {self.layout} must have one c")
        require(
            len(src.shape) == len(self.layout),
            f"the input has {len(src.shape)} axes, and {self.layout} has {len(self.layout)}",
        )
        require(
            src.shape == dst.shape,
            f"the input's shape is {list(src.shape)}, and the output's {list(dst.shape)}",
        )
        require(
            src.codec.dtype is dst.codec.dtype,
            f"the input is {src.codec.dtype}, and the output {dst.codec.dtype}",
        )
        channels = src.shape[self.layout.index("c")]
        for name in PARAMETERS:
            require(name in self.parameters, f"{name} is missing")
            shape = self.parameters[name].shape
            require(len(shape) == 1, f"{name} has {len(shape)} axes, and must have one")
            require(shape == (channels,), f"{name} has {shape[0]} elements, for {channels} channels")
        require(0 <= self.eps < math.inf, f"eps is {self.eps}, and must be finite and not negative")
        require(
            self.least_variance is None or self.least_variance + self.eps > 0,
            "variance + eps must be above 0",
        )

    def sources(self) -> dict[str, Coded]:
        return {"src": self.src, **{name: self.parameters[name] for name in PARAMETERS}}

    def targets(self) -> dict[str, Coded]:
        return {"dst": self.dst}
