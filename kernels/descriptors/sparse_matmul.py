"""The product of a sparse and a dense matrix."""

from enum import StrEnum
from typing import Self

from kernels.descriptors.fused import FUSED
from kernels.descriptors.operation import Operand, Size
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.schema import Schema, TensorSpec, quantized
from kernels.descriptors.tensor import DataType


class Encoding(StrEnum):
    CSR = "csr"
    COO = "coo"


class SparseMatmul(SumOfProducts, frozen=True, kw_only=True):
    """dst[M, N] = src[M, K] x wei[K, N] + bias, where one factor stores only some of its elements.

    That factor's tensor lists them by rows, and within a row by columns. None is listed twice.
    """

    name = "sparse_matmul"
    schema = Schema(
        tensors={
            "src": TensorSpec("[M, K], or [stored]", "MK"),
            "wei": TensorSpec("[K, N], or [stored]", "KN"),
            "bias": TensorSpec("[N], unless it is broadcast in another way.", "MN", is_broadcast=True),
            "rows columns": TensorSpec("Where the stored elements lie.", dtype=DataType.S32),
            "dst": TensorSpec("[M, N]", "MN"),
        },
        sizes={
            "M N K": "Rows, columns, and terms in a dense sum.",
            "stored": "The sparse factor's elements.",
        },
        features={
            "bias": "There is a bias.",
            "sparse-src sparse-wei": "That factor is the sparse one.",
            "coo": "`rows` has each element's row.",
            "csr": "`rows` says at which element each row starts, and then how many there are.",
        },
        shared=(quantized("src", "wei", "dst"), FUSED),
    )

    encoding: Encoding

    @property
    def is_src_sparse(self) -> bool:
        return len(self.first.shape) == 1

    @property
    def values(self) -> Operand:
        return self.first if self.is_src_sparse else self.second

    @property
    def sparse_shape(self) -> tuple[int, int]:
        rows, columns = self.result.shape
        return (rows, self.second.shape[0]) if self.is_src_sparse else (self.first.shape[1], columns)

    @property
    def rows(self) -> Operand:
        count = self.sparse_shape[0] + 1 if self.encoding is Encoding.CSR else self.values.elements
        return Operand.input("rows", DataType.S32, count)

    @property
    def columns(self) -> Operand:
        return Operand.input("columns", DataType.S32, self.values.elements)

    @property
    def depth(self) -> int:
        """In the mean."""
        return -(-self.values.elements // max(1, self.sparse_shape[0 if self.is_src_sparse else 1]))

    @property
    def sums_integers(self) -> bool:
        return False

    def outer_scales(self) -> tuple[Operand | None, Operand | None]:
        src, wei = (
            each.scale if each.scale and each.scale.elements == 1 else None
            for each in (self.first, self.second)
        )
        return src and src.reshaped(1, 1), wei and wei.reshaped(1, 1)

    def own_operands(self) -> list[Operand]:
        return [*super().own_operands(), self.rows, self.columns]

    def with_batch(self, length: int) -> Self | None:
        """That of a dense src's rows."""
        shared = self.second, self.rows, self.columns
        return None if self.is_src_sparse else self._along_first_axis(length, *shared)

    def sizes(self) -> dict[str, Size]:
        terms = self.sparse_shape[1 if self.is_src_sparse else 0]
        return {
            "M": self.result.shape[0],
            "N": self.result.shape[1],
            "K": terms,
            "stored": self.values.elements,
        }

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {f"sparse-{self.values.name}": True, self.encoding: True}


OPERATIONS = (SparseMatmul,)
