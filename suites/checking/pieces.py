"""Works through large arrays in pieces that stay in the cache, and on several cores where that is allowed.

numpy lets other threads run while it computes. Results are gathered in order, whichever thread was first.
"""

import itertools
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

P = TypeVar("P")
R = TypeVar("R")

# Elements. With fewer, threads would mostly wait for the interpreter.
PIECE = 1 << 19
_SHORTEST_SUM = 32  # Or adding the parts' results up would cost as much as computing them.
_SHARED_FLOPS = 1 << 26


class _Threads(threading.local):
    """Only the thread that made it has one, so a thread of the pool never waits for the others."""

    size = 1
    pool: ThreadPoolExecutor | None = None


_threads = _Threads()


def use_threads(count: int) -> None:
    """For the large arrays of the calling thread. They start when there is work for them."""
    _threads.size, _threads.pool = count, ThreadPoolExecutor(count) if count > 1 else None


def spans(length: int, step: int) -> list[slice]:
    return [slice(first, min(first + step, length)) for first in range(0, length, step)]


def in_order(work: Callable[[P], R], parts: Sequence[P]) -> Iterator[R]:
    if not (_threads.pool and parts[1:]):
        yield from map(work, parts)
        return
    # The context holds numpy's error state.
    started = (_threads.pool.submit(copy_context().run, work, part) for part in parts)
    ahead: deque[Future[R]] = deque(itertools.islice(started, 2 * _threads.size))
    try:
        while ahead:
            ahead.extend(itertools.islice(started, 1))
            yield ahead.popleft().result()
    finally:
        wait(ahead)


def for_each(work: Callable[[slice], object], count: int) -> None:
    """`work` gets each piece of so many elements."""
    if count <= PIECE:
        work(slice(0, count))
    else:
        deque(in_order(work, spans(count, PIECE)), 0)


def mapped(function: Callable[[NDArray[Any]], NDArray[Any]], array: NDArray[Any]) -> NDArray[Any]:
    """What an elementwise function gives, without its large temporaries."""
    if array.size <= PIECE or not array.flags.c_contiguous:
        return function(array)
    flat = array.reshape(-1)
    first = function(flat[:1])
    if np.shares_memory(first, flat):  # It has nothing to compute.
        return function(array)
    result = np.empty(flat.size, first.dtype)
    for_each(lambda piece: np.copyto(result[piece], function(flat[piece])), flat.size)
    return result.reshape(array.shape)


def assign(target: NDArray[Any], source: NDArray[Any] | np.generic) -> None:
    """Most of the cost is in the first touch of each page, which threads can share."""
    if not _threads.pool or target.size <= PIECE:
        target[...] = source
        return
    axis = max(range(target.ndim), key=lambda i: (target.shape[i] >= _threads.size, target.strides[i]))
    into, out_of = (array.swapaxes(0, axis) for array in (target, np.broadcast_to(source, target.shape)))
    parts = spans(len(into), -(-len(into) // _threads.size))
    deque(in_order(lambda part: np.copyto(into[part], out_of[part], "unsafe"), parts), 0)


def summed(terms: Callable[[slice], Sequence[NDArray[Any]]], length: int, breadth: int) -> list[NDArray[Any]]:
    """The totals of what `terms` gives for the parts of an axis. A step along it reads `breadth` elements."""
    parts = in_order(terms, spans(length, max(_SHORTEST_SUM, PIECE // max(1, breadth))) or [slice(0, 0)])
    totals = list(next(parts))
    for part in parts:
        totals = [total + more for total, more in zip(totals, part, strict=True)]
    return totals


def multiplied(a: NDArray[Any], b: NDArray[Any]) -> NDArray[Any]:
    """a @ b."""
    if not _threads.pool or min(a.ndim, b.ndim) < 2 or 2 * a.size * b.shape[-1] < _SHARED_FLOPS:
        return np.asarray(a @ b)
    rows, columns = a.shape[-2], b.shape[-1]
    parts = spans(max(rows, columns), -(-max(rows, columns) // _threads.size))
    if rows > columns:
        return np.concatenate(list(in_order(lambda part: a[..., part, :] @ b, parts)), -2)
    return np.concatenate(list(in_order(lambda part: a @ b[..., part], parts)), -1)
