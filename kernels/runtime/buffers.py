"""Images of tensors, on their way to a device and back."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pyopencl as cl
from msgspec import Struct
from numpy.typing import NDArray

from kernels.planning.plan import View
from kernels.runtime.buffer_pool import BufferPool
from kernels.runtime.generator import Changes, DeviceImage, Generator
from kernels.runtime.platforms import driver_errors
from kernels.runtime.rereading import PIECE_BYTES, Rereader

# Images that come to less share one buffer, since a small transfer costs as much as a launch.
SMALL_BYTES = 1 << 20


class Image(Struct, frozen=True):
    """The bytes of a device buffer. Kernels get a pointer to the window that starts at `start`."""

    data: NDArray[np.uint8]
    start: int  # A multiple of the device's alignment.
    size: int
    is_input: bool = False  # It is expected back as it went.

    @property
    def window(self) -> NDArray[np.uint8]:
        return self.data[self.start :][: self.size]


Images = Mapping[str, Image | DeviceImage]


class _Block(NamedTuple):
    buffer: cl.Buffer
    size: int
    places: dict[str, slice]  # Of its images.
    expected: NDArray[np.uint8] | None = None  # All its bytes, where they are a large input.


class Buffers(ABC):
    """A subclass gives each image a place, and reads it back."""

    def __init__(self, queue: cl.CommandQueue, images: Images, generator: Generator | None) -> None:
        self._queue, self._generator = queue, generator
        self._from_host = {name: image for name, image in images.items() if isinstance(image, Image)}
        self._on_device = {name: image for name, image in images.items() if isinstance(image, DeviceImage)}
        self._to_lay_out: dict[str, tuple[DeviceImage, cl.Buffer]] = {}
        self.windows: dict[str, cl.Buffer] = {}
        self._parents: dict[
            str, tuple[cl.Buffer, int]
        ] = {}  # Of those that are sub-buffers, with their starts.
        # For each that a kernel is known to have touched outside its window: the offset of such a byte.
        self.strays: dict[str, int] = {}
        self.changes: dict[str, Changes] = {}  # What the device found in its own images, after the first run.

    @contextmanager
    def watched(self) -> Iterator[None]:
        """Kernels are enqueued inside the block, which waits for them at its end.

        All of the first run goes to the device at once, since each wait lets another context take a GPU.
        """
        placed, self._to_lay_out = self._to_lay_out, {}
        generator = self._generator if placed else None
        self._send()
        if generator:
            generator.lay_out(placed)
        with self._protected():
            try:
                yield
                if generator:
                    self.changes = generator.changes(placed)
            finally:
                self._queue.finish()

    def _send(self) -> None:  # noqa: B027
        """Enqueues the writes that were put off."""

    def _protected(self) -> AbstractContextManager[None]:
        return nullcontext()

    def view(self, view: View) -> cl.Buffer:
        """OpenCL has no sub-buffer of a sub-buffer."""
        whole, start = self._parents.get(view.buffer) or (self.windows[view.buffer], 0)
        return whole.get_sub_region(start + view.offset, view.size)

    def _add_window(self, name: str, whole: cl.Buffer, start: int, size: int) -> None:
        # OpenCL has no empty buffer. An empty tensor's window is the first byte of its guard band.
        self.windows[name], self._parents[name] = whole.get_sub_region(start, size or 1), (whole, start)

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

    @abstractmethod
    def read_back(self) -> dict[str, NDArray[np.uint8]]:
        """What has become of each host image's `data`, and of the window of each result on the device."""


class GuardedBuffers(Buffers):
    """In the device's own memory, each between its guard bands."""

    def __init__(
        self,
        queue: cl.CommandQueue,
        images: Images,
        generator: Generator | None,
        alignment: int,
        rereader: Rereader,
        pool: BufferPool,
    ) -> None:
        super().__init__(queue, images, generator)
        self._rereader, self._pool, self._blocks = rereader, pool, list[_Block]()
        self._unsent: list[tuple[cl.Buffer, NDArray[np.uint8]]] = []
        self._writes: list[cl.Event] = []  # pyopencl would wait for one as it is dropped.
        if sum(image.data.size for image in self._from_host.values()) < SMALL_BYTES:
            self._upload_together(alignment)
        else:
            for name, image in self._from_host.items():
                is_large_input = image.is_input and image.data.size > PIECE_BYTES
                self._upload(image.data, {name: slice(0, image.data.size)}, is_large_input)
        for name, described in self._on_device.items():
            buffer = pool.take(described.nbytes, self)
            self._to_lay_out[name] = described, self._whole(buffer)
            self._add_window(name, buffer, described.start, described.size)

    def _upload_together(self, alignment: int) -> None:
        places, end = {}, 0
        for name, image in self._from_host.items():
            first = -(-end // alignment) * alignment
            # A window is no better aligned than a kernel may assume.
            first += 0 if (first + image.start) // alignment % 2 else alignment
            places[name] = slice(first, end := first + image.data.size)
        content = np.zeros(end, np.uint8)
        for name, place in places.items():
            content[place] = self._from_host[name].data
        if places:
            self._upload(content, places)

    def _send(self) -> None:
        unsent, self._unsent = self._unsent, []
        self._writes += (cl.enqueue_copy(self._queue, *pair, is_blocking=False) for pair in unsent)

    def _upload(self, content: NDArray[np.uint8], places: dict[str, slice], is_reread: bool = False) -> None:
        buffer = self._pool.take(content.size, self)
        if content.size < SMALL_BYTES:
            self._unsent.append((self._whole(buffer), content))
        else:
            cl.enqueue_copy(self._queue, buffer, content)
        self._blocks.append(_Block(buffer, content.size, places, content if is_reread else None))
        for name, place in places.items():
            image = self._from_host[name]
            self._add_window(name, buffer, place.start + image.start, image.size)

    def _whole(self, buffer: cl.Buffer) -> cl.Buffer:
        """To use a buffer that has windows, PoCL 7 makes hidden ones for the gaps.

        One of its threads may still hold those when the buffer is freed, and it then aborts.
        """
        is_pocl = self._queue.device.platform.name == "Portable Computing Language"
        return buffer.get_sub_region(0, buffer.size) if is_pocl else buffer

    def read_back(self) -> dict[str, NDArray[np.uint8]]:
        """A large input that is unchanged comes back as its image's very array."""
        images: dict[str, NDArray[np.uint8]] = {}
        for buffer, size, places, expected in self._blocks:
            with driver_errors():
                whole = self._whole(buffer)
                if expected is not None and self._rereader.holds(whole, expected):
                    images |= dict.fromkeys(places, expected)
                    continue
                cl.enqueue_copy(self._queue, content := np.empty(size, np.uint8), whole)
            images |= {name: content[place] for name, place in places.items()}
        for name, image in self._on_device.items():
            if image.is_read_back:
                self.read(name, images.setdefault(name, np.empty(image.size, np.uint8)))
        return images
