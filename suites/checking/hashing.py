"""Digests of tensors, and the tokens under which verified ones are stored."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xxhash import xxh3_128

from suites.checking.accuracy import required
from suites.checking.generated import Generated, Inputs

_TOP = Path(__file__).parents[2]
_JUDGING_CODE = ("suites", "kernels/descriptors")


def digest_of(arrays: Iterable[NDArray[Any]]) -> bytes:
    """Of their bytes, in the order in which they lie in memory."""
    digest = xxh3_128()
    for array in arrays:
        digest.update(array.ravel("K").view(np.uint8).data)
    return digest.digest()


def combined(parts: Iterable[bytes]) -> bytes:
    return xxh3_128(b"".join(len(part).to_bytes(8) + part for part in parts)).digest()


def identity_of(inputs: Inputs) -> bytes:
    def identity(name: str, values: NDArray[Any] | Generated) -> bytes:
        if isinstance(values, Generated):
            return f"{name} {values.codes}".encode()
        return f"{name} {values.dtype.str} {values.shape} {values.strides}".encode() + digest_of([values])

    return combined(identity(*item) for item in inputs.items())


def token(*parts: bytes) -> bytes:
    """Stands for those parts, as they are judged by today's code on a device of this profile."""
    return combined((judging_code(), repr(tuple(required())).encode(), *parts))


@cache
def judging_code() -> bytes:
    """It changes with any file that a reference or the checker could use."""
    files = sorted(path for folder in _JUDGING_CODE for path in (_TOP / folder).rglob("*.py"))
    return combined((np.__version__.encode(), *(path.read_bytes() for path in files)))
