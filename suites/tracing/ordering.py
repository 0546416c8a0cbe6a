"""The indices of `argmax`, `argmin` and `argsort`. Of numbers that tie, a kernel may give any."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from suites.checking.approx import Approx, Array, Mask, if_any
from suites.tracing.numbers import number

Indices = NDArray[np.int64]


class Ranking(NamedTuple):
    """The numbers that were ranked, in rows."""

    value: Array
    error: Array
    per_row: int  # How many indices each row gave.
    is_stable: bool  # Equal numbers that are exact keep their order.

    def tie(self, rows: Indices, first: Indices, second: Indices) -> Mask:
        error = self.error[rows, first] + self.error[rows, second]
        a, b = self.value[rows, first], self.value[rows, second]
        return np.asarray(((a == b) | (np.abs(a - b) <= error)) & ((error > 0) | (not self.is_stable)))

    def is_of(self, x: Approx, axis: int | None) -> bool:
        rows = _rows(x.value, axis)
        return x.doubt is None and any(np.array_equal(rows, sign * self.value) for sign in (1, -1))


class Ranked(Approx):
    """Indices. Those that tie are in doubt, until `as_chosen` has seen which ones the kernel took."""

    __slots__ = ("places", "ranking")

    def __init__(self, value: NDArray[Any], doubt: Mask | None, ranking: Ranking, places: Indices) -> None:
        super().__init__(value, 0.0, doubt)
        self.ranking, self.places = ranking, places  # Each index's place among all that the rows gave.

    def as_chosen(self, got: Array) -> Approx:
        """The kernel's own indices where they are as right as these. None may come twice in its row."""
        own, places = (
            np.broadcast_to(array, got.shape).astype(np.int64) for array in (self.value, self.places)
        )
        rows, length = places // self.ranking.per_row, self.ranking.value.shape[1]
        chosen = np.where((got >= 0) & (got < length), got, own).astype(np.int64)
        chosen = np.where(self.ranking.tie(rows, own, chosen), chosen, own)
        place_of = np.zeros(self.ranking.value.shape, np.int64)
        place_of[rows, chosen] = places
        is_repeated = np.zeros(self.ranking.value.shape, bool)
        is_lost = place_of[rows, chosen] != places
        is_repeated[rows[is_lost], chosen[is_lost]] = True
        return Approx(np.where(is_repeated[rows, chosen], own, chosen))


def _rows(array: NDArray[Any], axis: int | None) -> NDArray[Any]:
    last = array.reshape(-1) if axis is None else np.moveaxis(array, axis, -1)
    return last.reshape(-1, last.shape[-1])


def _ranking(x: Approx, axis: int | None, per_row: int | None, is_stable: bool) -> Ranking:
    error = x.error if x.doubt is None else np.where(x.doubt, np.inf, x.error)
    value = _rows(x.value.astype(np.float64), axis)
    return Ranking(
        value, _rows(np.broadcast_to(error, x.value.shape), axis), per_row or value.shape[1], is_stable
    )


def index_of(function: Any, a: Any, axis: int | None = None, *, keepdims: bool = False) -> Ranked:
    """`function` is np.argmax or np.argmin."""
    ranking = _ranking(x := number(a), axis, 1, is_stable=False)
    best = np.asarray(function(x.value, axis, keepdims=keepdims))
    count, length = ranking.value.shape
    rows, columns = np.arange(count)[:, None], np.arange(length)
    is_tied = ranking.tie(rows, best.reshape(-1, 1), columns).sum(1) > 1
    return Ranked(
        best, if_any(is_tied.reshape(best.shape)), ranking, np.arange(best.size).reshape(best.shape)
    )


def sorting_order(a: Any, axis: int | None = -1, kind: str | None = None, *, stable: bool = False) -> Ranked:
    ranking = _ranking(x := number(a), axis, None, stable or kind in ("stable", "mergesort"))
    order = np.argsort(_rows(x.value, axis), kind="stable")
    with_next = ranking.tie(np.indices(order.shape)[0][:, 1:], order[:, :-1], order[:, 1:])
    is_tied = np.pad(with_next, ((0, 0), (1, 0))) | np.pad(with_next, ((0, 0), (0, 1)))

    def shaped(rows: NDArray[Any]) -> NDArray[Any]:
        if axis is None:
            return rows.reshape(-1)
        return np.moveaxis(rows.reshape(np.moveaxis(x.value, axis, -1).shape), -1, axis)

    places = np.arange(order.size).reshape(order.shape)
    return Ranked(shaped(order), if_any(shaped(is_tied)), ranking, shaped(places))
