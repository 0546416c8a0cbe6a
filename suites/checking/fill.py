"""Input data that depends on the case alone, and in which every operand matters."""

import hashlib
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import Role, Tensor
from suites.checking.storage import held_as
from suites.checking.tape import Arrays, Rehearsal, Tape

_MOST_DRAWS = 32
_OVERFLOWING = 1e30


class Draw:
    """A stream of numbers. It uses PCG64's raw output, which numpy keeps the same across its versions."""

    def __init__(self, seed: str, number: int) -> None:
        self._key = f"{seed} {number}"

    @cached_property
    def _generator(self) -> np.random.PCG64:
        return np.random.PCG64(int.from_bytes(hashlib.sha256(self._key.encode()).digest()[:16]))

    def _bits(self, shape: tuple[int, ...]) -> NDArray[np.uint32]:
        count = math.prod(shape)
        return self._generator.random_raw((count + 1) // 2).view(np.uint32)[:count].reshape(shape)

    def reals(self, shape: tuple[int, ...], largest: float = 1.0) -> NDArray[np.float32]:
        """Either sign, the whole mantissa, and at least a quarter of `largest`, so that each term counts."""
        bits = self._bits(shape)
        values = np.asarray((bits >> 1).view(np.int32), np.float32)
        values *= np.float32(0.75 * largest / 2**31)
        values += np.float32(0.25 * largest)
        signed = values.view(np.uint32)
        signed |= bits << 31
        return values

    def integers(self, shape: tuple[int, ...], low: int, high: int) -> NDArray[np.int64]:
        """From `low` to `high`, both included."""
        bits, count = self._bits(shape), high - low + 1
        return np.asarray(np.add(bits - bits // count * count, low, dtype=np.int64))  # Faster than %.

    def signs(self, shape: tuple[int, ...]) -> NDArray[np.float32]:
        return np.asarray(self._bits(shape) << 31 | np.float32(1).view(np.uint32)).view(np.float32)

    def permutation(self, count: int) -> NDArray[np.intp]:
        return np.argsort(self._bits((count,)), kind="stable")

    def plant(self, array: NDArray[Any], specials: Sequence[float]) -> None:
        """Put values of special interest in random places, but in no more than half of the array."""
        count = min(len(specials), (array.size + 1) // 2)
        places = self.permutation(array.size)[:count]
        chosen = self.permutation(len(specials))[:count]
        array.flat[places] = np.asarray(specials)[chosen]


def random_inputs(
    tensors: Mapping[str, Tensor], draw: Draw, largest: Mapping[str, float] | None = None
) -> Arrays:
    """For every input, which must be of a floating-point type."""
    return {
        name: held_as(draw.reals(tensor.shape, (largest or {}).get(name, 1.0)), tensor.dtype)
        for name, tensor in tensors.items()
        if tensor.role is Role.INPUT
    }


def telling_data(
    tensors: Mapping[str, Tensor],
    seed: str,
    fill: Callable[[Draw], Arrays],
    reference: Callable[[Tape], None],
) -> tuple[list[Arrays], list[str]]:
    """Data sets that together bring about all that the reference wants, and notes on what none did.

    A tiny case degenerates: ReLU zeroes every output, or both rounding modes agree.
    """
    kept: list[Arrays] = []
    seen: set[Hashable] = set()
    for number in range(_MOST_DRAWS):
        inputs = fill(Draw(seed, number))
        rehearsal = Rehearsal(tensors, inputs)
        reference(rehearsal)
        outputs = () if rehearsal.follows_overflow else rehearsal.outputs.values()
        if rehearsal.seen - seen and all(np.abs(a).max() < _OVERFLOWING for a in outputs):
            kept.append(inputs)
            seen |= rehearsal.seen
        if seen >= rehearsal.wanted:
            return kept, []
    missing = sorted(map(str, rehearsal.wanted - seen))
    return kept, [f"{_MOST_DRAWS} draws of data left {len(missing)} conditions unmet, such as: {missing[0]}"]
