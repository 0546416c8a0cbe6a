"""Lays tensors out between guard bands, poisons all that is not input, and inspects it afterwards."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.runtime.buffers import Image
from suites.checking.tape import Arrays, Index

_SMALLEST_BAND = 4096
_LARGEST_BAND = 16 << 20


def band_size(tensor: Tensor, alignment: int) -> int:
    """Bytes of guard on each side: enough for one step too many along any axis."""
    size = min(max(_SMALLEST_BAND, max(tensor.strides, default=0) * tensor.dtype.size), _LARGEST_BAND)
    return -(-size // alignment) * alignment


def _poison(dtype: DataType, serial: int) -> np.unsignedinteger[Any]:
    """An element's bits. They differ between tensors, so that a copy from one guard band to another shows.

    As a float it is a signalling NaN. Arithmetic on it gives a quiet one, with other bits.
    """
    if dtype.size == 1:
        return np.uint8(0xFD - serial % 64)
    if dtype.size == 2:
        return np.uint16((0x7F81 if dtype is DataType.BF16 else 0x7D01) + serial % 62)
    return np.uint32(0x7FA5A500 + serial)


class Memory:
    """The buffers of one execution. Another `dose` gives other poison."""

    def __init__(self, tensors: Mapping[str, Tensor], inputs: Arrays, alignment: int, dose: int = 0) -> None:
        self._tensors = tensors
        self._poison = {name: _poison(t.dtype, i + dose) for i, (name, t) in enumerate(tensors.items())}
        self.images: dict[str, Image] = {}
        self.outputs: dict[str, NDArray[Any]] = {}
        for name, tensor in tensors.items():
            band = band_size(tensor, alignment)
            data = np.full((tensor.nbytes + 2 * band) // tensor.dtype.size, self._poison[name]).view(np.uint8)
            self.images[name] = Image(data, band, tensor.nbytes)
            if name in inputs:
                self._elements(name, data)[...] = inputs[name]

    def take_back(self, buffers: Mapping[str, NDArray[np.uint8]]) -> str | None:
        """Keep the outputs, and describe the first store that landed where it must not."""
        for name, tensor in self._tensors.items():
            image, after = self.images[name], buffers[name]
            regions = [(image.start + image.size, after.size), (0, image.start)]
            if tensor.role in (Role.OUTPUT, Role.ACCUMULATOR):
                self.outputs[name] = self._elements(name, after)
                if tensor.placement:  # With the results copied in, any other difference is in the padding.
                    self._elements(name, image.data)[...] = self.outputs[name]
            if tensor.role is Role.INPUT or tensor.placement:
                regions = [(0, after.size)]
            for first, last in regions:
                if (changed := image.data[first:last] != after[first:last]).any():
                    elements = np.unique((np.flatnonzero(changed) + first - image.start) // tensor.dtype.size)
                    return _stray_stores(name, tensor, len(elements), int(elements[0]))
        self.images = {}
        return None

    def is_poison(self, name: str, index: Index = ()) -> NDArray[np.bool_]:
        poison = self._poison[name]
        return np.asarray(self.outputs[name].view(poison.dtype)[index] == poison)

    def may_hide_unwritten(self) -> bool:
        """An integer's poison is also a number, and might be the right one."""
        return any(self._tensors[n].dtype.is_integer and self.is_poison(n).any() for n in self.outputs)

    def _elements(self, name: str, data: NDArray[np.uint8]) -> NDArray[Any]:
        tensor, size = self._tensors[name], self._tensors[name].dtype.size
        start, strides = (
            self.images[name].start + tensor.start * size,
            [stride * size for stride in tensor.strides],
        )
        return np.ndarray(tensor.shape, tensor.dtype.numpy_name, data.data, start, strides)


def _stray_stores(name: str, tensor: Tensor, count: int, first: int) -> str:
    size = tensor.nbytes // tensor.dtype.size
    if not 0 <= first < size:
        side = "before the start" if first < 0 else "past the end"
        where = f"{side}, the first at index {first} of {size}"
        return f"{name}: {count} elements written outside the buffer, {where}"
    what = "the input was changed" if tensor.role is Role.INPUT else "the padding was written"
    return f"{name}: {what}, in {count} elements, the first at index {first}"
