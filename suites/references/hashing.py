"""Philox and FarmHash, in Python's own integers."""

from collections.abc import Iterator, Set

import numpy as np

from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import DataType
from kernels.errors import Unimplemented
from suites.checking.approx import Approx
from suites.checking.checker import Checker
from suites.checking.random_data import RandomStream
from suites.checking.storage import codes_of
from suites.model.data_sets import HardSet
from suites.references.common.filler import Filler
from suites.references.common.reference import EdgeCase, Reference

_SEEDS = Operand.input("seeds", DataType.S32, 2)
_WORD, _LONG = 2**32, 2**64
_K1, _K2 = 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _philox(counter: list[int], key: list[int]) -> list[int]:
    for turn in range(10):
        keys = (key[0] + turn * 0x9E3779B9) % _WORD, (key[1] + turn * 0xBB67AE85) % _WORD
        (a, b), (c, d) = divmod(0xD2511F53 * counter[0], _WORD), divmod(0xCD9E8D57 * counter[2], _WORD)
        counter = [c ^ counter[1] ^ keys[0], d, a ^ counter[3] ^ keys[1], b]
    return counter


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


class UniformReference(Reference[Uniform]):
    @property
    def hard_sets(self) -> Set[HardSet]:
        return {HardSet.ENDS}

    def fill(self, filler: Filler) -> None:
        filler.put(_SEEDS, filler.draw.integers((2,), 2**30, 2**31 - 1) * (1, -1))

    def edge_cases(self, draw: RandomStream) -> Iterator[EdgeCase]:
        yield {_SEEDS: draw.integers((2,), 2**30, 2**31 - 1) * (-1, 1)}

    def compute(self, checker: Checker) -> None:
        mixed = _philox(checker.read("seeds").astype("<i8").view("<u4").tolist(), [0x3EC8F720, 0x02461E29])
        blocks = (_philox([block, 0, *mixed[2:]], mixed[:2]) for block in range(-(-self.op.length // 4)))
        numbers = [word % 2**23 / 2**23 for block in blocks for word in block]
        checker.expect("dst", (), Approx(np.array(numbers[: self.op.length], np.float64)))


class FingerprintReference(Reference[Fingerprint]):
    def compute(self, checker: Checker) -> None:
        seeds, rows = (codes_of(checker.read(n), checker.tensors[n].dtype) for n in ("seeds", "rows"))
        hashes = [[fingerprint64(seed.tobytes() + row.tobytes()) for row in rows] for seed in seeds]
        signed = np.array(hashes, np.uint64).view(np.int64).reshape(self.op.tensors["dst"].shape)
        checker.expect("dst", (), Approx(signed.astype(np.float32).astype(np.float64)))


REFERENCES = {Uniform: UniformReference, Fingerprint: FingerprintReference}
