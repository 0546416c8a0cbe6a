"""Block formats: numbers that share a scale, and are packed into a struct."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType
from kernels.errors import TestError
from suites.checking.accuracy import required
from suites.checking.approx import Approx, Array
from suites.checking.hard_data import hardened
from suites.checking.random_data import RandomStream
from suites.checking.storage import codes_of, held_as, numbers_of, smallest_normal
from suites.kernel_tests.data import drawn, storage_type
from suites.model.data_sets import HardSet

Bytes = NDArray[np.uint8]
_DECODING_ULP = 2  # Of a block's largest number, for a product and a sum that may cancel.
_FLUSHED = 2.0**-110
_LARGEST = 8.0  # Scales are drawn for numbers up to about this, and are then normal in f16.


@dataclass(frozen=True, eq=False)
class BlockFormat:
    """Make one with `block`."""

    name: str
    count: int  # Of the numbers in a block.
    fields: dict[str, tuple[DataType, int]]  # Each one's type and length.
    decode: Callable[..., Any]

    def __str__(self) -> str:
        return self.name

    @cached_property
    def layout(self) -> np.dtype[np.void]:
        """That of a struct in C."""
        codes = [(name, f"u{dtype.size}", (length,)) for name, (dtype, length) in self.fields.items()]
        return np.dtype(codes, align=True)

    def fields_of(self, stored: Bytes) -> dict[str, NDArray[Any]]:
        """Each with a row for each block."""
        blocks = np.ascontiguousarray(stored).reshape(-1).view(self.layout)
        return {
            name: numbers_of(blocks[name], dtype).astype(np.int64 if dtype.is_integer else np.float64)
            for name, (dtype, _) in self.fields.items()
        }

    def decoded(self, stored: Bytes) -> Array:
        """The numbers of whole blocks, which lie along the last axis."""
        fields, wanted = self.fields_of(stored), (stored.size // self.layout.itemsize, self.count)
        numbers = np.asarray(self.decode(**fields), np.float64)
        if numbers.shape != wanted:
            shapes = ", ".join(f"{name} {array.shape}" for name, array in fields.items())
            raise TestError(f"{self} gets {shapes}, and must return {wanted}; it returns {numbers.shape}")
        return numbers.reshape(*stored.shape[:-1], stored.shape[-1] // self.layout.itemsize * self.count)

    def content(self, stored: Bytes) -> Approx:
        numbers = self.decoded(stored)
        largest = np.abs(numbers).reshape(-1, self.count).max(1, initial=0.0)
        # A device may flush a subnormal scale, and with it numbers that would be normal.
        error = np.where(largest < _FLUSHED, largest, 2 * required().unit * _DECODING_ULP * largest)
        error = np.repeat(error, self.count)
        return Approx(numbers, error.reshape(numbers.shape))

    def random(self, stream: RandomStream, count: int) -> Bytes:
        """So many blocks, with every bit of their integers drawn."""
        return self._encoded(stream, count, self._scale)

    def at_ends(self, stream: RandomStream, shape: tuple[int, ...]) -> Bytes:
        """Blocks whose integers are at the ends of their range. So are the scales, by turns of rows."""
        rows, per_row = math.prod(shape[:-1]), shape[-1] // self.count
        blocks = np.zeros(rows * per_row, self.layout)
        for name, (dtype, length) in self.fields.items():
            if dtype.is_integer:
                values = hardened(HardSet.ENDS, np.zeros((len(blocks), length)), dtype, [1], stream)
            else:
                ends = np.resize(_ends_of_scale(dtype), rows).repeat(per_row * length).reshape(-1, length)
                values = held_as(ends * (stream.signs(ends.shape) if dtype.limits[0] < 0 else 1), dtype)
            blocks[name] = codes_of(values, dtype)
        return blocks.view(np.uint8)

    @cached_property
    def _scale(self) -> float:
        """Trying a few blocks first also shows a wrong decoder before it can exhaust the memory."""
        largest = np.abs(self.decoded(self._encoded(RandomStream(self.name, 0), 5, 1.0))).max()
        return min(1.0, float(2 ** np.round(np.log2(_LARGEST / largest)))) if 0 < largest < np.inf else 1.0

    def _encoded(self, stream: RandomStream, count: int, scale: float) -> Bytes:
        blocks = np.zeros(count, self.layout)
        for name, (dtype, length) in self.fields.items():
            within = dtype.limits if dtype.is_integer and dtype.size <= 4 else None
            blocks[name] = codes_of(drawn(stream, (count, length), dtype, within, scale), dtype)
        return blocks.view(np.uint8)


def _ends_of_scale(dtype: DataType) -> list[float]:
    """The largest leaves room in f32 for a long sum of the numbers that it scales."""
    highest, least = min(dtype.limits[1], 2.0**90), smallest_normal(dtype)
    return [highest, least, 2 * least] if dtype is DataType.E8M0 else [highest, least / 8, least, 0.0]


def block(count: int, /, **fields: str) -> Callable[[Callable[..., Any]], BlockFormat]:
    """Declare a format of `count` numbers by its fields, such as d="f16" and qs="u8[16]".

    The function below it gets each field as an array with a row for each block, of int64 or float64. It
    returns the blocks' numbers, a row for each.
    """
    if not (isinstance(count, int) and count > 0 and fields):
        raise TestError(
            'a block takes its count of numbers and then its fields, as in block(32, d="f16", ...)'
        )
    layout = {}
    for name, text in fields.items():
        if not (found := re.fullmatch(r"(\w+) *(?:\[([1-9][0-9]*)\])?", str(text))):
            raise TestError(f'the field {name} must read like "f16" or "u8[16]", not {text!r}')
        layout[name] = storage_type(found[1]), int(found[2] or 1)
    return lambda decode: BlockFormat(decode.__name__, count, layout, decode)
