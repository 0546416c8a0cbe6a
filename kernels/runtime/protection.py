"""Puts each tensor between protected pages, so that a CPU device shows its loads outside them too.

A kernel may assume that its pointer has the device's alignment. So a tensor can lie against a page at its
start, or within that alignment of one at its end, but seldom both. Against neither, it has just that
alignment and no more.
"""

import ctypes
import signal
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

from kernels.runtime.buffers import Buffers, Images
from kernels.runtime.generator import Generator
from kernels.runtime.regions import Region, RegionPool

Side = Literal["start", "end", "neither"]

_SA_SIGINFO = 4
_IN_PLACE = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR
_MOST_COPIED = 16 << 20  # Bytes. A larger result is not copied, and so keeps its region from the pool.

_libc = ctypes.CDLL(None)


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


class ProtectedBuffers(Buffers):
    """The device works in the host's own memory. A touched page is opened, and the kernel goes on."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        images: Images,
        generator: Generator | None,
        alignment: int,
        side: Side,
        pool: RegionPool,
    ) -> None:
        super().__init__(queue, images, generator)
        self._places: dict[str, tuple[Region, int]] = {}  # With the offset of the tensor.
        gap = alignment if side == "neither" else 0
        for name, each in images.items():
            pages = (region := pool.take(gap + each.size)).pages
            start = (
                pages.stop - -(-each.size // alignment) * alignment if side == "end" else pages.start + gap
            )
            self._places[name] = region, start
            self.windows[name] = self._buffer_over(region.for_kernels[start : start + (each.size or 1)])
        weakref.finalize(self, pool.give_back, [region for region, _ in self._places.values()])
        for name, image in self._from_host.items():
            self._with_bands(name, image.start, image.data.size)[:] = image.data
        for name, described in self._on_device.items():
            whole = self._with_bands(name, described.start, described.nbytes)
            self._to_lay_out[name] = described, self._buffer_over(whole)

    def _with_bands(self, name: str, band: int, size: int) -> NDArray[np.uint8]:
        """So many bytes, from that far ahead of a tensor."""
        region, start = self._places[name]
        return region.for_host[start - band : start - band + size]

    def _buffer_over(self, memory: NDArray[np.uint8]) -> cl.Buffer:
        return cl.Buffer(self._queue.context, _IN_PLACE, hostbuf=memory)

    @contextmanager
    def _protected(self) -> Iterator[None]:
        before = _SignalAction()

        def on_fault(_: int, info: Any, __: object) -> None:
            if not self._opened(info.contents.address or 0):
                _libc.sigaction(signal.SIGSEGV, ctypes.byref(before), None)  # It faults again, and crashes.

        ours = _SignalAction(handler=_Handler(on_fault), flags=_SA_SIGINFO)
        _libc.sigaction(signal.SIGSEGV, ctypes.byref(ours), ctypes.byref(before))
        try:
            yield
        finally:
            _libc.sigaction(signal.SIGSEGV, ctypes.byref(before), None)

    def _opened(self, address: int) -> bool:
        """Notes an access and opens that side of its tensor. False if it is beside none."""
        for name, (region, start) in self._places.items():
            if (offset := region.opened_at(address)) is not None:
                self.strays[name] = min(self.strays.get(name, offset - start), offset - start, key=abs)
                return True
        return False

    def read_back(self) -> dict[str, NDArray[np.uint8]]:
        images = {
            name: self._with_bands(name, 0, each.size)
            for name, each in self._on_device.items()
            if each.is_read_back
        }
        images |= {n: self._with_bands(n, each.start, each.data.size) for n, each in self._from_host.items()}
        for name, content in images.items():
            if content.size <= _MOST_COPIED:
                images[name] = content.copy()
            else:
                self._places[name][0].is_reusable = False
        return images
