"""dst[..., M, N] = src[..., M, K] x wei[..., K, N] + bias."""

import math
from collections.abc import Callable, Sequence
from typing import ClassVar

from msgspec import Struct

from kernels.descriptors.tensor import DataType, Role, Tensor, Vocabulary, overlaps
from kernels.errors import Invalid


class Operand(Struct, frozen=True):
    dtype: DataType
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None = None  # None is dense and row-major.

    def tensor(self, role: Role, rows: str, columns: str) -> Tensor:
        axes = (*(f"batch{axis}" for axis in range(len(self.shape) - 2)), rows, columns)
        tensor = Tensor(role, self.dtype, axes, self.shape)
        return tensor.strided(self.strides) if self.strides else tensor

    def overlaps_itself(self) -> bool:
        return overlaps(self.shape, self.strides or ())


class Matmul(Struct, frozen=True):
    """All four have one rank. Along a batch axis, and along any axis of the bias, a size of 1 broadcasts."""

    name: ClassVar[str] = "matmul"
    vocabulary: ClassVar[Vocabulary] = Vocabulary(
        tensors={"src": "MK", "wei": "KN", "bias": "MN", "dst": "MN"},
        sizes=("M", "N", "K", "B"),
        features=("bias", "batches", "broadcast", "strides", "empty"),
        tables=("batch_offsets",),
    )

    src: Operand
    wei: Operand
    dst: Operand
    bias: Operand | None = None

    @property
    def depth(self) -> int:
        return self.src.shape[-1]

    @property
    def flops(self) -> int:
        return 2 * math.prod(self.dst.shape) * self.depth

    def validate(self) -> None:
        src, wei, dst = self.src.shape, self.wei.shape, self.dst.shape
        operands = {"src": self.src, "wei": self.wei, "dst": self.dst} | (
            {"bias": self.bias} if self.bias else {}
        )
        if len(dst) < 2 or any(len(operand.shape) != len(dst) for operand in operands.values()):
            raise Invalid("the tensors need the same number of axes, and at least two")
        if src[-1] != wei[-2]:
            raise Invalid(f"src has {src[-1]} columns, and wei has {wei[-2]} rows")
        if dst[-2:] != (src[-2], wei[-1]):
            raise Invalid(f"dst must be {src[-2]}x{wei[-1]}, not {dst[-2]}x{dst[-1]}")
        for axis, (a, b, c) in enumerate(zip(src[:-2], wei, dst, strict=False)):
            if {a, b} - {1} != {c} - {1}:
                raise Invalid(f"along batch axis {axis}, sizes {a} and {b} do not broadcast to {c}")
        if self.bias and any(size not in (1, full) for size, full in zip(self.bias.shape, dst, strict=True)):
            raise Invalid("the bias does not broadcast to dst")
        for name, operand in operands.items():
            if operand.strides and len(operand.strides) != len(dst):
                raise Invalid(f"{name} has {len(dst)} axes and {len(operand.strides)} strides")
            if operand.overlaps_itself():
                raise Invalid(f"the strides of {name} put two of its elements in one place")

    def tensors(self) -> dict[str, Tensor]:
        return {
            "src": self.src.tensor(Role.INPUT, "M", "K"),
            "wei": self.wei.tensor(Role.INPUT, "K", "N"),
            **({"bias": self.bias.tensor(Role.INPUT, "M", "N")} if self.bias else {}),
            "dst": self.dst.tensor(Role.OUTPUT, "M", "N"),
        }

    def features(self) -> frozenset[str]:
        *batch, _, columns = self.dst.shape
        one_row = (1,) * (len(batch) + 1) + (columns,)
        has = {
            "bias": self.bias is not None,
            "batches": math.prod(batch) > 1,
            "broadcast": any(list(operand.shape[:-2]) != batch for operand in (self.src, self.wei))
            or (self.bias is not None and self.bias.shape != one_row),
            "strides": not all(tensor.is_dense for tensor in self.tensors().values()),
            "empty": self.flops == 0,
        }
        return frozenset(feature for feature, present in has.items() if present)

    def sizes(self) -> dict[str, int | float]:
        *batch, rows, columns = self.dst.shape
        return {"M": rows, "N": columns, "K": self.depth, "B": math.prod(batch)}

    def layouts(self) -> frozenset[str]:
        return frozenset()

    def tables(self) -> dict[str, Callable[[], Sequence[int]]]:
        return {"batch_offsets": self._batch_offsets}

    def _batch_offsets(self) -> list[int]:
        """For each matrix of dst, where its src, wei, bias and dst start."""
        tensors, rank = self.tensors(), len(self.dst.shape)
        steps = [tensors[name].steps if name in tensors else (0,) * rank for name in self.vocabulary.tensors]
        rows = [[0] * len(steps)]
        for axis, size in enumerate(self.dst.shape[:-2]):
            rows = [
                [at + i * step[axis] for at, step in zip(row, steps, strict=True)]
                for row in rows
                for i in range(size)
            ]
        return [at for row in rows for at in row]
