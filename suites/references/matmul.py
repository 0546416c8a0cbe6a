"""The reference for matrix products."""

import math
from collections.abc import Iterator

import numpy as np

from kernels.descriptors.matmul import Matmul
from kernels.descriptors.tensor import DataType, Role
from suites.checking.approx import THIN, Array, Factor, Sum
from suites.checking.checker import Arrays, Checker, Index
from suites.checking.pieces import PIECE, summed
from suites.checking.product_cache import Pair
from suites.checking.random_data import RandomStream, random_inputs

_CHUNK = 1 << 22  # Elements of src or dst that are held in float64 at once.
# Beyond these depths the smallest random term nears the bound, or the spacing of the result's type.
_DEEP = {DataType.F32: 4096, DataType.F16: 4096, DataType.BF16: 256}
_UNPAIRED = 16


def fill(matmul: Matmul, draw: RandomStream) -> Arrays:
    return random_inputs(matmul.tensors(), draw)


def exact_fill(matmul: Matmul, draw: RandomStream) -> Arrays | None:
    """Terms of ±1. All but a few cancel in pairs that lie far apart, so that any type holds the result."""
    depth = matmul.depth
    if not _DEEP[matmul.dst.dtype] < depth < 2**24:
        return None
    inputs = {n: draw.signs(t.shape) for n, t in matmul.tensors().items() if t.role is Role.INPUT}
    pairs = (depth - _UNPAIRED) // 2
    first, second = draw.permutation(depth)[: 2 * pairs].reshape(2, pairs)
    inputs["src"][..., second] = inputs["src"][..., first]
    inputs["wei"][..., second, :] = -inputs["wei"][..., first, :]
    return inputs


def run(matmul: Matmul, checker: Checker) -> None:
    rows, columns = matmul.dst.shape[-2:]
    is_thin = min(rows, columns) <= THIN and max(rows, columns) * matmul.depth > PIECE
    for matrices, height in _chunks(matmul):
        weights = None if is_thin else Factor(_read(checker, "wei", matrices))
        for first in range(0, rows, height):
            index = (*matrices, slice(first, first + height))
            total = (
                Sum().product(_read(checker, "src", index), weights)
                if weights
                else _thin(matmul, checker, index)
            )
            if matmul.bias:
                total.add(_read(checker, "bias", index))
            checker.expect("dst", index, total.total(checker.exact))


def _thin(matmul: Matmul, checker: Checker, index: Index) -> Sum:
    """It reads the factors a part of the depth at a time."""

    def factors(span: slice) -> tuple[Array, Array]:
        return _read(checker, "src", (*index, span)), _read(checker, "wei", (*index[:-1], span))

    def terms(span: slice) -> Pair:
        src, wei = factors(span)
        return Factor(wei).times(src)

    breadth = max(one.size for one in factors(slice(1)))
    value, magnitude = summed(terms, matmul.depth, breadth)
    return Sum.of(value, magnitude, matmul.depth)


def _chunks(matmul: Matmul) -> Iterator[tuple[Index, int]]:
    """Indices of the batch axes, each with a number of rows. Small matrices are taken together."""
    if not math.prod(matmul.dst.shape):
        return
    *batch, rows, columns = matmul.dst.shape
    width = max(columns, matmul.depth)
    size = max(rows * width, matmul.depth * columns)
    outer = next((n for n in range(len(batch)) if math.prod(batch[n:]) * size <= _CHUNK), len(batch))
    for index in np.ndindex(*batch[:outer]):
        yield (*index, *[slice(None)] * (len(batch) - outer)), max(1, _CHUNK // width)


def _read(checker: Checker, name: str, index: Index) -> Array:
    """As dst's `index` sees the tensor: an axis of size 1 broadcasts."""
    sized = zip(index, checker.tensors[name].shape, strict=False)
    return checker.read(
        name, *(i if size > 1 else 0 if isinstance(i, int) else slice(None) for i, size in sized)
    )
