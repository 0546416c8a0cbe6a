"""Input data that depends on the case alone, and in which every operand matters."""

import hashlib
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kernels.descriptors.tensor import Tensor
from suites.checking.checker import Checker, DryRun
from suites.checking.generated import Inputs
from suites.checking.pieces import PIECE, for_each
from suites.model.data_sets import DATA_VERSION

_MOST_DRAWS = 32
_OVERFLOWING = 1e30

_Bits = NDArray[np.uint32]


def _bits(generator: np.random.PCG64, count: int) -> _Bits:
    return generator.random_raw((count + 1) // 2).view(np.uint32)[:count]


class RandomStream:
    """A stream of numbers. It uses PCG64's raw output, which numpy keeps the same across its versions."""

    def __init__(self, seed: str, number: int, data_version: int = DATA_VERSION) -> None:
        self._key, self.data_version = f"{seed} {number}", data_version

    @cached_property
    def _generator(self) -> np.random.PCG64:
        return np.random.PCG64(int.from_bytes(hashlib.sha256(self._key.encode()).digest()[:16]))

    def _drawn(self, shape: tuple[int, ...], dtype: DTypeLike, make: Callable[[_Bits], Any]) -> NDArray[Any]:
        """`make` turns 32 bits into each number. A large array has the same ones, however it is cut."""
        count = math.prod(shape)
        if count <= PIECE:
            return np.asarray(make(_bits(self._generator, count)), dtype).reshape(shape)
        numbers, start = np.empty(count, dtype), self._generator.state

        def fill(piece: slice) -> None:
            generator = np.random.PCG64(0)
            generator.state = start
            numbers[piece] = make(_bits(generator.advance(piece.start // 2), piece.stop - piece.start))

        for_each(fill, count)
        self._generator.advance((count + 1) // 2)
        return numbers.reshape(shape)

    def reals(self, shape: tuple[int, ...], largest: float = 1.0) -> NDArray[np.float32]:
        """Either sign, the whole mantissa, and at least a quarter of `largest`, so that each term counts."""

        def make(bits: _Bits) -> NDArray[np.float32]:
            values = np.asarray((bits >> 1).view(np.int32), np.float32)
            values *= np.float32(0.75 * largest / 2**31)
            values += np.float32(0.25 * largest)
            signed = values.view(np.uint32)
            signed |= bits << 31
            return values

        return self._drawn(shape, np.float32, make)

    def integers(self, shape: tuple[int, ...], low: int, high: int) -> NDArray[np.int64]:
        """From `low` to `high`, both included."""
        return self.integers_as(np.int64, shape, low, high)

    def integers_as(self, dtype: DTypeLike, shape: tuple[int, ...], low: int, high: int) -> NDArray[Any]:
        """The same numbers, in a type that holds them."""
        count, is_narrow = high - low + 1, low >= -(2**31) and high < 2**31

        def make(bits: _Bits) -> NDArray[Any]:
            bits -= bits // count * count  # Faster than %.
            if not is_narrow:
                return np.add(bits, low, dtype=np.int64)
            bits += np.uint32(low % 2**32)
            return bits.view(np.int32)

        return self._drawn(shape, dtype, make)

    def signs(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        bits_of_one = np.float32(1).view(np.uint32)
        return self._drawn(shape, np.float32, lambda bits: (bits << 31 | bits_of_one).view(np.float32))

    def key(self) -> tuple[int, int]:
        """For the generator that devices have too."""
        first, second = _bits(self._generator, 2).tolist()
        return first, second

    def permutation(self, count: int) -> NDArray[np.intp]:
        return np.argsort(_bits(self._generator, count), kind="stable")

    def plant(self, array: NDArray[Any], specials: Sequence[float]) -> None:
        """Put values of special interest in random places, but in no more than half of the array."""
        count = min(len(specials), (array.size + 1) // 2)
        places = self.permutation(array.size)[:count]
        chosen = self.permutation(len(specials))[:count]
        array.flat[places] = np.asarray(specials)[chosen]


def telling_data(
    tensors: Mapping[str, Tensor],
    fill: Callable[[int], Inputs],
    reference: Callable[[Checker], None],
) -> tuple[list[Inputs], list[str]]:
    """Data sets that together bring about all that the reference wants, and notes on what none did.

    A tiny case degenerates: ReLU zeroes every output, or both rounding modes agree. `fill` gives the set of a
    number.
    """
    kept: list[Inputs] = []
    seen: set[Hashable] = set()
    for number in range(_MOST_DRAWS):
        inputs = fill(number)
        dry_run = DryRun(tensors, inputs)
        reference(dry_run)
        outputs = () if dry_run.follows_overflow else dry_run.outputs.values()
        if dry_run.seen - seen and all(np.abs(a).max() < _OVERFLOWING for a in outputs):
            kept.append(inputs)
            seen |= dry_run.seen
        if seen >= dry_run.wanted:
            return kept, []
    missing = sorted(map(str, dry_run.wanted - seen))
    return kept, [f"{_MOST_DRAWS} draws of data left {len(missing)} conditions unmet, such as: {missing[0]}"]
