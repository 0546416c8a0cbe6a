"""Lays tensors out between guard bands, poisons all that is not input, and inspects it afterwards."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Role, Tensor
from kernels.runtime.buffers import Image
from kernels.runtime.generator import Changes, DeviceImage, can_lay_out
from suites.checking.generated import FEWEST_GENERATED, Generated, Index, Inputs
from suites.checking.hashing import digest_of
from suites.checking.pieces import PIECE, assign, in_order, spans
from suites.checking.storage import codes_of, numbers_of

_SMALLEST_BAND = 4096
_LARGEST_BAND = 16 << 20
_RESULTS = (Role.OUTPUT, Role.ACCUMULATOR)
_SHORT = 1 << 15  # Up to so many bytes, copies compare faster than arrays.


def band_size(tensor: Tensor, alignment: int) -> int:
    """Bytes of guard on each side: enough for one step too many along any axis.

    It is an odd multiple of the alignment, so that the tensor is no better aligned than a kernel may assume.
    """
    step = max(tensor.placement.strides, default=0) if tensor.placement else math.prod(tensor.shape[1:])
    size = min(max(_SMALLEST_BAND, step * tensor.dtype.size), _LARGEST_BAND)
    return (-(-size // alignment) | 1) * alignment


def suits_device(tensor: Tensor) -> bool:
    """Whether a device is quicker to lay it out and to inspect it than the host."""
    return tensor.elements >= FEWEST_GENERATED and can_lay_out(tensor)


def _poison(dtype: DataType, serial: int) -> np.unsignedinteger[Any]:
    """An element's bits. They differ between tensors, so that a copy from one guard band to another shows.

    As a float it is a signalling NaN. Arithmetic on it gives a quiet one, with other bits.
    """
    if dtype.bits == 4:
        return np.uint8(0x11 * (0xD - serial % 4))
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
    """The buffers of one execution. Another `poison_set` gives other poison.

    With `has_generator`, large tensors are only described, unless the host has made their numbers.
    """

    def __init__(
        self,
        tensors: Mapping[str, Tensor],
        inputs: Inputs,
        alignment: int,
        poison_set: int = 0,
        has_generator: bool = False,
    ) -> None:
        self._tensors, self._alignment = tensors, alignment
        self._poison = {name: _poison(t.dtype, i + poison_set) for i, (name, t) in enumerate(tensors.items())}
        self.images: dict[str, Image | DeviceImage] = {}
        self.host_images: dict[str, Image] = {}
        self._codes: dict[str, NDArray[Any]] = {}  # The outputs' bits.
        for name, tensor in tensors.items():
            values = inputs.get(name)
            is_described = values is None or (isinstance(values, Generated) and values.fits(tensor))
            if has_generator and is_described and suits_device(tensor):
                self.images[name] = self.described(name, values)
            else:
                self.images[name] = self.host_images[name] = self._laid_out(name, values)

    def described(self, name: str, values: NDArray[Any] | Generated | None) -> DeviceImage:
        band = band_size(self._tensors[name], self._alignment)
        codes = values.codes if isinstance(values, Generated) else None
        return DeviceImage(self._tensors[name], band, int(self._poison[name]), codes)

    def _laid_out(self, name: str, values: NDArray[Any] | Generated | None) -> Image:
        tensor, poison = self._tensors[name], self._poison[name]
        band = band_size(tensor, self._alignment)
        data = np.empty(tensor.nbytes + 2 * band, np.uint8)
        is_covered = values is not None and tensor.placement is None and tensor.dtype.bits > 4
        for part in (data[:band], data[band + tensor.nbytes :]) if is_covered else (data,):
            assign(part.view(poison.dtype), poison)
        image = Image(data, band, tensor.nbytes, is_input=tensor.role is Role.INPUT)
        if values is not None:
            _put(tensor, image.window, codes_of(np.asarray(values), tensor.dtype))
        return image

    def take_back(
        self, contents: Mapping[str, NDArray[np.uint8]], on_device: Mapping[str, Changes]
    ) -> str | None:
        """Keep the outputs, and describe the first store that landed where it must not."""
        for name, tensor in self._tensors.items():
            if image := self.host_images.get(name):
                changes = self._take_back(name, image, contents[name])
            elif not (changes := on_device.get(name)) and tensor.role in _RESULTS:
                self._codes[name] = _get(tensor, contents[name])
            if changes:
                return _stray_stores(name, tensor, *changes)
        self.images, self.host_images = {}, {}
        return None

    def _take_back(self, name: str, image: Image, after: NDArray[np.uint8]) -> Changes | None:
        tensor = self._tensors[name]
        if image.is_input and after is image.data:  # It was compared as it was read.
            return None
        regions = [(image.start + image.size, after.size), (0, image.start)]
        if tensor.role in _RESULTS:
            self._codes[name] = _get(tensor, after[image.start :][: image.size])
            if tensor.placement:  # With the results copied in, any other difference is in the padding.
                _put(tensor, image.window, self._codes[name])
        if tensor.role is Role.INPUT or tensor.placement:
            regions = [(0, after.size)]
        for first, last in regions:
            if not _are_equal(image.data[first:last], after[first:last]):
                changed = np.flatnonzero(image.data[first:last] != after[first:last])
                elements = np.unique((changed + first - image.start) * 8 // tensor.dtype.bits)
                return Changes(len(elements), int(elements[0]))
        return None

    @cached_property
    def outputs(self) -> dict[str, NDArray[Any]]:
        """As `storage.held_as` holds them. Like the digest, they are there once they are taken back."""
        return {name: numbers_of(codes, self._tensors[name].dtype) for name, codes in self._codes.items()}

    @cached_property
    def digest(self) -> bytes:
        """Of the outputs."""
        return digest_of(self._codes.values())

    def sample(self, axes: Mapping[str, int], places: list[int] | slice) -> "Memory":
        """One in which those outputs have only these places along those axes."""
        sample = Memory({}, {}, self._alignment)
        sample._tensors, sample._poison, sample._codes = self._tensors, self._poison, dict(self._codes)
        for name in axes.keys() & self._codes:
            sample._codes[name] = self._codes[name].swapaxes(0, axes[name])[places].swapaxes(0, axes[name])
        return sample

    def has_outputs_of(self, other: "Memory") -> bool:
        return all(np.array_equal(codes, other._codes[name]) for name, codes in self._codes.items())

    def is_poison(self, name: str, index: Index = ()) -> NDArray[np.bool_]:
        poison = self._poison[name] & 0xF if self._tensors[name].dtype.bits == 4 else self._poison[name]
        return np.asarray(self._codes[name][index] == poison)

    def may_hide_unwritten(self) -> bool:
        """Poison that is also a number might be the right one."""
        tensors = ((name, self._tensors[name]) for name in self._codes)
        return any(
            t.role is Role.OUTPUT and has_numeric_poison(t.dtype) and self.is_poison(name).any()
            for name, t in tensors
        )


def _digits(tensor: Tensor, window: NDArray[np.uint8]) -> tuple[NDArray[Any], list[int]]:
    """A view of the bits with an axis for each digit of an index, and the shape with whole blocks."""
    size = tensor.dtype.size
    if tensor.placement is None:
        return np.ndarray(tensor.shape, f"u{size}", window.data), []
    shape, strides, padded = list(tensor.shape), list(tensor.strides), list(tensor.shape)
    if tensor.blocks:
        digits = [tensor.digits(axis) for axis in range(len(shape))]
        shape, strides = ([digit[part] for axis in digits for digit in axis] for part in (0, 1))
        padded = [math.prod(radix for radix, _ in axis) for axis in digits]
    steps = [size * step for step in strides]
    return np.ndarray(shape, f"u{size}", window.data, tensor.start * size, steps), padded


def _nibbles(window: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """A copy with a byte for each."""
    pairs = window.astype("<u2")
    return np.asarray((pairs | pairs << 4) & 0x0F0F, "<u2").view(np.uint8)


def _put(tensor: Tensor, window: NDArray[np.uint8], codes: NDArray[Any]) -> None:
    if tensor.dtype.bits == 4:
        _put(tensor.of_type(DataType.U8), nibbles := _nibbles(window), codes & 0xF)
        window[:] = nibbles[::2] | nibbles[1::2] << 4
        return
    view, padded = _digits(tensor, window)
    if tensor.blocks:
        whole = np.zeros(padded, view.dtype)
        whole[tuple(map(slice, tensor.shape))] = codes
        codes = whole.reshape(view.shape)
    assign(view, codes)


def _get(tensor: Tensor, window: NDArray[np.uint8]) -> NDArray[Any]:
    view, padded = _digits(tensor, _nibbles(window) if tensor.dtype.bits == 4 else window)
    return view.reshape(padded)[tuple(map(slice, tensor.shape))] if tensor.blocks else view


def _are_equal(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> bool:
    if a.size <= _SHORT:
        return a.tobytes() == b.tobytes()
    words = a.size // 8 * 8
    x, y = a[:words].view(np.uint64), b[:words].view(np.uint64)
    verdicts = in_order(lambda piece: np.array_equal(x[piece], y[piece]), spans(x.size, PIECE))
    return all(verdicts) and _are_equal(a[words:], b[words:])


def _stray_stores(name: str, tensor: Tensor, count: int, first: int) -> str:
    size = tensor.places
    if not 0 <= first < size:
        side = "before the start" if first < 0 else "past the end"
        where = f"{side}, the first at index {first} of {size}"
        return f"{name}: {count} elements written outside the buffer, {where}"
    padding = "the blocks' padding is not zero" if tensor.blocks else "the padding was written"
    what = "the input was changed" if tensor.role is Role.INPUT else padding
    return f"{name}: {what}, in {count} elements, the first at index {first}"


def stray_access(name: str, tensor: Tensor, offset: int, alignment: int) -> str:
    """For a protected page that was touched, where no store was found. The offset counts bytes."""
    size, index = tensor.places, offset * 8 // tensor.dtype.bits
    band = band_size(tensor, alignment)
    what = "read" if -band <= offset < tensor.nbytes + band else "read or written far"
    side = "before the start" if index < 0 else "past the end"
    return f"{name}: {what} outside the buffer, {side}, at index {index} of {size}"
