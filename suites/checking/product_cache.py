"""Lets the devices of one host share what is costly in a reference: its large matrix products.

A product is stored under the hash of its factors, so whoever finds it may use it, whatever the case. All else
in a reference is as quickly computed as read.
"""

import hashlib
import os
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from suites.model.host import SHARED_PRODUCTS

Array = NDArray[np.float64]
Pair = tuple[Array, NDArray[Any]]  # The product, and that of the factors' sizes, in float32.

_SMALLEST_SIDE, _FEWEST_FLOPS = 256, 30e6  # Below these, hashing and reading take as long as BLAS.
_MOST_BYTES, _KEPT_SECONDS = 2 << 30, 600
_CHECKSUM = 4


def digest(array: Array) -> bytes:
    if array.flags.f_contiguous and not array.flags.c_contiguous:
        return b"T" + digest(array.T)
    return hashlib.sha256(np.ascontiguousarray(array).data).digest() + repr(array.shape).encode()


class ProductCache:
    def __init__(self, folder: Path) -> None:
        self._folder, self._written = folder, _MOST_BYTES

    def product(self, key: bytes, shape: tuple[int, ...], compute: Callable[[], Pair]) -> Pair:
        path = self._folder / hashlib.sha256(key).hexdigest()
        with suppress(OSError, ValueError):
            data = np.fromfile(path, np.uint8)
            body, end = data[:-_CHECKSUM], 8 * int(np.prod(shape))
            if zlib.crc32(body.data).to_bytes(_CHECKSUM) == data[-_CHECKSUM:].tobytes():
                return body[:end].view(np.float64).reshape(shape), body[end:].view(np.float32).reshape(shape)
        value, sizes = map(np.ascontiguousarray, compute())
        with suppress(OSError):  # A full disk costs time, not a result.
            self._make_room(value.nbytes + sizes.nbytes)
            checksum = zlib.crc32(sizes.data, zlib.crc32(value.data))
            with path.open("wb") as file:
                file.writelines((value.data, sizes.data, checksum.to_bytes(_CHECKSUM)))
        return value, sizes

    def _make_room(self, size: int) -> None:
        self._written += size
        if self._written < _MOST_BYTES // 32:
            return
        self._written, total = 0, 0
        self._folder.mkdir(parents=True, exist_ok=True)
        files = [(path.stat(), path) for path in self._folder.iterdir()]
        for status, path in sorted(files, key=lambda file: -file[0].st_mtime):
            total += status.st_size
            if total > _MOST_BYTES or time.time() - status.st_mtime > _KEPT_SECONDS:
                path.unlink(missing_ok=True)


@cache
def _product_cache() -> ProductCache | None:
    return ProductCache(Path(folder)) if (folder := os.environ.get(SHARED_PRODUCTS)) else None


def shared(a: Array, b: Array, digest_of_b: Callable[[], bytes], compute: Callable[[], Pair]) -> Pair:
    """`compute` gives a @ b and |a| @ |b|. Many products have the same `b`, so its owner keeps its digest."""
    if not (products := _product_cache()) or b.ndim < 2 or min(b.shape[-2:]) < _SMALLEST_SIDE:
        return compute()
    if 2 * a.size * b.shape[-1] < _FEWEST_FLOPS:
        return compute()
    shape = (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), *a.shape[-2:-1], b.shape[-1])
    return products.product(digest(a) + digest_of_b(), shape, compute)
