"""Pooling."""

import math
from enum import StrEnum
from typing import Self

from kernels.descriptors.fused import FUSED, FusedOperation
from kernels.descriptors.operation import Operand, Size
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.windows import IMAGE_AXES, WINDOWS, Window, window_features, window_sizes


class PoolAlgorithm(StrEnum):
    """pool.cl numbers the first three in this order."""

    MAX = "max"
    MEAN_INSIDE = "avg_np"
    MEAN_WITH_PADDING = "avg_p"
    ROOT_MEAN_SQUARE = "rms"


class Pool(FusedOperation, frozen=True, kw_only=True):
    """The maximum or a mean of each window of each channel."""

    name = "pool"
    schema = Schema(
        tensors={
            "src diff_src": TensorSpec("[N, C, ID, IH, IW]", IMAGE_AXES),
            "diff_dst dst": TensorSpec("[N, C, OD, OH, OW]", IMAGE_AXES),
        },
        sizes={"N": "Images.", "C": "Channels.", "algorithm": "One of the first four features, as a string."},
        features={
            "max": "The maximum. Of equal values the first wins. Padding alone gives the lowest number.",
            "avg_np": "The mean of the taps inside the image.",
            "avg_p": "The mean of all taps, with the padding as zeros.",
            "rms": "The root of the mean square of the taps inside the image. It has no backward pass.",
            "backward": "From diff_dst, and for the maximum from src too, it computes diff_src.",
        },
        shared=(WINDOWS, quantized("src", "dst"), FUSED),
    )

    algorithm: PoolAlgorithm
    spatial: tuple[Window, ...]
    src: Operand | None
    diff_dst: Operand | None = None

    @property
    def flops(self) -> int:
        return (self.diff_dst or self.result).elements * math.prod(window.taps for window in self.spatial)

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        images, channels = self.result.shape[:2]
        return {"N": images, "C": channels, "algorithm": self.algorithm.value, **window_sizes(self.spatial)}

    def feature_flags(self) -> dict[str, object]:
        own = {self.algorithm: True, "backward": self.diff_dst}
        return super().feature_flags() | window_features(self.spatial) | own


OPERATIONS = (Pool,)
