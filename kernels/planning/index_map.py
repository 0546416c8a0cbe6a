"""Index maps: how a kernel gets from an element's row-major index to its place in any layout.

`place_of` in layout.h reads one as a table: the first place, the number of digits, and then the digits from
the innermost out. Each digit is three numbers: the size of its axis (0 goes on with the same axis), its
radix, and its stride.
"""

import math
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from kernels.descriptors.tensor import Tensor


class _Axis(NamedTuple):
    size: int
    digits: tuple[tuple[int, int], ...]  # As `Tensor.digits` gives them.


class IndexMap(NamedTuple):
    axes: tuple[_Axis, ...]  # From the outermost in.
    start: int = 0

    @property
    def elements(self) -> int:
        return math.prod(axis.size for axis in self.axes)

    def table(self) -> list[int]:
        numbers = [self.start, sum(len(axis.digits) for axis in self.axes)]
        for axis in reversed(self.axes):
            for position, (radix, stride) in enumerate(reversed(axis.digits)):
                numbers += (0 if position else axis.size, radix, stride)
        return numbers

    @property
    def innermost_stride(self) -> int:
        """Of a map without blocks."""
        return self.axes[-1].digits[0][1] if self.axes else 0

    def places(self) -> list[int]:
        """A map without blocks, written out."""
        places = [self.start]
        for axis in self.axes:
            places = [place + i * axis.digits[0][1] for place in places for i in range(axis.size)]
        return places

    def in_rows(self) -> tuple["IndexMap", int, int]:
        """A map of the starts of evenly spaced rows, and the rows' length and step."""
        if self.axes and len(self.axes[-1].digits) == 1:
            return IndexMap(self.axes[:-1], self.start), *self.axes[-1].digits[0]
        return self, 1, 0


def strided(axes: Iterable[tuple[int, int]], start: int = 0) -> IndexMap:
    """From each axis's size and stride."""
    return _merged((_Axis(size, ((size, stride),)) for size, stride in axes), start)


@lru_cache(maxsize=1024)
def map_of(tensor: Tensor, shape: tuple[int, ...]) -> IndexMap:
    """Over `shape`, for which the tensor's elements are repeated where it is smaller."""
    axes: list[_Axis] = []
    strides = tensor.strides
    for axis, (size, full) in enumerate(zip(tensor.shape, shape, strict=True)):
        digits = tensor.digits(axis) if tensor.blocks else [(size, strides[axis])]
        if math.prod(radix for radix, _ in digits) == size:
            axes += (_Axis(digit[0], (digit,)) for digit in digits)
        else:
            axes.append(_Axis(size, tuple(digits)))
        if size != full:
            axes.append(_Axis(full // size, ((full // size, 0),)))
    return _merged(axes, tensor.start)


def _merged(axes: Iterable[_Axis], start: int) -> IndexMap:
    kept: list[_Axis] = []
    for axis in axes:
        if axis.size == 1:
            continue
        size, stride = axis.digits[0]
        if kept and len(kept[-1].digits) == len(axis.digits) == 1 and kept[-1].digits[0][1] == size * stride:
            size *= kept.pop().size
            kept.append(_Axis(size, ((size, stride),)))
        else:
            kept.append(axis)
    return IndexMap(tuple(kept), start)
