"""Images of tensors, on their way to a device and back."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from msgspec import Struct
from numpy.typing import NDArray

from kernels.runtime.platforms import driver_errors
from kernels.runtime.rereading import PIECE_BYTES, Rereader

# Images that come to less share one buffer, since a small transfer costs as much as a launch.
SMALL_BYTES = 1 << 20


class Image(Struct, frozen=True):
    """The bytes of a device buffer. Kernels get a pointer to the window that starts at `start`."""

    data: NDArray[np.uint8]
    start: int  # A multiple of the device's alignment.
    size: int
    # If given, `data` has only what lies around the window, and the device fills that with this element.
    filler: np.generic | None = None
    is_input: bool = False  # It is expected back as it went.

    def whole(self) -> NDArray[np.uint8]:
        if self.filler is None:
            return self.data
        window = np.full(self.size // self.filler.itemsize, self.filler).view(np.uint8)
        return np.concatenate((self.data[: self.start], window, self.data[self.start :]))


class _Block(NamedTuple):
    buffer: cl.Buffer
    places: dict[str, slice]  # Of its images, among the bytes that travel.
    parts: dict[int, slice]  # Those bytes, by their offsets in the buffer.
    expected: NDArray[np.uint8] | None = None  # All of them, where they are a large input.


class Buffers:
    # For each that a kernel is known to have touched outside its window: the offset of such a byte.
    strays: dict[str, int] = {}  # noqa: RUF012  A subclass that finds any has its own.

    def __init__(
        self, queue: cl.CommandQueue, images: Mapping[str, Image], alignment: int, rereader: Rereader
    ) -> None:
        self._queue, self._rereader = queue, rereader
        self._blocks: list[_Block] = []
        self.windows: dict[str, cl.Buffer] = {}
        if sum(max(image.data.size, image.size) for image in images.values()) < SMALL_BYTES:
            self._upload_together(images, alignment)
        else:
            for name, image in images.items():
                self._upload_alone(name, image)

    def _upload_together(self, images: Mapping[str, Image], alignment: int) -> None:
        places, end = {}, 0
        for name, image in images.items():
            first = -(-end // alignment) * alignment
            # A window is no better aligned than a kernel may assume.
            first += 0 if (first + image.start) // alignment % 2 else alignment
            places[name] = slice(first, end := first + image.data.size)
        content = np.zeros(end, np.uint8)
        for name, place in places.items():
            content[place] = images[name].data
        self._upload(_Block(self._new_buffer(end), places, {0: slice(0, end)}), content, images)

    def _upload_alone(self, name: str, image: Image) -> None:
        everything = slice(0, image.data.size)
        if image.filler is None:
            buffer, parts = self._new_buffer(image.data.size), {0: everything}
        else:
            buffer = self._new_buffer(image.data.size + image.size)
            cl.enqueue_fill_buffer(self._queue, buffer, np.array([image.filler]), 0, buffer.size).wait()
            parts = {0: slice(0, image.start), image.start + image.size: slice(image.start, image.data.size)}
        is_large_input = image.is_input and image.filler is None and image.data.size > PIECE_BYTES
        block = _Block(buffer, {name: everything}, parts, image.data if is_large_input else None)
        self._upload(block, image.data, {name: image})

    def _new_buffer(self, size: int) -> cl.Buffer:
        # Not COPY_HOST_PTR: NVIDIA would then give each window an allocation of its own, with no guard bands.
        return cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, size)

    def _upload(self, block: _Block, content: NDArray[np.uint8], images: Mapping[str, Image]) -> None:
        for offset, part in block.parts.items():
            cl.enqueue_copy(self._queue, block.buffer, content[part], dst_offset=offset)
        self._blocks.append(block)
        for name, image in images.items():
            # OpenCL has no empty buffer. An empty tensor's window is the first byte of its guard band.
            start = block.places[name].start + image.start
            self.windows[name] = block.buffer.get_sub_region(start, image.size or 1)

    def watched(self) -> AbstractContextManager[None]:
        """Kernels run inside the block."""
        return nullcontext()

    def fill(self, name: str, value: float) -> None:
        """Every f32 of a window, by the driver's own means."""
        window = self.windows[name]
        with driver_errors():
            cl.enqueue_fill_buffer(self._queue, window, np.array([value], np.float32), 0, window.size).wait()

    def write(self, name: str, content: NDArray[Any]) -> None:
        with driver_errors():
            cl.enqueue_copy(self._queue, self.windows[name], content)
            self._queue.finish()  # A blocking write may return before the device has the data.

    def read(self, name: str, content: NDArray[Any]) -> None:
        with driver_errors():
            cl.enqueue_copy(self._queue, content, self.windows[name])

    def read_back(self) -> dict[str, NDArray[np.uint8]]:
        """What has become of each image's `data`: that very array, for a large input that is unchanged."""
        images: dict[str, NDArray[np.uint8]] = {}
        for buffer, places, parts, expected in self._blocks:
            with driver_errors():
                # To read a buffer that has windows, PoCL 7 makes hidden ones for the gaps. One of its threads
                # may still hold those when the buffer is freed, and it then aborts.
                is_pocl = self._queue.device.platform.name == "Portable Computing Language"
                whole = buffer.get_sub_region(0, buffer.size) if is_pocl else buffer
                if expected is not None and self._rereader.holds(whole, expected):
                    images |= dict.fromkeys(places, expected)
                    continue
                content = np.empty(max(part.stop for part in parts.values()), np.uint8)
                for offset, part in parts.items():
                    cl.enqueue_copy(self._queue, content[part], whole, src_offset=offset)
            images |= {name: content[place] for name, place in places.items()}
        return images
