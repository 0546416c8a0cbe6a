"""Operations whose result can go through post-ops and into a quantised type."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from typing import Self

from kernels.descriptors.dropout import Dropout, dropout_sizes
from kernels.descriptors.operation import Operand, Operation, Size, require
from kernels.descriptors.post_ops import (
    BENCHDNN_FUNCTIONS,
    BENCHDNN_OPERATORS,
    BinaryPostOp,
    PostOp,
    SumPostOp,
    Unary,
)
from kernels.descriptors.schema import STORAGE, Schema, TensorSpec, numbered
from kernels.descriptors.tensor import DataType, Rounding

NAMED_POST_OPS = 4  # A manifest has names for so many.


def _of_each(suffix: str = "") -> str:
    return numbered("post_op{}" + suffix, NAMED_POST_OPS)


FUSED = Schema(
    tensors={
        _of_each(): TensorSpec("The second operand of a binary post-op.", is_broadcast=True),
        _of_each("_condition"): TensorSpec("Where a select post-op keeps the result.", (), DataType.S8, True),
    },
    sizes={
        "post_ops": "How many post-ops follow the operation.",
        _of_each("_kind"): "The post-op's name, such as 'relu'; '' where there is none.",
        _of_each("_alpha"): "A function's alpha, or the scale of a sum.",
        _of_each("_beta"): "A function's beta, or the zero point of a sum.",
    },
    features={
        " ".join(f"post-op:{name}" for name in BENCHDNN_FUNCTIONS): "That function is applied to the result.",
        " ".join(f"post-op:{name}" for name in BENCHDNN_OPERATORS): "The result is combined with a tensor.",
        "post-op:sum": "What the result's buffer held before is added.",
        "post-op-chain": "There are several post-ops, which apply in order.",
        "sum-type": "A sum post-op reads the result's buffer as another type of the same size.",
        "in-place": "A source and the result are one buffer.",
        "round-down round-away": "An integer result is rounded down, or with halves away from zero.",
    },
    shared=(STORAGE,),
)


class Scaling(StrEnum):
    """How each of the result's scales is computed from the largest magnitude of the elements it serves."""

    MX = "mx"  # The largest power of two up to that, over the same of the result's highest number.
    DYNAMIC = "dynamic_fp"  # That over the result's highest number, but no less than its own type's epsilon.


COMPUTED_SCALES = Schema(
    features={
        "scales:mx scales:dynamic_fp": "dst_scales is an output, computed by that rule of benchdnn. "
        "dst then saturates."
    }
)


class FusedOperation(Operation, frozen=True, kw_only=True):
    """Its numbers go through dropout and post-ops, and then get the result's scale and zero point."""

    result: Operand
    post_ops: tuple[PostOp, ...] = ()
    rounding: Rounding = Rounding.NEAREST_EVEN  # To an integer type.
    dropout: Dropout | None = None
    scaling: Scaling | None = None

    def own_operands(self) -> list[Operand]:
        """All but the result and those of the post-ops: by default its other fields' operands, in order."""
        fields = (getattr(self, name) for name in self.__struct_fields__ if name != "result")
        values = (value for field in fields for value in (field if isinstance(field, tuple) else [field]))
        return [value for value in values if isinstance(value, Operand)]

    def operands(self) -> Iterable[Operand | None]:
        binaries = [step for step in self.post_ops if isinstance(step, BinaryPostOp)]
        sides = (operand for step in binaries for operand in (step.operand, step.condition))
        return *self.own_operands(), self.dropout.mask if self.dropout else None, *sides, self.result

    @property
    def flops(self) -> int:
        return max(tensor.elements for tensor in self.tensors.values())

    def validate(self) -> None:
        for step in self._sums():
            reason = f"sum cannot read {self.result.dtype} as {step.dtype}, which has another size"
            require(step.dtype.bits == self.result.dtype.bits, reason)
        if self.scaling and (scale := self.result.scale):
            is_mx = self.scaling is Scaling.MX
            is_fit = is_mx == (scale.dtype is DataType.E8M0) and not scale.dtype.is_integer
            require(is_fit, f"{self.scaling} scales cannot be {scale.dtype}")

    def feature_flags(self) -> dict[str, object]:
        is_rounded = self.result.dtype.is_rounded and self.rounding is not Rounding.NEAREST_EVEN
        return super().feature_flags() | {
            **{f"post-op:{step.kind}": True for step in self.post_ops},
            "post-op-chain": len(self.post_ops) > 1,
            "sum-type": any(step.dtype is not self.result.dtype for step in self._sums()),
            "in-place": any(operand.alias for operand in self.buffers),
            f"round-{self.rounding}": is_rounded,
            "dropout": self.dropout,
            f"scales:{self.scaling}": self.scaling,
        }

    def attributes(self) -> Sequence[object]:
        draws = dropout_sizes(self.dropout).values() if self.dropout else ()
        return [*((step.kind, *_parameters(step)) for step in self.post_ops), *draws]

    def _along_first_axis(self, length: int, *shared: Operand) -> Self | None:
        """For `with_batch`, where the result's first axis is the batch. The `shared` operands lack it."""
        # With a length of 1, nothing tells an operand that has it from one that is broadcast.
        if self.result.shape[:1] < (2,) or self.dropout:
            return None
        own = [operand for operand in self.own_operands() if operand not in shared]
        batched = [operand for operand in (*own, self.result) if operand.shape[:1] == self.result.shape[:1]]
        others = (operand for operand in self.operands() if operand and operand not in (*batched, *shared))
        return (
            None if any(each.shape[:1] > (1,) for each in others) else self._with_outermost(length, *batched)
        )

    def shared_sizes(self) -> dict[str, Size]:
        """Those of `FUSED` and `DROPOUT`."""
        sizes: dict[str, Size] = {"post_ops": len(self.post_ops), **dropout_sizes(self.dropout)}
        for number in range(NAMED_POST_OPS):
            step = self.post_ops[number] if number < len(self.post_ops) else None
            sizes[f"post_op{number}_kind"] = step.kind if step else ""
            sizes[f"post_op{number}_alpha"], sizes[f"post_op{number}_beta"] = _parameters(step)
        return sizes

    def _sums(self) -> Iterator[SumPostOp]:
        return (step for step in self.post_ops if isinstance(step, SumPostOp))


def _parameters(step: PostOp | None) -> tuple[float, float]:
    if isinstance(step, Unary):
        return float(step.alpha), float(step.beta)
    return (float(step.scale), float(step.zero)) if isinstance(step, SumPostOp) else (0.0, 0.0)


INT32 = Schema(
    features={
        "int32": "All tensors are s32 or bool, and so is the arithmetic. It wraps around, a division rounds "
        "down, and one by zero gives 0."
    }
)
