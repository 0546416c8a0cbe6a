"""Philox and FarmHash, in Python's own integers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.errors import Unimplemented

_WORD, _LONG = 2**32, 2**64
_K1, _K2 = 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _philox(counter: list[int], key: list[int]) -> list[int]:
    for turn in range(10):
        keys = (key[0] + turn * 0x9E3779B9) % _WORD, (key[1] + turn * 0xBB67AE85) % _WORD
        (a, b), (c, d) = divmod(0xD2511F53 * counter[0], _WORD), divmod(0xCD9E8D57 * counter[2], _WORD)
        counter = [c ^ counter[1] ^ keys[0], d, a ^ counter[3] ^ keys[1], b]
    return counter


def uniform(one: Uniform, seeds: NDArray[Any]) -> NDArray[Any]:
    mixed = _philox(seeds.astype("<i8").view("<u4").tolist(), [0x3EC8F720, 0x02461E29])
    words = [
        word for block in range(-(-one.length // 4)) for word in _philox([block, 0, *mixed[2:]], mixed[:2])
    ]
    return np.array([word % 2**23 / 2**23 for word in words[: one.length]], np.float32)


def _turned(word: int, bits: int) -> int:
    return (word % _LONG >> bits | word << 64 - bits) % _LONG


def fingerprint64(key: bytes) -> int:
    """For keys of 4 to 32 bytes."""
    factor = _K2 + 2 * len(key)
    head, tail = int.from_bytes(key[:8], "little"), int.from_bytes(key[-8:], "little")
    if len(key) < 8:
        u, v = len(key) + (head % _WORD << 3), int.from_bytes(key[-4:], "little")
    elif len(key) <= 16:
        u, v = _turned(tail, 37) * factor + head + _K2, (_turned(head + _K2, 25) + tail) * factor
    elif len(key) <= 32:
        second, last_but_one = int.from_bytes(key[8:16], "little"), int.from_bytes(key[-16:-8], "little")
        u = _turned(head * _K1 + second, 43) + _turned(tail * factor, 30) + last_but_one * _K2
        v = head * _K1 + _turned(second + _K2, 18) + tail * factor
    else:
        raise Unimplemented("the reference has no fingerprint of more than 32 bytes")
    for _ in range(2):
        u = (u ^ v) * factor % _LONG
        u ^= u >> 47
    return u * factor % _LONG


def fingerprint(_: Fingerprint, seeds: NDArray[Any], rows: NDArray[Any]) -> NDArray[Any]:
    hashes = [[fingerprint64(seed.tobytes() + row.tobytes()) for row in rows] for seed in seeds]
    return np.array(hashes, np.uint64).view(np.int64).astype(np.float32)
