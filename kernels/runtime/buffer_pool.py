"""Keeps a device's buffers for the next case, since a GPU's driver is slow to allocate and to free them."""

import weakref
from collections import defaultdict

import pyopencl as cl

_SMALLEST = 1 << 20


class BufferPool:
    def __init__(self, context: cl.Context, most_bytes: int) -> None:
        """It keeps so many bytes in all."""
        self._context, self._room = context, most_bytes
        self._free: defaultdict[int, list[cl.Buffer]] = defaultdict(list)

    def take(self, size: int, owner: object) -> cl.Buffer:
        """One of at least that size. It comes back when its owner is gone."""
        rounded = max(_SMALLEST, 1 << (size - 1).bit_length())
        if self._free[rounded]:
            buffer = self._free[rounded].pop()
        elif 4 * rounded <= self._room:  # So that a few large ones leave room for many small ones.
            buffer, self._room = self._new(rounded), self._room - rounded
        else:
            return self._new(size)
        weakref.finalize(owner, self._free[rounded].append, buffer)
        return buffer

    def _new(self, size: int) -> cl.Buffer:
        # Not COPY_HOST_PTR: NVIDIA would then give each window an allocation of its own, with no guard bands.
        return cl.Buffer(self._context, cl.mem_flags.READ_WRITE, size)
