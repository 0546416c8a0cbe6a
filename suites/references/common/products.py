"""What the references of matrix products and convolutions share. They go through BLAS, a block at a time."""

import math
from collections.abc import Mapping, Sequence, Set
from typing import TypeVar

import numpy as np

from kernels.descriptors.fused import FusedOperation
from kernels.descriptors.operation import Operand
from kernels.descriptors.products import SumOfProducts
from kernels.descriptors.tensor import DataType
from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array, Bound, U, strict
from suites.checking.checker import Checker
from suites.checking.pieces import multiplied
from suites.checking.storage import FORMATS
from suites.checking.sums import TF32_LOSS, Factor, Sum, of_rounded_factors
from suites.model.data_sets import HardSet
from suites.references.common.blocks import Block, blocks, decoded, finish, narrowed_to, stored
from suites.references.common.computed_scales import scaled_together
from suites.references.common.filler import Filler
from suites.references.common.free_axis import FreeAxis
from suites.references.common.reference import FusedReference
from suites.references.common.sizing import aim, has_fixed_range, natural_size
from suites.references.common.ties import avoid_ties, may_have_ties

_Op = TypeVar("_Op", bound=SumOfProducts)

HELD = 1 << 21  # Elements of a factor that are held in float64 at once.
FEWEST_ROWS = 64  # With fewer, BLAS only waits for the other factor.
_OVERFLOWING = 2**31 // 384**2  # So many products of two bytes, less their zero points, may overflow s32.
# Beyond these depths the smallest random term nears the bound, the spacing of the type, or a tie.
_DEEP = {DataType.F32: 4096, DataType.F64: 2**24, DataType.F16: 4096, DataType.BF16: 256}
_DEEP_FOR_FEW_BITS = 64
_DEEP_ON_MATRIX_UNITS = 512
# Below either, the whole reference takes little longer than a projection, and its digest can be stored.
_PROJECTED_FLOPS, _FLOPS_FOR_AN_ELEMENT = 2**33, 128
_DEVIATIONS = 8  # No sum of random signs is expected beyond so many.


def is_deep(op: FusedOperation, depth: int) -> bool:
    limit = _DEEP.get(op.result.dtype, _DEEP_FOR_FEW_BITS)
    if required().on_matrix_units:
        is_rounded = isinstance(op, SumOfProducts) and op.may_use_tf32 and op.result.dtype not in _DEEP
        limit = 0 if is_rounded else min(limit, _DEEP_ON_MATRIX_UNITS)
    return limit < depth <= 2**24


class ProductReference(FusedReference[_Op]):
    @property
    def hard_inputs(self) -> Sequence[Operand]:
        op = self.op
        return [op.first, *([op.second] if has_fixed_range(op.second.dtype) else [])]

    @property
    def hard_sets(self) -> Set[HardSet]:
        """The instructions for products flush subnormals of any type on some devices."""
        op = self.op
        are_bytes = all(factor.dtype.size == 1 for factor in (op.first, op.second) if factor.dtype.is_integer)
        ends = {HardSet.ENDS} if are_bytes and self.takes_whole_range else set()
        if has_fixed_range(op.first.dtype):
            return ends
        return {HardSet.LARGE, HardSet.TINY, HardSet.CONSTANT, HardSet.ZEROS, *ends}

    @property
    def takes_whole_range(self) -> bool:
        return self.op.depth < _OVERFLOWING

    @property
    def terms(self) -> Sequence[Operand]:
        return [self.op.second, *([self.op.bias] if self.op.bias and self.op.bias.dtype.is_integer else [])]

    @property
    def free_axis(self) -> FreeAxis | None:
        """One that is long enough for its samples to be a small part of it."""
        return None

    @property
    def holds_exact_sums(self) -> bool:
        """Whether the result's type can be expected to round no sum of `fill_exactly`."""
        dtype = self.op.result.dtype
        whole = 2 ** (FORMATS[dtype].digits + 1) if dtype in FORMATS else min(-dtype.limits[0], 2**24)
        return _DEVIATIONS * math.sqrt(self.op.depth) <= whole and self.op.depth <= 2**24

    @property
    def projected_axis(self) -> FreeAxis | None:
        """That along which it is checked by projection, if it is linear and so large."""
        op = self.op
        if op.flops < _PROJECTED_FLOPS or op.post_ops or op.dropout or op.is_double:
            return None
        is_plain = all(each.dtype.limits[0] < 0 and not (each.scale or each.zero) for each in op.buffers)
        is_dense_work = op.flops >= _FLOPS_FOR_AN_ELEMENT * sum(each.elements for each in op.buffers)
        return self.free_axis if is_plain and is_dense_work and self.holds_exact_sums else None

    def fill(self, filler: Filler, given: float = 0.0) -> None:
        """To reach the aim, drawn scales give way first, then floats, and the integers' range last.

        `given` is the size of a first factor that another operation computes.
        """
        op = self.op
        operands = [op.second] if given else [op.first, op.second]
        depth = max(1, op.depth)
        one_signed = not any(operand.dtype.limits[0] for operand in (op.first, op.second))
        known = (given or 1.0) * (0.75 * depth if one_signed else math.sqrt(depth))
        drawn = [operand.scale for operand in operands if operand.scale and operand.scale.value is None]
        known *= math.prod(filler.scales(operand.scale) for operand in operands if operand.scale not in drawn)
        natural = known * math.prod(map(natural_size, operands)) / 8 ** len(drawn)
        is_whole = op.sums_integers and not (op.factored()[2] or (op.bias and not op.bias.dtype.is_integer))
        size = aim(op, natural, is_whole)

        change = size / natural
        for left, scale in zip(range(len(drawn), 0, -1), drawn, strict=True):
            change /= 8 * filler.scales(scale, change ** (1 / left) / 8)
        floats = [operand for operand in operands if not has_fixed_range(operand.dtype)]
        for operand in operands:
            yielding = floats or operands
            share = change ** (1 / len(yielding)) if operand in yielding else 1.0
            filler.numbers(operand, natural_size(operand) * share, filler.zeros(operand.zero))
        self.fill_rest(filler, size / change if change > 1 and not floats else size)

    def fill_rest(self, filler: Filler, size: float) -> None:
        """All but the factors, for sums of that size."""
        if (bias := self.op.bias) and bias.scale:
            filler.operand(bias, size / 2)
        elif bias:
            filler.numbers(bias, max(size / 2, bias.dtype.is_integer), main=False)
        filler.attributes(self.op, size)

    def fill_exactly(self, filler: Filler) -> bool:
        """Factors of ±1 and drawn scales that are powers of two, so that no order rounds a sum."""
        op = self.op
        is_projected = filler.draw.data_version > 1 and self.projected_axis
        if not is_projected and (op.sums_integers or not is_deep(op, op.depth)):
            return False
        size = math.sqrt(op.depth)
        for operand in (op.first, op.second):
            filler.signs(operand)
            if operand.zero:
                filler.constant(operand.zero, int(not operand.dtype.limits[0]))
        scales = [operand.scale for operand in (op.first, op.second) if operand.scale]
        given = [scale for scale in scales if scale.value is not None and scale.elements == 1]
        size *= math.prod(map(filler.scales, given))
        for scale in (scale for scale in scales if scale not in given):
            power = 2.0 ** min(max(round(math.log2(abs(scale.value or aim(op, size) / size))), -6), 6)
            filler.constant(scale, power)
            size *= power
        self.fill_rest(filler, size)
        if op.bias and not scales:  # A kernel may start its sums from it.
            filler.put(op.bias, filler.draw.signs(op.bias.shape))
        if may_have_ties(op):
            terms = [op.second, *([op.bias] if op.bias and (op.bias.dtype.is_integer or not scales) else [])]
            avoid_ties(op, terms, filler, self.run, exact=True)
        return True


class ProductSums:
    """Sums of products, and what becomes of them."""

    def __init__(self, op: SumOfProducts, checker: Checker, has_exact_data: bool) -> None:
        self._op, self._checker = op, checker
        self.first, self.second, self._scales = op.factored()
        self.is_exact = op.sums_integers or has_exact_data
        self.depth = op.depth  # The most terms in one of the sums that come next.
        self.given: Mapping[str, Approx] = {}  # As for `blocks.finish`. They have whole rows.
        factors = (self.first, self.second)
        inner = (float(checker.read(f.scale.name).max(initial=0.0)) for f in factors if f.scale)
        self._exact_term = math.prod(inner) if has_exact_data else 0.0
        # A factor that is shifted or scaled ahead of the sum is rounded there.
        self._early = sum(bool(f.scale) + bool(f.zero and not f.dtype.is_integer) for f in factors)
        self._largest_term = math.inf  # It is needed only for tf32.
        self._uses_tf32 = op.may_use_tf32 and required().on_matrix_units and not self.is_exact
        if self._uses_tf32 and not self._early:
            self._largest_term = math.prod(
                float(np.abs(checker.read(f.name)).max(initial=0.0)) for f in factors
            )

    def values(self, operand: Operand, block: Block) -> Array:
        x, own = stored(self._checker, operand, block), narrowed_to(operand, block)
        if operand.zero:
            x -= stored(self._checker, operand.zero, own, operand.shape)
        if operand.scale:
            x *= stored(self._checker, operand.scale, own, operand.shape)
        return x

    def product(self, a: Factor, b: Factor) -> Sequence[Array]:
        """And that of the sizes, unless the sums are exact."""
        return [multiplied(a.value, b.value)] if self.is_exact else b.times(a.value, a.magnitude)

    def finish(self, block: Block, product: Sequence[Array]) -> None:
        """What `product` gave, in the shape of that block of the result."""
        spans = [range(size)[part] for size, part in zip(self._op.result.shape, block, strict=True)]
        whole = [len(block) - 1] if self.given else scaled_together(self._op)
        for part in blocks(product[0].shape, whole):
            inner = (span[piece] for span, piece in zip(spans, part, strict=True))
            self._finish(tuple(slice(s.start, s.stop) for s in inner), *(array[part] for array in product))

    def _of_factors(self, value: Array, magnitude: Array) -> Bound:
        """The error that comes of rounding them ahead of the sum."""
        error: Bound = 2 * U * self._early * magnitude if self._early else 0.0
        if not self._uses_tf32:
            return error
        # A kernel may truncate them. Each term then loses half the worst share, give or take the other half.
        spread = np.sqrt(self._largest_term * magnitude) if self._largest_term < math.inf else magnitude
        return error + TF32_LOSS / 2 * np.abs(value) + of_rounded_factors(TF32_LOSS / 2, magnitude, spread)

    def _finish(self, block: Block, value: Array, magnitude: Array | None = None) -> None:
        op, checker = self._op, self._checker
        bias = op.bias and (self.given.get(op.bias.name) or decoded(checker, op.bias, block))
        if magnitude is None:
            y, term = strict(value).as_f32(), self._exact_term
        else:
            sums = Sum(value, magnitude, self.depth, self._of_factors(value, magnitude))
            term = float(magnitude.mean()) / max(1, self.depth) if magnitude.size else 0.0
            least: Bound = 0.0
            if bias and not self._scales:  # It is then one more term, which a kernel may add at any point.
                sums, least, bias = sums.add(bias), bias.error, None
            y = strict(sums.total())
            if not magnitude.all():  # A window of padding alone adds exactly nothing.
                y.error = np.where(magnitude, y.error, least)
        for operand in self._scales:
            y *= (scale := stored(checker, operand, block, op.result.shape))
            term *= float(scale.mean()) if scale.size else 0.0
        y = y + bias if bias else y
        y.terms = 0 if magnitude is None else self.depth
        finish(checker, op, block, y, term, self.given)
