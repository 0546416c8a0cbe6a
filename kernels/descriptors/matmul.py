"""The matrix product."""

import itertools
import math
import operator
from collections.abc import Sequence
from functools import cached_property
from typing import Self

from msgspec.structs import replace

from kernels.descriptors.dropout import DROPOUT
from kernels.descriptors.fused import COMPUTED_SCALES, FUSED
from kernels.descriptors.operation import Operand, Size, require, require_broadcast
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType, Role, Tensor

PLAIN_TYPES = frozenset({DataType.F32, DataType.F16, DataType.BF16})
_PLAIN_FEATURES = frozenset({"bias", "batches", "broadcast", "strides", "empty"})


class Matmul(SumOfProducts, frozen=True, kw_only=True):
    """dst[..., M, N] = src[..., M, K] x wei[..., K, N] + bias.

    All four have one rank. Along a batch axis, and along any axis of the bias, a size of 1 broadcasts.
    """

    name = "matmul"
    schema = Schema(
        tensors={
            "src": TensorSpec("[..., M, K]", "MK"),
            "wei": TensorSpec("[..., K, N]", "KN"),
            "bias": TensorSpec("[N], unless it is broadcast in another way.", "MN", is_broadcast=True),
            "dst": TensorSpec("[..., M, N]", "MN"),
        },
        sizes={"M N K": "Rows, columns, and terms in a sum.", "B": "The number of matrices in dst."},
        features={
            "bias": "There is a bias.",
            "batches": "B is above 1. The matrices follow each other.",
            "broadcast": "src or wei is shared along a batch axis, or the bias is not one row.",
        },
        tables={"batch_offsets": "For each matrix of dst, where its src, wei, bias and dst start."},
        shared=(quantized("src", "wei", "dst"), COMPUTED_SCALES, DROPOUT, FUSED),
    )

    @classmethod
    def of(cls, src: Tensor, wei: Tensor, dst: Tensor, bias: Tensor | None = None) -> "Matmul":
        """Without attributes. The tensors get their roles and the names of their axes here."""

        def operand(name: str, tensor: Tensor, axes: str, role: Role = Role.INPUT) -> Operand:
            return Operand(name, replace(tensor, role=role, axes=matrix_axes(len(tensor.shape), *axes)))

        return cls(
            first=operand("src", src, "MK"),
            second=operand("wei", wei, "KN"),
            bias=operand("bias", bias, "MN") if bias else None,
            result=operand("dst", dst, "MN", Role.OUTPUT),
        )

    @property
    def depth(self) -> int:
        return self.first.shape[-1]

    @cached_property
    def is_plain(self) -> bool:
        """Whether it is on f32, f16 and bf16 alone, and has no attribute and no blocked layout."""
        is_float = all(tensor.dtype in PLAIN_TYPES for tensor in self.tensors.values())
        return is_float and self.features <= _PLAIN_FEATURES

    def outer_scales(self) -> tuple[Operand | None, Operand | None]:
        src, wei = self.first.scale, self.second.scale
        return src if src and src.shape[-1] == 1 else None, wei if wei and wei.shape[-2] == 1 else None

    def validate(self) -> None:
        super().validate()
        src, wei, dst = self.first.shape, self.second.shape, self.result.shape
        ranks = {len(operand.shape) for operand in self.own_operands()}
        is_alike = len(dst) >= 2 and ranks == {len(dst)}
        require(is_alike, "the tensors need the same number of axes, and at least two")
        require(src[-1] == wei[-2], f"src has {src[-1]} columns, and wei has {wei[-2]} rows")
        require(dst[-2:] == (src[-2], wei[-1]), f"dst must be {src[-2]}x{wei[-1]}, not {dst[-2]}x{dst[-1]}")
        for axis, (a, b, c) in enumerate(zip(src[:-2], wei, dst, strict=False)):
            reason = f"along batch axis {axis}, sizes {a} and {b} do not broadcast to {c}"
            require({a, b} - {1} == {c} - {1}, reason)
        if self.bias:
            require_broadcast(self.bias, self.result)

    def feature_flags(self) -> dict[str, object]:
        *batch, _, columns = self.result.shape
        is_shared = any(list(factor.shape[:-2]) != batch for factor in (self.first, self.second))
        return super().feature_flags() | {
            "batches": math.prod(batch) > 1,
            "broadcast": is_shared or (self.bias and self.bias.shape != (*[1] * len(batch), 1, columns)),
        }

    def with_batch(self, length: int) -> Self | None:
        """That of its first axis, or else of its rows."""
        return self._along_first_axis(length, *([] if self.result.shape[2:] else [self.second]))

    def sizes(self) -> dict[str, Size]:
        *batch, rows, columns = self.result.shape
        return {"M": rows, "N": columns, "K": self.depth, "B": math.prod(batch)}

    def table(self, name: str) -> Sequence[int]:
        operands, rank = (self.first, self.second, self.bias, self.result), len(self.result.shape)
        steps = [operand.tensor.steps if operand else (0,) * rank for operand in operands]
        batch = itertools.product(*map(range, self.result.shape[:-2]))
        return [sum(map(operator.mul, index, step)) for index in batch for step in steps]


def matrix_axes(rank: int, rows: str, columns: str) -> tuple[str, ...]:
    return (*(f"batch{axis}" for axis in range(rank - 2)), rows, columns)


def product_shape(src: Sequence[int], wei: Sequence[int]) -> tuple[int, ...]:
    return (*(b if a == 1 else a for a, b in zip(src[:-2], wei, strict=False)), src[-2], wei[-1])


OPERATIONS = (Matmul,)
