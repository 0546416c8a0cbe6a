"""Operations that look at whole axes: reductions, and the largest elements of rows."""

import math
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Self

from kernels.descriptors.fused import FUSED, INT32, FusedOperation
from kernels.descriptors.operation import Operand, Operation, Size, require, require_broadcast
from kernels.descriptors.schema import EMPTY, Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType


class Statistic(StrEnum):
    """reduce.cl numbers the first seven in this order."""

    SUM = "sum"
    MAX = "max"
    MIN = "min"
    MUL = "mul"
    MEAN = "mean"
    ARGMAX = "argmax"
    ARGMIN = "argmin"
    NORM_MAX = "norm_lp_max"
    NORM_SUM = "norm_lp_sum"
    POWER_MAX = "norm_lp_power_p_max"
    POWER_SUM = "norm_lp_power_p_sum"

    @property
    def is_norm(self) -> bool:
        return self.startswith("norm")

    @property
    def is_position(self) -> bool:
        return self.startswith("arg")


class Reduction(FusedOperation, frozen=True, kw_only=True):
    """A statistic of src along the axes where the size of dst is 1."""

    name = "reduction"
    schema = Schema(
        tensors={"src": TensorSpec("Any shape."), "dst": TensorSpec("The same, with 1 along reduced axes.")},
        sizes={
            "length": "The number of elements that go into one of dst.",
            "inner": "The number of elements behind the last reduced axis.",
            "algorithm": "The statistic's feature, as a string.",
            "p eps": "Of a norm.",
        },
        features={
            "sum max min mul mean": "That statistic.",
            "argmax argmin": "The extreme's first position among the reduced elements, in row-major order.",
            "norm_lp_max norm_lp_sum": "The p-th root of max(s, eps), or of s + eps; s sums |src|^p.",
            "norm_lp_power_p_max norm_lp_power_p_sum": "The same without the root.",
            "separate-axes": "A kept axis lies between reduced ones. Else src is [outer, length, inner].",
        },
        shared=(INT32, quantized("src", "dst"), FUSED),
    )

    statistic: Statistic
    src: Operand
    power: float = 1.0
    eps: float = 0.0
    int32: bool = False

    @property
    def axes(self) -> tuple[int, ...]:
        return tuple(axis for axis, size in enumerate(self.src.shape) if size != self.result.shape[axis])

    @property
    def length(self) -> int:
        return math.prod(self.src.shape[axis] for axis in self.axes)

    def validate(self) -> None:
        super().validate()
        require_broadcast(self.result, self.src)
        if self.statistic.is_norm:
            is_valid = not self.src.dtype.is_integer and self.power >= 1
            require(is_valid, "a norm needs a floating-point source, and p of at least 1")
        has_identity = self.statistic in (Statistic.SUM, Statistic.MUL) or not self.result.elements
        require(self.length or has_identity, f"there is no {self.statistic} of no elements")

    def with_batch(self, length: int) -> Self | None:
        return None if 0 in self.axes else self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        inner = math.prod(self.src.shape[max(self.axes, default=-1) + 1 :])
        norm = {"p": float(self.power), "eps": float(self.eps)}
        return {"length": self.length, "inner": inner, "algorithm": self.statistic.value, **norm}

    def feature_flags(self) -> dict[str, object]:
        between = self.result.shape[min(self.axes, default=0) : max(self.axes, default=0)]
        own = {self.statistic: True, "separate-axes": math.prod(between) > 1, "int32": self.int32}
        return super().feature_flags() | own

    def attributes(self) -> Sequence[object]:
        return *super().attributes(), self.axes


class TopK(Operation, frozen=True):
    """The k largest elements along the last axis, from the largest down.

    Of equal ones the earlier comes first.
    """

    name = "top_k"
    schema = Schema(
        tensors={
            "src": TensorSpec("[rows, width]"),
            "indices": TensorSpec("[rows, k]: where each value stood.", dtype=DataType.S32),
            "values": TensorSpec("[rows, k]"),
        },
        sizes={"rows width k": "As in the shapes."},
        shared=(EMPTY,),
    )

    src: Operand
    k: int

    def operands(self) -> Iterable[Operand | None]:
        shape = (*self.src.shape[:-1], self.k)
        values = Operand.output("values", self.src.dtype, *shape)
        return self.src, values, Operand.output("indices", DataType.S32, *shape)

    def validate(self) -> None:
        shape = self.src.shape
        require(shape and 0 < self.k <= shape[-1], f"k is {self.k}, for the shape {list(shape)}")

    def with_batch(self, length: int) -> Self | None:
        return self._with_outermost(length, self.src) if self.src.shape[1:] else None

    def sizes(self) -> dict[str, Size]:
        return {"rows": math.prod(self.src.shape[:-1]), "width": self.src.shape[-1], "k": self.k}


OPERATIONS = (Reduction, TopK)
