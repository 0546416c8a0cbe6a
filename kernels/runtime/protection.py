"""Puts each tensor between protected pages, so that a CPU device shows its loads outside them too.

A kernel may assume that its pointer has the device's alignment. So a tensor can lie against a page at its
start, or within that alignment of one at its end, but seldom both. Against neither, it has just that
alignment and no more.
"""

import ctypes
import mmap
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernels.runtime.buffers import SMALL_BYTES, Buffers, Image

Side = Literal["start", "end", "neither"]

_BEYOND = 16 << 20  # Bytes that are protected beyond the guard bands. They take no memory.
_PAGE = mmap.PAGESIZE
_NONE, _OPEN = 0, mmap.PROT_READ | mmap.PROT_WRITE
_MAP_NORESERVE, _SA_SIGINFO = 0x4000, 4

_libc = ctypes.CDLL(None)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int


class _SignalInfo(ctypes.Structure):
    _fields_ = (("numbers", ctypes.c_int * 3), ("address", ctypes.c_void_p))


_Handler = ctypes.CFUNCTYPE(None, ctypes.c_int, ctypes.POINTER(_SignalInfo), ctypes.c_void_p)


class _SignalAction(ctypes.Structure):
    _fields_ = (
        ("handler", _Handler),
        ("mask", ctypes.c_ubyte * 128),
        ("flags", ctypes.c_int),
        ("restorer", ctypes.c_void_p),
    )


class _Place(NamedTuple):
    """Of one tensor, as offsets into the mapping."""

    region: range  # With all that is protected around it.
    pages: range  # Those that hold a part of the tensor.
    window: int


def _rounded_up(size: int, step: int) -> int:
    return -(-size // step) * step


class ProtectedBuffers(Buffers):
    """The device works in the host's own memory. A touched page is opened, and the kernel goes on."""

    def __init__(
        self, queue: cl.CommandQueue, images: Mapping[str, Image], alignment: int, side: Side
    ) -> None:
        self._queue, self._images, self._places, end = queue, images, dict[str, _Place](), 0
        for name, image in images.items():
            gap = alignment if side == "neither" else 0
            margin, size = _rounded_up(image.start + _BEYOND, _PAGE), _rounded_up(gap + image.size, _PAGE)
            pages = range(end + margin, end + margin + size)
            window = pages.stop - _rounded_up(image.size, alignment) if side == "end" else pages.start + gap
            self._places[name] = _Place(range(end, end := pages.stop + margin), pages, window)
        mapping = mmap.mmap(-1, end or _PAGE, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS | _MAP_NORESERVE)
        if sum(image.size for image in images.values()) < 4 * SMALL_BYTES:
            mapping.madvise(mmap.MADV_NOHUGEPAGE)
        self._memory = np.frombuffer(mapping, np.uint8)
        self._address = self._memory.ctypes.data
        self.windows, self.strays = {}, {}
        for name, image in images.items():
            window = self._places[name].window
            for part, data in self._parts(name):
                part[:] = data
            if image.filler is not None:
                self._memory[window : window + image.size].view(image.filler.dtype)[:] = image.filler
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
            self.windows[name] = cl.Buffer(
                queue.context, flags, hostbuf=self._memory[window:][: image.size or 1]
            )

    def _parts(self, name: str) -> list[tuple[NDArray[np.uint8], NDArray[np.uint8]]]:
        """Each piece of the image's data, after its place in the mapping."""
        image, window = self._images[name], self._places[name].window
        if image.filler is None:
            return [(self._memory[window - image.start :][: image.data.size], image.data)]
        before, after = np.split(image.data, [image.start])
        return [
            (self._memory[window - image.start : window], before),
            (self._memory[window + image.size :][: after.size], after),
        ]

    def _protect(self, span: range, protection: int) -> None:
        _libc.mprotect(self._address + span.start, len(span), protection)

    @contextmanager
    def watched(self) -> Iterator[None]:
        before, whole = _SignalAction(), range(self._memory.size)

        def on_fault(_: int, info: Any, __: object) -> None:
            if not self._opened((info.contents.address or 0) - self._address):
                _libc.sigaction(signal.SIGSEGV, ctypes.byref(before), None)  # It faults again, and crashes.

        ours = _SignalAction(handler=_Handler(on_fault), flags=_SA_SIGINFO)
        self._protect(whole, _NONE)
        for place in self._places.values():
            self._protect(place.pages, _OPEN)
        _libc.sigaction(signal.SIGSEGV, ctypes.byref(ours), ctypes.byref(before))
        try:
            yield
        finally:
            self._protect(whole, _OPEN)
            _libc.sigaction(signal.SIGSEGV, ctypes.byref(before), None)

    def _opened(self, offset: int) -> bool:
        """Notes an access and opens that side of its tensor. False if it is beside none."""
        for name, (region, pages, window) in self._places.items():
            for side in (range(region.start, pages.start), range(pages.stop, region.stop)):
                if offset in side:
                    self.strays[name] = min(self.strays.get(name, offset - window), offset - window, key=abs)
                    self._protect(side, _OPEN)
                    return True
        return False

    def read_back(self) -> dict[str, NDArray[np.uint8]]:
        def content(name: str) -> NDArray[np.uint8]:
            parts = [part for part, _ in self._parts(name)]
            return np.concatenate(parts) if parts[1:] or parts[0].size < SMALL_BYTES else parts[0]

        return {name: content(name) for name in self._images}
