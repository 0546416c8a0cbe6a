"""Whether a large buffer still holds what was sent, found without a second copy of it on the host."""

from functools import cached_property

import numpy as np
import pyopencl as cl
from numpy.typing import NDArray

PIECE_BYTES = 4 << 20


class Rereader:
    """Reads a piece at a time, since most of a large read's cost is in the fresh pages that it fills."""

    def __init__(self, queue: cl.CommandQueue) -> None:
        self._queue = queue

    @cached_property
    def _rooms(self) -> NDArray[np.uint8]:
        """For two pieces. A GPU writes straight to memory that its driver gave, with no copy on the host."""
        flags = cl.mem_flags.READ_WRITE | cl.mem_flags.ALLOC_HOST_PTR
        buffer = cl.Buffer(self._queue.context, flags, 2 * PIECE_BYTES)
        shape, byte = (2, PIECE_BYTES), np.dtype(np.uint8)
        return np.asarray(cl.enqueue_map_buffer(self._queue, buffer, cl.map_flags.WRITE, 0, shape, byte)[0])

    def holds(self, buffer: cl.Buffer, expected: NDArray[np.uint8]) -> bool:
        def read(first: int) -> tuple[cl.Event, NDArray[np.uint8]]:
            room = self._rooms[first // PIECE_BYTES % 2, : expected.size - first]
            event = cl.enqueue_copy(self._queue, room, buffer, src_offset=first, is_blocking=False)
            self._queue.flush()
            return event, room

        event, got = read(0)
        for first in range(0, expected.size, PIECE_BYTES):
            event.wait()
            piece, end = got, first + PIECE_BYTES
            if end < expected.size:  # The next travels while this one is compared.
                event, got = read(end)
            word = np.uint8 if piece.size % 8 else np.uint64
            if not np.array_equal(piece.view(word), expected[first:end].view(word)):
                event.wait()
                return False
        return True
