"""Operations in which an element of the result comes from one element of each source."""

from collections.abc import Iterable, Sequence
from typing import Self

from kernels.descriptors.dropout import DROPOUT
from kernels.descriptors.fused import FUSED, INT32, FusedOperation
from kernels.descriptors.operation import Operand, Operation, Size, require, require_broadcast
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.schema import EMPTY, Schema, TensorSpec, numbered, quantized
from kernels.descriptors.tensor import DataType

NAMED_SOURCES = 8  # A manifest has names for so many sources of a sum or a concatenation.


class Eltwise(FusedOperation, frozen=True, kw_only=True):
    """dst = function(src), for each element."""

    name = "eltwise"
    schema = Schema(
        tensors={"src diff_src diff_dst dst": TensorSpec("All have one shape.")},
        sizes={"algorithm": "The function's feature, as a string.", "alpha beta": "Its parameters."},
        features={
            " ".join(Function): "That function.",
            "backward": "From src and diff_dst, it computes diff_src.",
            "backward-from-dst": "It is given dst in place of src.",
        },
        shared=(INT32, quantized("src", "dst"), DROPOUT, FUSED),
    )

    step: Unary
    data: Operand
    diff_dst: Operand | None = None
    from_dst: bool = False  # Whether the gradient's `data` is the function's value, and not its argument.
    int32: bool = False

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        return {"algorithm": self.step.kind, "alpha": float(self.step.alpha), "beta": float(self.step.beta)}

    def feature_flags(self) -> dict[str, object]:
        backward = {"backward": self.diff_dst, "backward-from-dst": self.from_dst}
        return {**super().feature_flags(), self.step.kind: True, "int32": self.int32, **backward}


class Binary(FusedOperation, frozen=True, kw_only=True):
    """dst = src (operator) src1, for each element."""

    name = "binary"
    schema = Schema(
        tensors={
            "src src1": TensorSpec("They have the rank of dst.", is_broadcast=True),
            "src2": TensorSpec("Where select takes src.", dtype=DataType.S8, is_broadcast=True),
            "dst": TensorSpec("Any shape."),
        },
        sizes={"algorithm": "The operator's feature, as a string."},
        features={
            " ".join(Operator): "That operator.",
            "broadcast": "A source has a size of 1 where dst has not. Use its layout table.",
        },
        shared=(INT32, quantized("src", "src1", "src2", "dst"), FUSED),
    )

    operator: Operator
    first: Operand
    second: Operand
    condition: Operand | None = None
    int32: bool = False

    def validate(self) -> None:
        super().validate()
        for source in self.own_operands():
            require_broadcast(source, self.result)

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        return {"algorithm": self.operator.value}

    def feature_flags(self) -> dict[str, object]:
        is_broadcast = any(source.shape != self.result.shape for source in self.own_operands())
        return super().feature_flags() | {self.operator: True, "broadcast": is_broadcast, "int32": self.int32}


class Prelu(FusedOperation, frozen=True, kw_only=True):
    """dst = src where that is above 0, and else src * wei."""

    name = "prelu"
    schema = Schema(
        tensors={
            "wei diff_wei": TensorSpec("They have the rank of src.", is_broadcast=True),
            "src diff_src diff_dst dst": TensorSpec("All have one shape."),
        },
        features={
            "broadcast": "wei has a size of 1 where src has not. Use its layout table.",
            "backward": "From src, wei and diff_dst, it computes diff_src and diff_wei.",
        },
        shared=(FUSED,),
    )

    src: Operand
    weights: Operand
    diff_dst: Operand | None = None
    diff_weights: Operand | None = None

    def validate(self) -> None:
        super().validate()
        require_broadcast(self.weights, self.src)

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def feature_flags(self) -> dict[str, object]:
        own = {"broadcast": self.weights.shape != self.src.shape, "backward": self.diff_dst}
        return super().feature_flags() | own


class Reorder(FusedOperation, frozen=True, kw_only=True):
    """Copies src into the type and the layout of dst."""

    name = "reorder"
    schema = Schema(
        tensors={
            "s8s8_comp zp_comp": TensorSpec(
                "-128 and -1 times the sums of dst along their axes of size 1.", (), DataType.S32, True
            ),
            "src dst": TensorSpec("Both have one shape."),
        },
        features={"compensation": "It computes s8s8_comp or zp_comp too."},
        shared=(INT32, quantized("src", "dst"), FUSED),
    )

    src: Operand
    compensations: tuple[tuple[Operand, int], ...] = ()  # Each with the factor of its sums.
    int32: bool = False

    def own_operands(self) -> list[Operand]:
        return [self.src, *(output for output, _ in self.compensations)]

    def with_batch(self, length: int) -> Self | None:
        return None if self.compensations else self._along_first_axis(length)

    def feature_flags(self) -> dict[str, object]:
        return super().feature_flags() | {"compensation": self.compensations, "int32": self.int32}


class WeightedSum(FusedOperation, frozen=True, kw_only=True):
    """dst = weight0 * src0 + weight1 * src1 + ..., for each element."""

    name = "sum"
    schema = Schema(
        tensors={f"{numbered('src{}', NAMED_SOURCES)} dst": TensorSpec("All have one shape.")},
        sizes={
            "sources": "How many there are.",
            numbered("weight{}", NAMED_SOURCES): "That of a source, and 0 where there is none.",
        },
        shared=(FUSED,),
    )

    sources: tuple[Operand, ...]
    weights: tuple[float, ...]

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        weights = (*self.weights, *[0.0] * NAMED_SOURCES)[:NAMED_SOURCES]
        return {"sources": len(self.sources), **{f"weight{n}": float(w) for n, w in enumerate(weights)}}

    def attributes(self) -> Sequence[object]:
        return *super().attributes(), *self.weights[NAMED_SOURCES:]


class Count(Operation, frozen=True):
    """dst = 0, 1, 2 and so on."""

    name = "count"
    schema = Schema(
        tensors={"dst": TensorSpec("[length]")}, sizes={"length": "The number of elements."}, shared=(EMPTY,)
    )

    length: int

    def operands(self) -> Iterable[Operand | None]:
        return (Operand.output("dst", DataType.S32, self.length),)

    def validate(self) -> None:
        require(self.length >= 0, f"the length is {self.length}")

    def sizes(self) -> dict[str, Size]:
        return {"length": self.length}


OPERATIONS = (Eltwise, Binary, Prelu, Reorder, WeightedSum, Count)
