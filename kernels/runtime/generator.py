"""Has the device fill and inspect a large tensor's buffer, so that only results pass through the host."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pyopencl as cl
from msgspec import Struct

from kernels.descriptors.random_codes import RandomCodes
from kernels.descriptors.tensor import Role, Tensor
from kernels.planning.plan import GROUP_SIZE, Program

PROGRAM = Program(("runtime/generator.cl",))
_LANES, _MOST_GAPS = 16, 4
_NO_CHANGES = np.array([0, 2**32 - 1], np.uint32)


class DeviceImage(Struct, frozen=True):
    """A description of a buffer's bytes. Kernels get a pointer to the window that starts at `start`."""

    tensor: Tensor
    start: int  # The bytes of each guard band.
    poison: int  # The bits of all that is no drawn element.
    codes: RandomCodes | None = None

    @property
    def size(self) -> int:
        return self.tensor.nbytes

    @property
    def items(self) -> int:
        return -(-(self.size + 2 * self.start) // (_LANES * self.tensor.dtype.size))

    @property
    def nbytes(self) -> int:
        """Of the whole buffer."""
        return self.items * _LANES * self.tensor.dtype.size

    @property
    def is_read_back(self) -> bool:
        return self.tensor.role in (Role.OUTPUT, Role.ACCUMULATOR)


class Changes(NamedTuple):
    """Stores to places that were to stay as they were."""

    elements: int
    first: int  # Its index from the start of the window.


def can_lay_out(tensor: Tensor) -> bool:
    has_padded_blocks = tensor.blocks and math.prod(radix for _, radix in _digits(tensor)) > tensor.elements
    return 8 <= tensor.dtype.bits <= 32 and not has_padded_blocks and len(_gaps(tensor)[1]) <= _MOST_GAPS


def _digits(tensor: Tensor) -> list[tuple[int, int]]:
    """The stride and the radix of each, from the innermost out."""
    digits = (digit for axis in range(len(tensor.shape)) for digit in tensor.digits(axis))
    return sorted((stride, radix) for radix, stride in digits if radix > 1)


def _gaps(tensor: Tensor) -> tuple[int, list[tuple[int, int]]]:
    """How far its elements reach, and each period that they do not fill, with how much they use of it."""
    if tensor.placement is None:
        return tensor.elements, []
    reach, dense_stride, gaps = 1, 1, []
    for stride, radix in _digits(tensor):
        if stride != dense_stride:
            gaps.append((stride, reach))
        reach, dense_stride = reach + (radix - 1) * stride, radix * stride
    return reach, gaps[::-1]


def _arguments(image: DeviceImage) -> list[np.ndarray]:
    tensor, codes, (reach, gaps) = image.tensor, image.codes, _gaps(image.tensor)
    first = image.start // tensor.dtype.size + tensor.start
    rows = (
        (first, reach, image.items, tensor.dtype.size, image.poison, bool(codes), tensor.role is Role.INPUT),
        [number for gap in gaps for number in gap],
        (*codes.key, codes.low, codes.count, codes.step, codes.sign, codes.kept, codes.rest) if codes else (),
    )
    return [np.array([*row, *[0] * (8 - len(row))], np.uint32) for row in rows]


Placed = Mapping[str, tuple[DeviceImage, cl.Buffer]]  # Each with its whole buffer.


class Generator:
    def __init__(self, queue: cl.CommandQueue, program: cl.Program) -> None:
        self._queue = queue
        self._lay_out, self._inspect = cl.Kernel(program, "lay_out"), cl.Kernel(program, "inspect")
        self._changes = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE, _NO_CHANGES.nbytes)
        cl.enqueue_copy(queue, self._changes, _NO_CHANGES)

    def _launch(self, kernel: cl.Kernel, image: DeviceImage, buffer: cl.Buffer, *more: cl.Buffer) -> None:
        kernel.set_args(buffer, *_arguments(image), *more)
        items = -(-image.items // GROUP_SIZE) * GROUP_SIZE
        cl.enqueue_nd_range_kernel(self._queue, kernel, (items,), (GROUP_SIZE,))

    def lay_out(self, placed: Placed) -> None:
        for image, buffer in placed.values():
            self._launch(self._lay_out, image, buffer)

    def changes(self, placed: Placed) -> dict[str, Changes]:
        """Of each buffer that has any, outside the elements that kernels may write."""
        for image, buffer in placed.values():
            self._launch(self._inspect, image, buffer, self._changes)
        cl.enqueue_copy(self._queue, found := np.empty_like(_NO_CHANGES), self._changes)
        if not found[0]:
            return {}
        cl.enqueue_copy(self._queue, self._changes, _NO_CHANGES)
        if len(placed) > 1:
            return {name: own[name] for name in placed if (own := self.changes({name: placed[name]}))}
        [(name, (image, _))] = placed.items()
        return {name: Changes(int(found[0]), int(found[1]) - image.start // image.tensor.dtype.size)}
