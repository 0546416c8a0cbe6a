"""Operations that scale each element by a statistic of those around it."""

import math
from typing import Self

from kernels.descriptors.fused import FUSED, FusedOperation
from kernels.descriptors.operation import Operand, Size, require, require_axis
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType

_F32 = DataType.F32


def _standardization_schema(data: str, statistic: str, sizes: dict[str, str]) -> Schema:
    """`data` and `statistic` are the shapes of those tensors."""
    return Schema(
        tensors={
            "mean variance": TensorSpec(f"{statistic}. Outputs, unless given or backward.", (), _F32, True),
            "scale shift diff_scale diff_shift": TensorSpec("[C]", (), _F32, True),
            "factor": TensorSpec("It multiplies the result.", (), _F32, True),
            "workspace": TensorSpec("Where a fused ReLU let the value through.", dtype=DataType.U8),
            "diff_post_op0": TensorSpec("The gradient of what was added ahead of a fused ReLU."),
            "src diff_src diff_dst dst": TensorSpec(data),
        },
        sizes={**sizes, "eps": "It is added to the variance."},
        features={
            "scale shift": "There is that tensor.",
            "global-stats": "The mean and the variance are given.",
            "rms": "There is no mean, and `variance` is the mean square.",
            "factor": "There is a factor. benchdnn calls it the scale of src.",
            "backward": "From src and diff_dst, it computes diff_src.",
            "backward-parameters": "It computes diff_scale or diff_shift too.",
            "backward-relu": "diff_dst counts only where `workspace` is not 0.",
            "backward-add": "It computes diff_post_op0 too.",
        },
        shared=(quantized("src", "mean", "variance", "scale", "shift", "dst"), FUSED),
    )


class Standardization(FusedOperation, frozen=True, kw_only=True):
    """Statistics and parameters have the rank of src. A *row* is the elements that share a statistic."""

    src: Operand
    mean: Operand | None
    variance: Operand
    eps: float
    given: bool = False  # Whether the statistics are constants, and no functions of src.
    gamma: Operand | None = None
    beta: Operand | None = None
    factor: Operand | None = None
    diff_dst: Operand | None = None
    passed: Operand | None = None  # Where a fused ReLU let the value through.
    diff_gamma: Operand | None = None
    diff_beta: Operand | None = None
    diff_addend: Operand | None = None  # Of a tensor that was added ahead of the ReLU.

    @property
    def row_view(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """Shapes for src and for a statistic, such that the latter has a size of 1 along the rows."""
        return self.src.shape, self.variance.shape

    def validate(self) -> None:
        super().validate()
        require(0 <= self.eps < math.inf, f"eps is {self.eps}, and must be finite and not negative")

    def with_batch(self, length: int) -> Self | None:
        has_own_statistics = self.given or self.variance.shape[0] > 1
        return self._along_first_axis(length) if has_own_statistics and self.src.shape[1:] else None

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {
            "scale": self.gamma,
            "shift": self.beta,
            "global-stats": self.given,
            "rms": not self.mean,
            "factor": self.factor,
            "backward": self.diff_dst,
            "backward-parameters": self.diff_gamma or self.diff_beta,
            "backward-relu": self.passed,
            "backward-add": self.diff_addend,
        }


class BatchNormalization(Standardization, frozen=True, kw_only=True):
    """dst = scale * (src - mean) / sqrt(variance + eps) + shift, with the statistics of each channel."""

    name = "bnorm"
    schema = _standardization_schema(
        "[N, C, pixels]", "[C]", {"N C pixels": "Images, channels, and elements in a channel of an image."}
    )

    def sizes(self) -> dict[str, Size]:
        images, channels, pixels = self.src.tensor.around(1)
        return {"N": images, "C": channels, "pixels": pixels, "eps": float(self.eps)}


class LayerNormalization(Standardization, frozen=True, kw_only=True):
    """dst = scale * (src - mean) / sqrt(variance + eps) + shift, with the statistics of each row."""

    name = "lnorm"
    schema = _standardization_schema(
        "[rows, C]", "[rows]", {"rows": "The product of all axes but the last.", "C": "The last one's size."}
    )

    def sizes(self) -> dict[str, Size]:
        return {"rows": self.variance.elements, "C": self.src.shape[-1], "eps": float(self.eps)}


class GroupNormalization(Standardization, frozen=True, kw_only=True):
    """dst = scale * (src - mean) / sqrt(variance + eps) + shift, with statistics for each group of an image.

    A group is a run of C / G channels.
    """

    name = "gnorm"
    schema = _standardization_schema(
        "[N, C, pixels]",
        "[N, G]",
        {"N C pixels": "Images, channels, and elements in a channel of an image.", "G": "Groups."},
    )

    @property
    def row_view(self) -> tuple[tuple[int, ...], tuple[int, ...]]:
        images, groups = self.variance.shape[:2]
        return (images, groups, math.prod(self.src.shape[1:]) // groups), (images, groups, 1)

    def validate(self) -> None:
        super().validate()
        channels, groups = self.src.shape[1], self.variance.shape[1]
        require(groups and not channels % groups, f"{groups} groups do not divide {channels} channels")

    def sizes(self) -> dict[str, Size]:
        images, channels, pixels = self.src.tensor.around(1)
        return {
            "N": images,
            "C": channels,
            "pixels": pixels,
            "G": self.row_view[1][1],
            "eps": float(self.eps),
        }


class Normalize(FusedOperation, frozen=True, kw_only=True):
    """dst = src / max(the root of the sum of squares along one axis, floor)."""

    name = "normalize"
    schema = Schema(
        tensors={"src dst": TensorSpec("[outer, length, inner]")},
        sizes={
            "outer length inner": "The number of elements ahead of the axis, along it and behind it.",
            "floor": "The least divisor.",
        },
        shared=(quantized("src", "dst"), FUSED),
    )

    src: Operand
    axis: int
    floor: float = 0.0

    def validate(self) -> None:
        super().validate()
        require_axis(self.src.shape, self.axis)

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length) if self.axis else None

    def sizes(self) -> dict[str, Size]:
        outer, length, inner = self.src.tensor.around(self.axis)
        return {"outer": outer, "length": length, "inner": inner, "floor": float(self.floor)}


class LocalResponse(FusedOperation, frozen=True, kw_only=True):
    """dst = src / (bias + alpha * the sum of the squares within the radius) ** beta.

    The window is cut at the edges. benchdnn's alpha has been divided by the size of a whole window.
    """

    name = "lrn"
    schema = Schema(
        tensors={"src diff_src diff_dst dst": TensorSpec("[outer, length, inner], or [outer, D, H, W]")},
        sizes={
            "outer length inner": "The number of elements ahead of the window's axes, along them and behind.",
            "D H W": "The sizes of the window's axes. One that it lacks counts as 1.",
            "bias alpha beta radius": "As in the formula.",
        },
        features={
            "several-axes": "The window has two or three axes, as in benchdnn's WITHIN.",
            "backward": "From src and diff_dst, it computes diff_src.",
        },
        shared=(quantized("src", "dst"), FUSED),
    )

    src: Operand
    axes: tuple[int, ...]  # Up to three neighbours.
    radius: int
    bias: float
    alpha: float
    beta: float
    diff_dst: Operand | None = None

    def validate(self) -> None:
        super().validate()
        for axis in self.axes:
            require_axis(self.src.shape, axis)
        require(self.radius >= 0, "the radius is negative")

    @property
    def flops(self) -> int:
        return self.src.elements * (1 + sum(min(self.src.shape[axis], 2 * self.radius) for axis in self.axes))

    def with_batch(self, length: int) -> Self | None:
        return None if 0 in self.axes else self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        shape, first = self.src.shape, min(self.axes, default=len(self.src.shape))
        parts = shape[:first], (along := [shape[axis] for axis in self.axes]), shape[first + len(along) :]
        return {
            **dict(zip(("outer", "length", "inner"), map(math.prod, parts), strict=True)),
            **dict(zip("DHW", (1, 1, 1, *along)[-3:], strict=True)),
            "bias": float(self.bias),
            "alpha": float(self.alpha),
            "beta": float(self.beta),
            "radius": min(self.radius, max(along, default=0)),
        }

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"several-axes": self.axes[1:], "backward": self.diff_dst}


OPERATIONS = (BatchNormalization, LayerNormalization, GroupNormalization, Normalize, LocalResponse)
