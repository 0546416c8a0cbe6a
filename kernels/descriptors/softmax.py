"""Softmax, and its logarithm."""

from typing import Self

from kernels.descriptors.dropout import DROPOUT
from kernels.descriptors.fused import FUSED, FusedOperation
from kernels.descriptors.operation import Operand, Size, require_axis
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType


class Softmax(FusedOperation, frozen=True, kw_only=True):
    """Along one axis, dst = exp(src) / the sum of exp(src)."""

    name = "softmax"
    schema = Schema(
        tensors={
            "factor": TensorSpec("It multiplies the result.", dtype=DataType.F32, is_broadcast=True),
            "src diff_src diff_dst dst": TensorSpec("[outer, length, inner]"),
        },
        sizes={
            "outer length inner": "The number of elements ahead of the axis, along it and behind it.",
            "beta": "It multiplies src.",
        },
        features={
            "logarithm": "The result is the logarithm of the softmax.",
            "beta": "beta is not 1.",
            "factor": "There is a factor. benchdnn calls it the scale of src.",
            "backward": "From dst and diff_dst, it computes diff_src.",
        },
        shared=(quantized("src", "dst"), DROPOUT, FUSED),
    )

    data: Operand  # The source; in the backward pass, the forward result.
    axis: int
    logarithm: bool = False
    beta: float = 1.0
    factor: Operand | None = None
    diff_dst: Operand | None = None

    def validate(self) -> None:
        super().validate()
        require_axis(self.data.shape, self.axis)

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length) if self.axis else None

    def sizes(self) -> dict[str, Size]:
        outer, length, inner = self.data.tensor.around(self.axis)
        return {"outer": outer, "length": length, "inner": inner, "beta": float(self.beta)}

    def feature_flags(self) -> dict[str, object]:
        own = {"logarithm": self.logarithm, "beta": self.beta != 1, "factor": self.factor}
        return {**super().feature_flags(), **own, "backward": self.diff_dst}


OPERATIONS = (Softmax,)
