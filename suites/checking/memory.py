"""Lays tensors out between guard bands, poisons all that is not input, and inspects it afterwards."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.runtime.buffers import SMALL_BYTES, Image
from suites.checking.checker import Arrays, Index
from suites.checking.pieces import PIECE, assign, in_order, spans
from suites.checking.storage import codes_of, numbers_of

_SMALLEST_BAND = 4096
_LARGEST_BAND = 16 << 20
_SHORT = 1 << 15  # Up to so many bytes, copies compare faster than arrays.


def band_size(tensor: Tensor, alignment: int) -> int:
    """Bytes of guard on each side: enough for one step too many along any axis.

    It is an odd multiple of the alignment, so that the tensor is no better aligned than a kernel may assume.
    """
    size = min(max(_SMALLEST_BAND, max(tensor.strides, default=0) * tensor.dtype.size), _LARGEST_BAND)
    return (-(-size // alignment) | 1) * alignment


def stays_on_device(tensor: Tensor) -> bool:
    """A kernel's scratch is often several times its operands, and only its guard bands are inspected."""
    return tensor.role is Role.SCRATCH and tensor.placement is None and tensor.nbytes >= SMALL_BYTES


def _poison(dtype: DataType, serial: int) -> np.unsignedinteger[Any]:
    """An element's bits. They differ between tensors, so that a copy from one guard band to another shows.

    As a float it is a signalling NaN. Arithmetic on it gives a quiet one, with other bits.
    """
    if dtype.size == 1:
        return np.uint8(0xFD - serial % 64)
    if dtype.size == 2:
        return np.uint16((0x7F81 if dtype is DataType.BF16 else 0x7D01) + serial % 62)
    if dtype.size == 8:
        return np.uint64(0x7FF5A5A5A5A50000 + serial)
    return np.uint32(0x7FA5A500 + serial)


def has_numeric_poison(dtype: DataType) -> bool:
    return dtype.is_integer or dtype.size == 1


class Memory:
    """The buffers of one execution. Another `poison_set` gives other poison."""

    def __init__(
        self, tensors: Mapping[str, Tensor], inputs: Arrays, alignment: int, poison_set: int = 0
    ) -> None:
        self._tensors = tensors
        self._poison = {name: _poison(t.dtype, i + poison_set) for i, (name, t) in enumerate(tensors.items())}
        self.images: dict[str, Image] = {}
        self.outputs: dict[str, NDArray[Any]] = {}  # As `storage.held_as` holds them.
        self._codes: dict[str, NDArray[Any]] = {}  # The outputs' bits.
        for name, tensor in tensors.items():
            band = band_size(tensor, alignment)
            if stays_on_device(tensor):
                bands = np.full(2 * band // tensor.dtype.size, self._poison[name]).view(np.uint8)
                self.images[name] = Image(bands, band, tensor.nbytes, self._poison[name])
                continue
            data = np.empty(tensor.nbytes + 2 * band, np.uint8)
            self.images[name] = Image(data, band, tensor.nbytes, is_input=tensor.role is Role.INPUT)
            is_covered = name in inputs and tensor.placement is None
            for part in (data[:band], data[band + tensor.nbytes :]) if is_covered else (data,):
                assign(part.view(self._poison[name].dtype), self._poison[name])
            if name in inputs:
                self._put(name, data, codes_of(inputs[name], tensor.dtype))

    def take_back(self, buffers: Mapping[str, NDArray[np.uint8]]) -> str | None:
        """Keep the outputs, and describe the first store that landed where it must not."""
        for name, tensor in self._tensors.items():
            image, after = self.images[name], buffers[name]
            if image.is_input and after is image.data:  # It was compared as it was read.
                continue
            left_out = 0 if image.filler is None else image.size
            regions = [(image.start + image.size - left_out, after.size), (0, image.start)]
            if tensor.role in (Role.OUTPUT, Role.ACCUMULATOR):
                self._codes[name] = self._get(name, after)
                self.outputs[name] = numbers_of(self._codes[name], tensor.dtype)
                if tensor.placement:  # With the results copied in, any other difference is in the padding.
                    self._put(name, image.data, self._codes[name])
            if tensor.role is Role.INPUT or tensor.placement:
                regions = [(0, after.size)]
            for first, last in regions:
                if not _are_equal(image.data[first:last], after[first:last]):
                    changed = image.data[first:last] != after[first:last]
                    offset = first - image.start + (left_out if first else 0)
                    elements = np.unique((np.flatnonzero(changed) + offset) // tensor.dtype.size)
                    return _stray_stores(name, tensor, len(elements), int(elements[0]))
        self.images = {}
        return None

    def is_poison(self, name: str, index: Index = ()) -> NDArray[np.bool_]:
        return np.asarray(self._codes[name][index] == self._poison[name])

    def may_hide_unwritten(self) -> bool:
        """Poison that is also a number might be the right one."""
        tensors = ((name, self._tensors[name]) for name in self.outputs)
        return any(
            t.role is Role.OUTPUT and has_numeric_poison(t.dtype) and self.is_poison(name).any()
            for name, t in tensors
        )

    def has_outputs_of(self, other: "Memory") -> bool:
        return all(np.array_equal(codes, other._codes[name]) for name, codes in self._codes.items())

    def _digits(self, name: str, data: NDArray[np.uint8]) -> tuple[NDArray[Any], list[int]]:
        """A view of the bits with an axis for each digit of an index, and the shape with whole blocks."""
        tensor, size = self._tensors[name], self._tensors[name].dtype.size
        if tensor.placement is None:
            return np.ndarray(tensor.shape, f"u{size}", data.data, self.images[name].start), []
        shape, strides, padded = list(tensor.shape), list(tensor.strides), list(tensor.shape)
        if tensor.blocks:
            digits = [tensor.digits(axis) for axis in range(len(shape))]
            shape, strides = ([digit[part] for axis in digits for digit in axis] for part in (0, 1))
            padded = [math.prod(radix for radix, _ in axis) for axis in digits]
        start = self.images[name].start + tensor.start * size
        return np.ndarray(shape, f"u{size}", data.data, start, [size * step for step in strides]), padded

    def _put(self, name: str, data: NDArray[np.uint8], codes: NDArray[Any]) -> None:
        view, padded = self._digits(name, data)
        if self._tensors[name].blocks:
            whole = np.zeros(padded, view.dtype)
            whole[tuple(map(slice, self._tensors[name].shape))] = codes
            codes = whole.reshape(view.shape)
        assign(view, codes)

    def _get(self, name: str, data: NDArray[np.uint8]) -> NDArray[Any]:
        view, padded = self._digits(name, data)
        tensor = self._tensors[name]
        return view.reshape(padded)[tuple(map(slice, tensor.shape))] if tensor.blocks else view


def _are_equal(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> bool:
    if a.size <= _SHORT:
        return a.tobytes() == b.tobytes()
    words = a.size // 8 * 8
    x, y = a[:words].view(np.uint64), b[:words].view(np.uint64)
    verdicts = in_order(lambda piece: np.array_equal(x[piece], y[piece]), spans(x.size, PIECE))
    return all(verdicts) and _are_equal(a[words:], b[words:])


def _stray_stores(name: str, tensor: Tensor, count: int, first: int) -> str:
    size = tensor.nbytes // tensor.dtype.size
    if not 0 <= first < size:
        side = "before the start" if first < 0 else "past the end"
        where = f"{side}, the first at index {first} of {size}"
        return f"{name}: {count} elements written outside the buffer, {where}"
    padding = "the blocks' padding is not zero" if tensor.blocks else "the padding was written"
    what = "the input was changed" if tensor.role is Role.INPUT else padding
    return f"{name}: {what}, in {count} elements, the first at index {first}"


def stray_access(name: str, tensor: Tensor, offset: int, alignment: int) -> str:
    """For a protected page that was touched, where no store was found. The offset counts bytes."""
    size, index = tensor.nbytes // tensor.dtype.size, offset // tensor.dtype.size
    band = band_size(tensor, alignment)
    what = "read" if -band <= offset < tensor.nbytes + band else "read or written far"
    side = "before the start" if index < 0 else "past the end"
    return f"{name}: {what} outside the buffer, {side}, at index {index} of {size}"
