"""Walks: how a kernel gets from an element's row-major index to its place in any layout.

A walk's table holds the first place, the number of digits, and then the digits from the innermost out.
Each is three numbers: the size of its axis (0 goes on with the same axis), its radix, and its stride.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from kernels.descriptors.tensor import Tensor


class Axis(NamedTuple):
    size: int
    digits: tuple[tuple[int, int], ...]  # As `Tensor.digits` gives them.


class Walk(NamedTuple):
    axes: tuple[Axis, ...]  # From the outermost in.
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

    def in_rows(self) -> tuple["Walk", int, int]:
        """A walk over the starts of evenly spaced rows, and the rows' length and step."""
        if self.axes and len(self.axes[-1].digits) == 1:
            return Walk(self.axes[:-1], self.start), *self.axes[-1].digits[0]
        return self, 1, 0


def plain(axes: Iterable[tuple[int, int]], start: int = 0) -> Walk:
    """From each axis's size and stride."""
    return _merged((Axis(size, ((size, stride),)) for size, stride in axes), start)


def through(tensor: Tensor, shape: Sequence[int]) -> Walk:
    """Over `shape`, for which the tensor's elements are repeated where it is smaller."""
    axes: list[Axis] = []
    strides = tensor.strides
    for axis, (size, full) in enumerate(zip(tensor.shape, shape, strict=True)):
        digits = tensor.digits(axis) if tensor.blocks else [(size, strides[axis])]
        if math.prod(radix for radix, _ in digits) == size:
            axes += (Axis(digit[0], (digit,)) for digit in digits)
        else:
            axes.append(Axis(size, tuple(digits)))
        if size != full:
            axes.append(Axis(full // size, ((full // size, 0),)))
    return _merged(axes, tensor.start)


def _merged(axes: Iterable[Axis], start: int) -> Walk:
    kept: list[Axis] = []
    for axis in axes:
        if axis.size == 1:
            continue
        size, stride = axis.digits[0]
        if kept and len(kept[-1].digits) == len(axis.digits) == 1 and kept[-1].digits[0][1] == size * stride:
            size *= kept.pop().size
            kept.append(Axis(size, ((size, stride),)))
        else:
            kept.append(axis)
    return Walk(tuple(kept), start)
