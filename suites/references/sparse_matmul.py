"""The reference for products with a sparse factor, which it makes dense, some terms at a time."""

import math
from collections.abc import Sequence

import numpy as np

from kernels.descriptors.sparse_matmul import Encoding, SparseMatmul
from suites.checking.approx import Array
from suites.checking.checker import Checker
from suites.checking.pieces import summed
from suites.checking.sums import Factor
from suites.references.common.blocks import all_of
from suites.references.common.filler import Filler
from suites.references.common.products import ProductReference, ProductSums

_ALL = slice(None)


class SparseMatmulReference(ProductReference[SparseMatmul]):
    def fill_rest(self, filler: Filler, size: float) -> None:
        """Any choice of places is about as likely as any other, so a row may be empty."""
        super().fill_rest(filler, size)
        op, stored = self.op, self.op.values.elements
        spare = min(math.prod(op.sparse_shape) - stored, 2**32 - 2)
        places = np.sort(filler.draw.integers((stored,), 0, spare)) + np.arange(stored)
        rows, columns = np.divmod(places, op.sparse_shape[1])
        is_csr = op.encoding is Encoding.CSR
        filler.put(op.rows, rows.searchsorted(np.arange(op.rows.elements)) if is_csr else rows)
        filler.put(op.columns, columns)

    def compute(self, checker: Checker) -> None:
        op = self.op
        if not op.result.elements:
            return
        sums = ProductSums(op, checker, checker.exact)
        rows, columns = (checker.read(each.name).astype(np.intp) for each in (op.rows, op.columns))
        if op.encoding is Encoding.CSR:
            rows = np.arange(len(rows) - 1).repeat(np.diff(rows))
        values = sums.values(sums.first if op.is_src_sparse else sums.second, (_ALL,))
        terms, lines = (columns, rows) if op.is_src_sparse else (rows, columns)
        order = np.argsort(terms, kind="stable")
        terms, lines, values = terms[order], lines[order], values[order]
        depth, breadth = op.sparse_shape[:: -1 if op.is_src_sparse else 1]

        def product(span: slice) -> Sequence[Array]:
            among = slice(*terms.searchsorted([span.start, span.stop]))
            dense = np.zeros((span.stop - span.start, breadth))
            dense[terms[among] - span.start, lines[among]] = values[among]
            if op.is_src_sparse:
                return sums.product(Factor(dense.T), Factor(sums.values(sums.second, (span, _ALL))))
            return sums.product(Factor(sums.values(sums.first, (_ALL, span))), Factor(dense))

        sums.depth = int(np.bincount(lines).max(initial=0))
        sums.finish(all_of(op.result), summed(product, depth, max(op.result.shape)))


REFERENCES = {SparseMatmul: SparseMatmulReference}
