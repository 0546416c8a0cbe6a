"""Memory for one tensor that is mapped twice: open for the host, and between protected pages for kernels.

Regions are kept for the next case, since new pages and changes of protection cost more than a small kernel.
"""

import ctypes
import mmap
import os
import weakref
from collections import defaultdict

import numpy as np

PAGE = mmap.PAGESIZE
# Bytes on each side: the largest guard band, and as much beyond it. Only those that are used take memory.
MARGIN = 33 << 20
_MOST_KEPT = 128 << 20  # Bytes of tensors.
_SMALLEST = 4 * PAGE
_NONE, _OPEN = 0, mmap.PROT_READ | mmap.PROT_WRITE

_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int
_libc.munmap.argtypes = ctypes.c_void_p, ctypes.c_size_t
_libc.mmap.argtypes = ctypes.c_void_p, ctypes.c_size_t, *[ctypes.c_int] * 3, ctypes.c_long
_libc.mmap.restype = ctypes.c_ssize_t


def _mapped(descriptor: int, size: int, protection: int) -> np.ndarray:
    """Unlike Python's `mmap`, it keeps no descriptor open."""
    if (address := _libc.mmap(None, size, protection, mmap.MAP_SHARED, descriptor, 0)) == -1:
        raise MemoryError(os.strerror(ctypes.get_errno()))
    memory = (ctypes.c_ubyte * size).from_address(address)
    weakref.finalize(memory, _libc.munmap, address, size).atexit = False
    return np.frombuffer(memoryview(memory), np.uint8)


class Region:
    def __init__(self, capacity: int) -> None:
        self.capacity, self.is_reusable = capacity, True
        descriptor = os.memfd_create("clfarm")
        try:
            os.ftruncate(descriptor, size := capacity + 2 * MARGIN)
            self.for_host, self.for_kernels = (
                _mapped(descriptor, size, _OPEN),
                _mapped(descriptor, size, _NONE),
            )
        finally:
            os.close(descriptor)
        self._address = self.for_kernels.ctypes.data
        self.pages = range(MARGIN, MARGIN)  # Those that are open to kernels.

    def _protect(self, start: int, stop: int, protection: int) -> None:
        _libc.mprotect(self._address + start, stop - start, protection)

    def resize(self, size: int) -> None:
        """Leaves kernels the whole pages that so many bytes need."""
        stop = MARGIN + -(-size // PAGE) * PAGE
        if stop != self.pages.stop:
            self._protect(
                min(stop, self.pages.stop),
                max(stop, self.pages.stop),
                _OPEN if stop > self.pages.stop else _NONE,
            )
            self.pages = range(MARGIN, stop)

    def opened_at(self, address: int) -> int | None:
        """If the address is beside its pages, this opens that side, and gives the offset in the region."""
        for side in (range(self.pages.start), range(self.pages.stop, self.for_kernels.size)):
            if address - self._address in side:
                self._protect(side.start, side.stop, _OPEN)
                self.is_reusable = False
                return address - self._address
        return None


class RegionPool:
    def __init__(self) -> None:
        self._free: defaultdict[int, list[Region]] = defaultdict(list)
        self._kept = 0

    def take(self, size: int) -> Region:
        capacity = max(_SMALLEST, 1 << (size - 1).bit_length())
        if free := self._free[capacity]:
            region, self._kept = free.pop(), self._kept - capacity
        else:
            region = Region(capacity)
        region.resize(size)
        return region

    def give_back(self, regions: list[Region]) -> None:
        for region in reversed(regions):  # The next case is likely to want them in the same order.
            if region.is_reusable and self._kept + region.capacity <= _MOST_KEPT:
                self._free[region.capacity].append(region)
                self._kept += region.capacity
