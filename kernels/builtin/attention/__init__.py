"""Attention. The general kernel writes the scores out, and the fused one does not."""

import math

from msgspec.structs import replace

from kernels.builtin.attention.fused import FusedAttention
from kernels.builtin.matrix.contractions import MatrixContractions
from kernels.builtin.matrix.units import FactorTypes, common_half_type
from kernels.builtin.steps.builder import PlanBuilder
from kernels.builtin.steps.ending import draw_kept, dropped, finish
from kernels.builtin.steps.kernel import general_kernels
from kernels.builtin.steps.products import matrix_product
from kernels.descriptors.attention import Attention
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.tensor import DataType
from kernels.devices import DeviceFacts
from kernels.planning.kernel import Tunables

_FEWEST_QUERIES = 16  # The rows of a block of sums.


def _attention(builder: PlanBuilder, op: Attention) -> None:
    query, key, value = (
        builder.read(operand, (*op.scores[:-2], *operand.shape[-2:]))
        for operand in (op.query, op.key, op.value)
    )
    weights = used = _softmax(builder, op, matrix_product(builder, query, key))
    if op.dropout:
        kept = draw_kept(builder, op.dropout, op.scores)
        used = dropped(builder, weights, kept, op.dropout)
    if not (op.diff_dst and op.diff_key and op.diff_value):
        finish(builder, matrix_product(builder, used, value), replace(op, dropout=None))
        return
    diff = builder.read(op.diff_dst)
    _store_summed(builder, matrix_product(builder, used, diff, transposed="a"), op.diff_value)
    diff = matrix_product(builder, diff, value, transposed="b")
    if op.dropout:
        diff = dropped(builder, diff, kept, op.dropout)
    diff = builder.combine(diff, Operator.SUB, builder.fold(diff, (*op.scores[:-1], 1), factor=weights))
    diff = _scaled(builder, op, builder.combine(diff, Operator.MUL, weights), hides=False)
    _store_summed(builder, matrix_product(builder, query, diff, transposed="a"), op.diff_key)
    finish(builder, matrix_product(builder, diff, key, transposed="b"), replace(op, dropout=None))


def _scaled(builder: PlanBuilder, op: Attention, scores: Operand, hides: bool) -> Operand:
    sizes = *op.scores[-2:], op.diagonal if hides else op.scores[-1], max(1, op.query.shape[-1])
    builder.launch("attention/scores.cl", "scale_scores", scores.elements, *sizes, scores.name)
    return scores


def _softmax(builder: PlanBuilder, op: Attention, scores: Operand) -> Operand:
    """A row that is all masked gets a finite peak and a total of 1, and so gives zeros."""
    rows, scores = (*op.scores[:-1], 1), _scaled(builder, op, scores, hides=True)
    if op.mask:
        scores = builder.combine(scores, Operator.ADD, op.mask)
    finite = Unary(Function.CLIP, *DataType.F32.limits)
    peak = builder.apply(builder.fold(scores, rows, Operator.MAX), finite)
    powers = builder.apply(builder.combine(scores, Operator.SUB, peak), Unary(Function.EXP))
    total = builder.apply(builder.fold(powers, rows), Unary(Function.CLIP, 1.0, math.inf))
    return builder.combine(powers, Operator.DIV, total)


def _store_summed(builder: PlanBuilder, gradient: Operand, output: Operand) -> None:
    """Over the heads that share each of the output's."""
    builder.store(builder.fold(gradient, output.shape), output)


class _OnUnits(MatrixContractions[Attention]):
    """It rounds the softmax to the type of the values."""

    def factor_types(self, operation: Attention) -> FactorTypes | None:
        dtype = operation.value.dtype
        return (
            (dtype, dtype)
            if common_half_type(operation.query, operation.key, operation.value) is dtype
            else None
        )

    def objection(self, operation: Attention, tunables: Tunables) -> str | None:
        if operation.diff_dst or not self.factor_types(operation):
            return "takes only the forward pass, in f16 or bf16"
        return super().objection(operation, tunables)

    def reason_to_wait(self, operation: Attention, device: DeviceFacts) -> str | None:
        return (
            f"is kept for {_FEWEST_QUERIES} queries or more"
            if operation.scores[-2] < _FEWEST_QUERIES
            else None
        )


KERNELS = (
    *general_kernels(Attention, _attention),
    FusedAttention.of(),
    _OnUnits.like(Attention, _attention, "sdpa_matrix", priority=5.5),  # The fused kernel is faster.
)
