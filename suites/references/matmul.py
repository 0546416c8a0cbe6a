"""The reference for matrix products."""

import itertools
from collections.abc import Sequence
from functools import partial

from kernels.descriptors.matmul import Matmul
from suites.checking.approx import Array
from suites.checking.checker import Checker
from suites.checking.generated import Generated
from suites.checking.pieces import PIECE, summed
from suites.checking.sums import Factor
from suites.references.common.blocks import CACHED, Block, blocks, shape_of
from suites.references.common.computed_scales import in_whole_blocks
from suites.references.common.filler import Filler
from suites.references.common.free_axis import FreeAxis, tile_edges
from suites.references.common.products import FEWEST_ROWS, HELD, ProductReference, ProductSums, is_deep

_THIN = 16  # A product with so few rows or columns is bound by memory, and not by BLAS.
_LONG_SIDE = 1024  # Of a block of a thin product.
_UNPAIRED = 16
_LONG_AXIS = 256


class MatmulReference(ProductReference[Matmul]):
    def compute(self, checker: Checker) -> None:
        op = self.op
        if not op.result.elements:
            return
        sums, (rows, columns) = ProductSums(op, checker, checker.exact), op.result.shape[-2:]
        is_thin = min(rows, columns) <= _THIN and max(rows, columns) * op.depth > PIECE
        (_thin_matmul if is_thin else _blocked_matmul)(op, sums)

    @property
    def free_axis(self) -> FreeAxis | None:
        op, last = self.op, len(self.op.result.shape) - 1
        factor, axis = (
            (op.first, last - 1) if op.result.shape[-2] >= op.result.shape[-1] else (op.second, last)
        )
        length = factor.shape[axis]
        return FreeAxis(factor, axis, axis, tile_edges(length)) if length >= _LONG_AXIS else None

    @property
    def holds_exact_sums(self) -> bool:
        return super().holds_exact_sums or self._has_pairs

    @property
    def _has_pairs(self) -> bool:
        return self.op.is_plain and is_deep(self.op, self.op.depth)

    def fill_exactly(self, filler: Filler) -> bool:
        """In a plain problem all but a few terms cancel in pairs, so that any type holds the result."""
        if not super().fill_exactly(filler):
            return False
        is_generated = any(isinstance(filler.inputs[name], Generated) for name in ("src", "wei"))
        if self._has_pairs and not (is_generated and super().holds_exact_sums):  # The host must make pairs.
            src, wei = filler.inputs["src"], filler.inputs["wei"] = filler["src"].copy(), filler["wei"].copy()
            pairs = (self.op.depth - _UNPAIRED) // 2
            first, second = filler.draw.permutation(self.op.depth)[: 2 * pairs].reshape(2, pairs)
            src[..., second], wei[..., second, :] = src[..., first], -wei[..., first, :]
        return True


def _blocked_matmul(op: Matmul, sums: ProductSums) -> None:
    *batches, rows, columns = op.result.shape
    everything = slice(None)
    width = in_whole_blocks(op, -1, min(columns, max(FEWEST_ROWS, 4 * HELD // max(1, op.depth))))
    height = in_whole_blocks(op, -2, max(FEWEST_ROWS, 4 * CACHED // max(width, op.depth)))
    each = max(rows * max(columns, op.depth), op.depth * columns)
    for matrices in blocks(batches, most=4 * CACHED // each):
        for (across,) in blocks([columns], most=width):
            wei = Factor(sums.values(sums.second, (*matrices, everything, across)))
            for (down,) in blocks([rows], most=height):
                src = Factor(sums.values(sums.first, (*matrices, down, everything)))
                sums.finish((*matrices, down, across), sums.product(src, wei))


def _thin_matmul(op: Matmul, sums: ProductSums) -> None:
    """Each number of the larger factor is used only a few times, so reading it is all the cost."""

    def terms(block: Block, span: slice) -> Sequence[Array]:
        *matrices, down, across = block
        src = sums.values(sums.first, (*matrices, down, span))
        return sums.product(Factor(src), Factor(sums.values(sums.second, (*matrices, span, across))))

    *batches, rows, columns = op.result.shape
    larger = sums.first if rows > columns else sums.second
    # It is read once for these.
    shared = [axis for axis, size in enumerate(batches) if larger.shape[axis] < size]
    longest = max(_LONG_SIDE, PIECE // op.depth)
    sides = (blocks([op.result.shape[axis]], most=in_whole_blocks(op, axis, longest)) for axis in (-2, -1))
    for parts in itertools.product(blocks(batches, shared, most=1), *sides):
        block = tuple(itertools.chain(*parts))
        sums.finish(block, summed(partial(terms, block), op.depth, max(shape_of(block, op.result))))


REFERENCES = {Matmul: MatmulReference}
