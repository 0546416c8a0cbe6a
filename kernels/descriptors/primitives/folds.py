"""Primitives that gather a statistic along some axes."""

from enum import StrEnum
from typing import ClassVar

from kernels.descriptors.primitives.base import Port, Primitive, require_broadcast
from kernels.errors import Invalid


class Statistic(StrEnum):
    """The norms start from s, the sum of |x|^p. They take max(s, eps) or s + eps, and then its p-th root."""

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    MUL = "mul"
    MEAN = "mean"
    NORM_MAX = "norm_lp_max"
    NORM_SUM = "norm_lp_sum"
    POWER_MAX = "norm_lp_power_p_max"  # These two leave the root out.
    POWER_SUM = "norm_lp_power_p_sum"

    @property
    def is_norm(self) -> bool:
        return self.startswith("norm")


class Reduction(Primitive, frozen=True, kw_only=True):
    """Along the axes where the result's size is 1."""

    name: ClassVar[str] = "reduction"

    statistic: Statistic
    src: Port
    power: float = 1.0
    eps: float = 0.0

    def operands(self) -> tuple[Port | None, ...]:
        return (self.src,)

    def validate(self) -> None:
        super().validate()
        require_broadcast(self.result, self.src)
        if self.statistic.is_norm and (self.src.dtype.is_integer or self.power < 1):
            raise Invalid("a norm needs a floating-point source, and p of at least 1")
        if self.result.tensor.elements and not self.src.tensor.elements:
            raise Invalid("there is nothing to reduce")


class Softmax(Primitive, frozen=True, kw_only=True):
    """The source's scale multiplies what comes out. With `diff_dst`, `data` is the forward result."""

    name: ClassVar[str] = "softmax"

    data: Port
    axis: int
    logarithm: bool = False
    diff_dst: Port | None = None

    def operands(self) -> tuple[Port | None, ...]:
        return self.data, self.diff_dst

    def validate(self) -> None:
        super().validate()
        if self.axis >= len(self.data.shape):
            raise Invalid(f"there is no axis {self.axis} among {len(self.data.shape)}")


class Normalization(Primitive, frozen=True, kw_only=True):
    """gamma * (src - mean) / sqrt(variance + eps) + beta, times the source's scale.

    Statistics and parameters have src's rank, with size 1 along the axes that share them. The statistics
    are outputs, unless they are given or the pass is backward.
    """

    src: Port
    mean: Port | None  # Without it, `variance` is the mean square.
    variance: Port
    eps: float
    given: bool = False  # Whether the statistics are constants, and no functions of src.
    gamma: Port | None = None
    beta: Port | None = None

    diff_dst: Port | None = None
    passed: Port | None = None  # Where a fused ReLU let the value through.
    diff_gamma: Port | None = None
    diff_beta: Port | None = None
    diff_addend: Port | None = None  # Of a tensor that was added ahead of the ReLU.

    def operands(self) -> tuple[Port | None, ...]:
        gradients = (self.diff_dst, self.passed, self.diff_gamma, self.diff_beta, self.diff_addend)
        return self.src, self.mean, self.variance, self.gamma, self.beta, *gradients

    def validate(self) -> None:
        super().validate()
        if self.eps < 0:
            raise Invalid("eps is negative")


class BatchNormalization(Normalization, frozen=True, kw_only=True):
    name: ClassVar[str] = "bnorm"


class LayerNormalization(Normalization, frozen=True, kw_only=True):
    name: ClassVar[str] = "lnorm"
