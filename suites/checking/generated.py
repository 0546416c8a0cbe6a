"""A large input as a recipe. A device makes it for the kernel, and the host only the parts that it reads."""

import math
from collections.abc import Mapping
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernels.descriptors.random_codes import ALWAYS, RandomCodes
from kernels.descriptors.tensor import Tensor
from suites.checking.pieces import in_order, spans
from suites.checking.storage import numbers_of

Index = tuple[int | slice, ...]

FEWEST_GENERATED = 1 << 15  # Elements. The host is quicker to make and send fewer.
_MOST_KEPT = 1 << 22  # Elements. A smaller array is made whole, since references read many twice.
_CACHED = 1 << 17  # So many elements, with their temporaries, stay in a core's cache.
_SHORT = 512  # numpy is slow along a shorter last axis.
_GOLDEN = np.uint32(0x9E3779B1)

_Bits = NDArray[np.uint32]


class Generated:
    """It reads like an array of the tensor's numbers, and cannot be changed."""

    def __init__(self, tensor: Tensor, codes: RandomCodes) -> None:
        self.tensor, self.codes, self.shape = tensor, codes, tensor.shape

    def fits(self, tensor: Tensor) -> bool:
        """Whether its elements have the same places there."""
        return (tensor.shape, tensor.placement) == (self.shape, self.tensor.placement)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self[()], dtype, copy=copy or None)

    def __getitem__(self, index: Index) -> NDArray[Any]:
        return self._whole[index] if self.tensor.elements <= _MOST_KEPT else self._block(index)

    @cached_property
    def _whole(self) -> NDArray[Any]:
        (whole := self._block(())).flags.writeable = False
        return whole

    def _block(self, index: Index) -> NDArray[Any]:
        parts = (*index, *[slice(None)] * (len(self.shape) - len(index)))
        ranges = [range(size)[part] for size, part in zip(self.shape, parts, strict=True)]
        terms = [self._places(axis, each) * _GOLDEN for axis, each in enumerate(ranges)]
        inner = np.array([self.codes.key[0]], np.uint32)
        while terms and inner.size < _SHORT:
            inner = _sums(terms.pop(), inner)
        outer = reduce(_sums, terms, np.zeros(1, np.uint32))
        codes = np.empty((outer.size, inner.size), f"u{self.tensor.dtype.size}")

        def fill(rows: slice) -> None:
            for columns in spans(inner.size, _CACHED):
                codes[rows, columns] = _drawn(outer[rows, None] + inner[columns], self.codes)

        list(in_order(fill, spans(outer.size, math.ceil(_CACHED / max(1, inner.size)))))
        shape = [len(each) for each in ranges if isinstance(each, range)]
        return numbers_of(codes.reshape(shape), self.tensor.dtype)

    def _places(self, axis: int, along: int | range) -> _Bits:
        """What those indices along an axis add to an element's place."""
        along = along if isinstance(along, range) else range(along, along + 1)
        indices = np.arange(along.start, along.stop, along.step, dtype=np.uint32)
        (_, outer_stride), *inner = self.tensor.digits(axis)
        places = np.zeros(1, np.uint32)
        for radix, stride in reversed(inner):
            indices, digit = np.divmod(indices, np.uint32(radix))
            places = (places + digit * np.uint32(stride)).astype(np.uint32)
        return np.asarray(places + indices * np.uint32(outer_stride % 2**32), np.uint32)


Inputs = Mapping[str, NDArray[Any] | Generated]


def _sums(outer: _Bits, inner: _Bits) -> _Bits:
    return (outer[:, None] + inner).reshape(-1)


def _drawn(bits: _Bits, codes: RandomCodes) -> _Bits:
    """As `drawn` in generator.cl, after its first line. It uses `bits` up."""
    spare = np.empty_like(bits)
    bits ^= np.right_shift(bits, 16, spare)
    bits *= np.uint32(0x21F0AAAD)
    bits ^= np.uint32(codes.key[1])
    bits ^= np.right_shift(bits, 15, spare)
    bits *= np.uint32(0x735A2D97)
    bits ^= np.right_shift(bits, 15, spare)
    if codes.count & (codes.count - 1):
        drawn = (np.multiply(bits, codes.count, dtype=np.uint64) >> 32).astype(np.uint32)
    else:
        drawn = np.right_shift(bits, 33 - codes.count.bit_length(), spare)
    if codes.step != 1:
        drawn *= np.uint32(codes.step)
    drawn += np.uint32(codes.low)
    if codes.kept < ALWAYS:
        is_kept = (bits >> 1 & 0xFFFF) < codes.kept
    if codes.sign:
        bits &= 1
        bits *= np.uint32(codes.sign)
        drawn |= bits
    return np.where(is_kept, drawn, np.uint32(codes.rest)) if codes.kept < ALWAYS else drawn
