"""The reference for grouped matrix products."""

import numpy as np

from kernels.descriptors.grouped_matmul import GroupedMatmul
from suites.checking.checker import Checker
from suites.checking.sums import Factor
from suites.references.common.blocks import decoded
from suites.references.common.filler import Filler
from suites.references.common.products import ProductReference, ProductSums

_ALL = slice(None)


class GroupedMatmulReference(ProductReference[GroupedMatmul]):
    def fill_rest(self, filler: Filler, size: float) -> None:
        super().fill_rest(filler, size)
        filler.put(self.op.ends, np.cumsum(self.op.lengths))

    def compute(self, checker: Checker) -> None:
        op = self.op
        sums = ProductSums(op, checker, checker.exact)
        for number, span in enumerate(op.spans if op.result.elements else ()):
            group = slice(number, number + 1)
            if op.groups_terms:
                src, wei = sums.values(op.first, (_ALL, span))[None], sums.values(op.second, (span, _ALL))
                sums.depth = op.lengths[number]
                sums.finish((group, _ALL, _ALL), sums.product(Factor(src), Factor(wei)))
            elif op.lengths[number]:
                src, wei = sums.values(op.first, (span, _ALL)), sums.values(op.second, (group, _ALL, _ALL))[0]
                sums.given = {
                    operand.name: decoded(checker, operand, (group, _ALL)) for operand in op.by_group
                }
                sums.finish((span, _ALL), sums.product(Factor(src), Factor(wei)))


REFERENCES = {GroupedMatmul: GroupedMatmulReference}
