"""Which elements a dropout keeps."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.dropout import Dropout
from kernels.descriptors.tensor import Rounding
from suites.checking.approx import Approx, Mask, strict, where
from suites.checking.checker import Checker
from suites.checking.quantized import Quantized

_Words = NDArray[np.integer]  # Of 32 bits in uint64, with room for their products.
_LOW = 2**32 - 1
_MULTIPLIERS, _INCREMENTS, _ROUNDS = (0xD2511F53, 0xCD9E8D57), (0x9E3779B9, 0xBB67AE85), 10


def _philox(counter: Sequence[_Words], key: Sequence[int]) -> Sequence[_Words]:
    """Philox4x32-10."""
    a, b, c, d = counter
    for number in range(_ROUNDS):
        first, second = (
            np.uint64(part + number * step & _LOW) for part, step in zip(key, _INCREMENTS, strict=True)
        )
        of_a, of_c = a * np.uint64(_MULTIPLIERS[0]), c * np.uint64(_MULTIPLIERS[1])
        a, b, c, d = of_c >> 32 ^ b ^ first, of_c & _LOW, of_a >> 32 ^ d ^ second, of_a & _LOW
    return a, b, c, d


def draws(dropout: Dropout, indices: _Words) -> _Words:
    """Of the elements with those row-major indices."""
    firsts, seed, offset = indices - indices % 4, dropout.seed, dropout.offset
    if not offset:
        return _philox([firsts + step & _LOW for step in (0, 1, 0, 3)], (seed & _LOW, seed & _LOW))[2]
    offsets = (np.full_like(indices, word & _LOW) for word in (offset, offset >> 32))
    words = _philox([*offsets, firsts & _LOW, firsts >> 32], (seed & _LOW, seed >> 32 & _LOW))
    return np.asarray(np.choose((indices % 4).astype(np.intp), words))


def kept_in(checker: Checker, dropout: Dropout, shape: Sequence[int], block: tuple[slice, ...]) -> Mask:
    """For a block of a tensor of that shape. It states that block of the mask too."""
    indices = np.zeros((), np.uint64)
    for size, part in zip(shape, block, strict=True):
        indices = indices[..., None] * np.uint64(size) + np.arange(size, dtype=np.uint64)[part]
    kept = np.asarray(draws(dropout, indices) > dropout.threshold)
    if mask := dropout.mask:
        ones = Quantized(strict(kept.astype(np.float64)), Rounding.NEAREST_EVEN, mask.dtype)
        checker.expect(mask.name, block, ones)
    return kept


def dropped(x: Approx, kept: Mask, dropout: Dropout) -> Approx:
    if dropout.probability == 1:
        return strict(np.zeros(kept.shape))
    return where(kept, x / (1.0 - strict(dropout.probability)), 0.0)
