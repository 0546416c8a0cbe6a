"""Puts each tensor between protected pages, so that a CPU device shows its loads outside them too.

A kernel may assume that its pointer has the device's alignment. So a tensor can lie against a page at its
start, or within that alignment of one at its end, but seldom both. Against neither, it has just that
alignment and no more.
"""

import ctypes
import mmap
import signal
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernels.runtime.buffers import SMALL_BYTES, Buffers, Images
from kernels.runtime.generator import Generator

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
        self, queue: cl.CommandQueue, images: Images, generator: Generator | None, alignment: int, side: Side
    ) -> None:
        super().__init__(queue, images, generator)
        self._places, end = dict[str, _Place](), 0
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
        for name, image in self._from_host.items():
            self._with_bands(name, image.start, image.data.size)[:] = image.data
        for name, described in self._on_device.items():
            whole = self._with_bands(name, described.start, described.nbytes)
            self._to_lay_out[name] = described, self._buffer_over(whole)
        for name, each in images.items():
            self.windows[name] = self._buffer_over(self._with_bands(name, 0, each.size or 1))

    def _with_bands(self, name: str, band: int, size: int) -> NDArray[np.uint8]:
        """So many bytes of the mapping, from that far ahead of a tensor."""
        return self._memory[self._places[name].window - band :][:size]

    def _buffer_over(self, memory: NDArray[np.uint8]) -> cl.Buffer:
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
        return cl.Buffer(self._queue.context, flags, hostbuf=memory)

    def _protect(self, span: range, protection: int) -> None:
        _libc.mprotect(self._address + span.start, len(span), protection)

    @contextmanager
    def _protected(self) -> Iterator[None]:
        before, whole = _SignalAction(), range(self._memory.size)

        def on_fault(_: int, info: Any, __: object) -> None:
            if not self._opened((info.contents.address or 0) - self._address):
                _libc.sigaction(signal.SIGSEGV, ctypes.byref(before), None)  # It faults again, and crashes.

        ours = _SignalAction(handler=_Handler(on_fault), flags=_SA_SIGINFO)
        self._queue.finish()
        self._protect(whole, _NONE)
        for place in self._places.values():
            self._protect(place.pages, _OPEN)
        _libc.sigaction(signal.SIGSEGV, ctypes.byref(ours), ctypes.byref(before))
        try:
            yield
            self._queue.finish()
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
        images = {name: self._with_bands(name, 0, each.size) for name, each in self._on_device.items()}
        for name, image in self._from_host.items():
            content = self._with_bands(name, image.start, image.data.size)
            images[name] = content.copy() if content.size < SMALL_BYTES else content
        return images
