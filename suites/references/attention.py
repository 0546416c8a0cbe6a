"""The reference for attention and its gradients."""

import math
from collections.abc import Set

import numpy as np
from msgspec.structs import replace

from kernels.descriptors.attention import Attention
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import DataType, in_groups
from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array, U, derived, if_any, is_zero, strict, where, within
from suites.checking.checker import Checker
from suites.checking.functions import exp
from suites.checking.hard_data import sets_of_type
from suites.checking.sums import Sum, of_rounded_factors, total
from suites.model.data_sets import HardSet
from suites.references.common.blocks import Block, all_of, blocks, decoded, encode, finish, stored
from suites.references.common.dropout import dropped, kept_in
from suites.references.common.filler import Filler
from suites.references.common.reference import FusedReference
from suites.references.common.sizing import aim

_SPREAD = 1.5  # Of the scores. No key then decides alone, and none is lost among the others.
_ALL = slice(None)
# The relative error of rounding to a type, and the number below which that error gets no smaller.
_NARROWING = {DataType.F16: (2.0**-11, 2.0**-14), DataType.BF16: (2.0**-8, 2.0**-126)}


class AttentionReference(FusedReference[Attention]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        return {HardSet.LARGE, HardSet.TINY, HardSet.CONSTANT, HardSet.ZEROS}

    def fill(self, filler: Filler) -> None:
        op = self.op
        coarser, finer = sorted((op.query, op.key), key=lambda operand: not operand.dtype.is_integer)
        filler.operand(finer, _SPREAD / filler.operand(coarser, math.sqrt(_SPREAD)))
        size = filler.operand(op.value, 1.0 if op.diff_dst else aim(op, 1.0))
        if op.mask:
            self._fill_mask(filler, op.mask)
        if op.diff_dst:
            filler.operand(op.diff_dst, 1.0)
        filler.attributes(op, size / 2)

    def _fill_mask(self, filler: Filler, mask: Operand) -> None:
        """It hides a quarter of the keys. Of several rows, one loses them all, and one its first half."""
        filler.operand(mask, 1.0)
        if HardSet.MASKED not in sets_of_type(mask.dtype):
            return
        is_hidden = filler.draw.integers_as(np.uint8, mask.shape, 0, 3) == 0
        if mask.shape[-2] > 2:
            is_hidden[..., 1, :], is_hidden[..., 2, : mask.shape[-1] // 2] = True, True
        is_hidden[..., :1, :1] = False
        filler.inputs[mask.name] = np.where(is_hidden, -np.inf, filler[mask.name])

    def compute(self, checker: Checker) -> None:
        op, ending = self.op, replace(self.op, dropout=None)
        gradients = [_Gradient(op, operand) for operand in (op.diff_key, op.diff_value) if operand]
        for block in blocks(op.scores, [len(op.scores) - 1]):
            query, (key, value) = decoded(checker, op.query, block), self._key_and_value(checker, block)
            weights = used = self._softmax(checker, block, self._scaled(_product(query, key)))
            if op.dropout:
                kept = kept_in(checker, op.dropout, op.scores, block)
                used = dropped(weights, kept, op.dropout)
            if op.diff_dst:
                diff = decoded(checker, op.diff_dst, block)
                gradients[1].add(block, used, diff)
                diff = _product(diff, _transposed(value))
                diff = dropped(diff, kept, op.dropout) if op.dropout else diff
                diff = self._scaled((diff - total(diff * weights, (len(block) - 1,))) * weights)
                gradients[0].add(block, query, diff)
                y = _product(diff, _transposed(key))
            else:
                y = self._weighted(used, value)
            finish(checker, ending, block, y, self._term(y.mean_term))
        for gradient in gradients:
            y = gradient.total()
            encode(checker, op, gradient.operand, all_of(gradient.operand), y, self._term(y.mean_term))

    def _weighted(self, weights: Approx, value: Approx) -> Approx:
        """On matrix units, the weights may first be rounded to the type of the values."""
        y, dtype = _product(weights, value), self.op.value.dtype
        if required().on_matrix_units and dtype in _NARROWING:
            share, least_normal = _NARROWING[dtype]
            left, right = np.maximum(weights.value, least_normal * (weights.value > 0)), np.abs(value.value)
            y.error = y.error + of_rounded_factors(share, left @ right, np.sqrt(left**2 @ right**2))
        return y

    def _term(self, mean_term: float) -> float:
        """Where a row sees only one key, the gradient of its scores cancels."""
        *_, queries, keys = self.op.scores
        return 1.0 if self.op.diff_dst and min(queries + self.op.diagonal, keys) <= 1 else mean_term

    def _key_and_value(self, checker: Checker, block: Block) -> list[Approx]:
        """Those of the block's heads."""
        op, heads = self.op, (*block[:-2], _ALL, _ALL)
        return [
            strict(stored(checker, each, heads, (*op.scores[:-2], *each.shape[-2:])))
            for each in (op.key, op.value)
        ]

    def _scaled(self, x: Approx) -> Approx:
        return x * within(np.asarray(self.op.scale), required().sqrt + required().divide)

    def _softmax(self, checker: Checker, block: Block, scores: Approx) -> Approx:
        op, last = self.op, len(block) - 1
        queries, keys = np.arange(op.scores[-2])[block[-2]], np.arange(op.scores[-1])
        is_seen = keys <= queries[:, None] + op.diagonal
        if op.mask:
            mask = stored(checker, op.mask, block)
            is_seen, scores = is_seen & (mask > -np.inf), scores + np.where(mask > -np.inf, mask, 0.0)
        # Any shift gives the same result, so the peak's own error does not count.
        peak = scores.value.max(last, keepdims=True, where=is_seen, initial=-np.inf)
        has_keys = np.isfinite(peak)
        powers = where(is_seen, exp(where(is_seen, scores - np.where(has_keys, peak, 0.0), 0.0)), 0.0)
        return powers / where(has_keys, total(powers, (last,)), 1.0)


def _transposed(x: Approx) -> Approx:
    return x.rearranged(lambda array: array.swapaxes(-1, -2))


def _terms(a: Approx, b: Approx) -> Array:
    """The value, the size and the carried error of their matrix product, and where it is in doubt.

    A kernel may scale either factor first, which rounds each term once more.
    """
    left, right = np.abs(a.value), np.abs(b.value)
    sizes = left @ right
    carried, doubt = 2 * U * sizes, np.zeros(sizes.shape)
    if not is_zero(a.error):
        carried += np.broadcast_to(a.error, left.shape) @ (right + b.error)
    if not is_zero(b.error):
        carried += left @ np.broadcast_to(b.error, right.shape)
    for axis, factor in ((-1, a), (-2, b)):
        if factor.doubt is not None:
            doubt += np.broadcast_to(factor.doubt, factor.value.shape).any(axis, keepdims=True)
    return np.stack([a.value @ b.value, sizes, carried, doubt])


def _bounded(terms: Array, count: int) -> Approx:
    value, sizes, carried, doubt = terms
    sums = Sum(value, sizes, count, carried).total()
    result = derived(sums.value, sums.error, doubt=if_any(doubt > 0))
    result.term = sums.term
    return result


def _product(a: Approx, b: Approx) -> Approx:
    return _bounded(_terms(a, b), a.value.shape[-1])


class _Gradient:
    """That of the keys or the values: a sum over the queries of all heads that share them."""

    def __init__(self, op: Attention, operand: Operand) -> None:
        self.operand, self._queries = operand, op.scores[-2]
        self._terms = np.zeros((4, *op.scores[:-2], *operand.shape[-2:]))

    def add(self, block: Block, a: Approx, b: Approx) -> None:
        """The product of a's transpose and b."""
        self._terms[(_ALL, *block[:-2])] += _terms(_transposed(a), b)

    def total(self) -> Approx:
        by_sharers = in_groups(self._terms.shape[1:], self.operand.shape)[0]
        terms = self._terms.reshape(4, *by_sharers).sum(tuple(range(2, len(by_sharers) + 1, 2)))
        return _bounded(terms, self._queries * math.prod(by_sharers[1::2]))


REFERENCES = {Attention: AttentionReference}
