"""The references of benchdnn's primitives, and their data."""

from collections.abc import Callable
from typing import Any, NamedTuple

from kernels.descriptors.primitives.base import Primitive
from kernels.descriptors.primitives.folds import BatchNormalization, LayerNormalization, Reduction, Softmax
from kernels.descriptors.primitives.maps import Binary, Concat, Eltwise, Reorder, WeightedSum
from kernels.descriptors.primitives.products import Convolution, FusedMatmul, InnerProduct
from kernels.descriptors.primitives.sliding import Pool
from suites.checking.checker import Arrays, Checker
from suites.checking.random_data import RandomStream
from suites.references.primitives import folds, maps, norms, pooling, products
from suites.references.primitives.data import Filler

_FEW = 8  # Elements of a result, all of which one draw may leave at zero.


class Recipe(NamedTuple):
    fill_into: Callable[[Any, Filler], None]
    compute: Callable[[Any, Checker], None]
    fill_exactly: Callable[[Any, Filler], bool] = lambda *_: False  # Says whether the case needs that.

    def run(self, op: Primitive, checker: Checker) -> None:
        checker.want("a result", True)  # One that is rightly zero in every draw is still to be checked.
        checker.follows_overflow = True
        self.compute(op, checker)

    def fill(self, op: Primitive, draw: RandomStream) -> Arrays:
        self.fill_into(op, filler := Filler(draw))
        return Narrow(filler.inputs) if filler.narrowed else filler.inputs

    def exact_fill(self, op: Primitive, draw: RandomStream) -> Arrays | None:
        return filler.inputs if self.fill_exactly(op, filler := Filler(draw)) else None

    def wide_fill(self, op: Primitive, first: Arrays, draw: RandomStream) -> Arrays | None:
        if not isinstance(first, Narrow) or getattr(op, "depth", 0) >= _OVERFLOWING:
            return None
        self.fill_into(op, filler := Filler(draw, wide=True))
        return filler.inputs


class Narrow(dict[str, Any]):
    """Inputs in which an integer operand keeps to a part of its range."""


_OVERFLOWING = 2**31 // 384**2  # So many products of two bytes, less zero points, may overflow s32.


def may_degenerate(op: Primitive) -> bool:
    return 0 < op.result.tensor.elements <= _FEW and op.flops < 1 << 20


_CONVOLUTION = Recipe(products.fill, products.convolution, products.exact_fill)
_NORMALIZATION = Recipe(norms.fill, norms.run, norms.exact_fill)
RECIPES = {
    FusedMatmul.name: Recipe(products.fill, products.matmul, products.exact_fill),
    InnerProduct.name: _CONVOLUTION,
    Convolution.name: _CONVOLUTION,
    Pool.name: Recipe(pooling.fill, pooling.run),
    BatchNormalization.name: _NORMALIZATION,
    LayerNormalization.name: _NORMALIZATION,
    Softmax.name: Recipe(folds.fill_softmax, folds.softmax),
    Reduction.name: Recipe(folds.fill_reduction, folds.reduction, folds.exact_reduction),
    Eltwise.name: Recipe(maps.fill_eltwise, maps.eltwise),
    Binary.name: Recipe(maps.fill_binary, maps.binary),
    Reorder.name: Recipe(maps.fill_reorder, maps.reorder),
    Concat.name: Recipe(maps.fill_concat, maps.concat),
    WeightedSum.name: Recipe(maps.fill_sum, maps.weighted_sum),
}
