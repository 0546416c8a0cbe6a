"""Images of tensors, on their way to a device and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyopencl as cl
from msgspec import Struct
from numpy.typing import NDArray

from kernels.runtime.platforms import driver_errors

# Images that come to less share one buffer, since a small transfer costs as much as a launch.
_SHARED_BYTES = 1 << 20


class Image(Struct, frozen=True):
    """The bytes of a device buffer. Kernels get a pointer to the window that starts at `start`."""

    data: NDArray[np.uint8]
    start: int  # A multiple of the device's alignment.
    size: int


class Buffers:
    def __init__(self, queue: cl.CommandQueue, images: Mapping[str, Image], alignment: int) -> None:
        self._queue = queue
        self._blocks: list[tuple[cl.Buffer, dict[str, slice]]] = []  # Each with where its images lie.
        self.windows: dict[str, cl.Buffer] = {}
        small = sum(image.data.size for image in images.values()) < _SHARED_BYTES
        for group in [images] if small else [{name: image} for name, image in images.items()]:
            self._upload(group, alignment)

    def _upload(self, images: Mapping[str, Image], alignment: int) -> None:
        places, end = {}, 0
        for name, image in images.items():
            first = -(-end // alignment) * alignment
            places[name] = slice(first, end := first + image.data.size)
        content = image.data if len(images) == 1 else np.zeros(end, np.uint8)
        if len(images) > 1:
            for name, place in places.items():
                content[place] = images[name].data
        # Not COPY_HOST_PTR: NVIDIA would then give each window an allocation of its own, with no guard bands.
        block = cl.Buffer(self._queue.context, cl.mem_flags.READ_WRITE, end)
        cl.enqueue_copy(self._queue, block, content)
        self._blocks.append((block, places))
        for name, image in images.items():
            # OpenCL has no empty buffer. An empty tensor's window is the first byte of its guard band.
            self.windows[name] = block.get_sub_region(places[name].start + image.start, image.size or 1)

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
        """Every byte of each image."""
        images: dict[str, NDArray[np.uint8]] = {}
        for block, places in self._blocks:
            with driver_errors():
                # To read a buffer that has windows, PoCL 7 makes hidden ones for the gaps. One of its threads
                # may still hold those when the buffer is freed, and it then aborts.
                is_pocl = self._queue.device.platform.name == "Portable Computing Language"
                whole = block.get_sub_region(0, block.size) if is_pocl else block
                cl.enqueue_copy(self._queue, content := np.empty(block.size, np.uint8), whole)
            images |= {name: content[place] for name, place in places.items()}
        return images
