"""Scaled dot-product attention."""

import math
from enum import StrEnum
from typing import Self

from kernels.descriptors.dropout import DROPOUT
from kernels.descriptors.fused import FUSED, FusedOperation
from kernels.descriptors.operation import Operand, Size, require
from kernels.descriptors.schema import Schema, TensorSpec
from kernels.descriptors.tensor import DataType

_AXES = ("batch", "head", "row", "column")


class Causal(StrEnum):
    TOP_LEFT = "causal_top_left"
    BOTTOM_RIGHT = "causal_bottom_right"


class Attention(FusedOperation, frozen=True, kw_only=True):
    """dst = softmax(query x key * scale + mask) x value, for each head.

    A row in which every key is masked gives zeros. Dropout applies to the softmax, and not to dst.
    """

    name = "sdpa"
    schema = Schema(
        tensors={
            "query diff_query": TensorSpec("[B, H, SQ, D]", _AXES),
            "key diff_key": TensorSpec("[B, HK, D, SK], and so already transposed.", _AXES),
            "value diff_value": TensorSpec("[B, HK, SK, DV]", _AXES),
            "mask": TensorSpec("It broadcasts to [B, H, SQ, SK], and may hold -inf.", _AXES, DataType.F32),
            "diff_dst dst": TensorSpec("[B, H, SQ, DV]", _AXES),
        },
        sizes={
            "B": "The product of all axes ahead of the heads.",
            "H HK": "The heads of query, and those of key.",
            "SQ SK": "Queries and keys.",
            "D DV": "The length of a query or a key, and of a value.",
            "scale": "1 / sqrt(D).",
            "diagonal": "Under a causal mask, query q sees key k if k <= q + diagonal.",
        },
        features={
            "shared-heads": "HK is below H. Head h then uses the key and value of head h / (H / HK).",
            "broadcast": "key or value is shared along a batch axis, or they differ in their heads.",
            "mask": "There is a mask.",
            "causal_top_left causal_bottom_right": "There is a causal mask. Its diagonal is 0, or SK - SQ.",
            "backward": "From query, key, value and diff_dst, it computes the gradients of the first three.",
        },
        shared=(DROPOUT, FUSED),
    )

    query: Operand
    key: Operand
    value: Operand
    mask: Operand | None = None
    causal: Causal | None = None
    diff_dst: Operand | None = None
    diff_key: Operand | None = None
    diff_value: Operand | None = None

    @property
    def scores(self) -> tuple[int, ...]:
        """Their shape."""
        return *self.query.shape[:-1], self.key.shape[-1]

    @property
    def scale(self) -> float:
        return 1 / math.sqrt(max(1, self.query.shape[-1]))

    @property
    def diagonal(self) -> int:
        """Without a causal mask, one that hides nothing."""
        *_, queries, keys = self.scores
        return {Causal.TOP_LEFT: 0, Causal.BOTTOM_RIGHT: keys - queries, None: keys}[self.causal]

    @property
    def flops(self) -> int:
        forward = 2 * math.prod(self.scores) * (self.query.shape[-1] + self.value.shape[-1])
        return 3 * forward if self.diff_dst else forward

    def validate(self) -> None:
        super().validate()
        query, key, value = self.query.shape, self.key.shape, self.value.shape
        has_axes = len(query) == len(key) == len(value) >= 4
        require(has_axes, "the tensors need the same number of axes, and at least four")
        reason = f"a query has {query[-1]} elements, and a key has {key[-2]}; the keys are given transposed"
        require(query[-1] == key[-2], reason)
        require(key[-1] == value[-2], f"there are {key[-1]} keys and {value[-2]} values")
        for shared in (self.key, self.value):
            for own, size in zip(shared.shape[:-2], query, strict=False):
                reason = f"the {own} of {shared.name} does not divide the {size} of query"
                require(own == size or (own and not size % own), reason)

    def with_batch(self, length: int) -> Self | None:
        return self._along_first_axis(length)

    def sizes(self) -> dict[str, Size]:
        *batch, heads, queries, keys = self.scores
        lengths = {"D": self.query.shape[-1], "DV": self.value.shape[-1]}
        counts = {"B": math.prod(batch), "H": heads, "HK": self.key.shape[-3], "SQ": queries, "SK": keys}
        return {**counts, **lengths, "scale": self.scale, "diagonal": self.diagonal}

    def feature_flags(self) -> dict[str, object]:
        query, key, value = (operand.shape[:-2] for operand in (self.query, self.key, self.value))
        return super().feature_flags() | {
            "shared-heads": key[-1] != query[-1],
            "broadcast": key[:-1] != query[:-1] or key != value,
            "mask": self.mask,
            str(self.causal): self.causal,
            "backward": self.diff_dst,
        }


def attention_axes(rank: int) -> tuple[str, ...]:
    return (*(f"batch{axis}" for axis in range(rank - len(_AXES))), *_AXES)[-rank:]


OPERATIONS = (Attention,)
