"""Indexing, reshaping and joining. Each element takes its bound along."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from suites.checking.approx import Approx, if_any, is_zero
from suites.tracing.elementwise import where
from suites.tracing.numbers import Untraceable, is_real, number, real, unsure
from suites.tracing.ordering import Ranked

_COPYING_PADS = ("edge", "reflect", "symmetric", "wrap")


def moved(function: Callable[..., Any], *operands: Any) -> Approx:
    """`function` copies elements of its arrays, and may add zeros."""
    xs = list(map(number, operands))
    if any(map(is_real, xs)):
        xs = list(map(real, xs))

    def of(parts: Sequence[Any], absent: Any) -> Any:
        if all(part is None or is_zero(part) for part in parts):
            return parts[0]
        given = (absent if part is None else part for part in parts)
        return np.asarray(
            function(*(np.broadcast_to(p, x.value.shape) for p, x in zip(given, xs, strict=True)))
        )

    value = np.asarray(function(*(x.value for x in xs)))
    error, doubt = of([x.error for x in xs], 0.0), of([x.doubt for x in xs], False)
    result = Approx(value, error, doubt, all(x.is_strict for x in xs))
    result.term, result.terms = of([x.term for x in xs], 0.0), max(x.terms for x in xs)
    return result


def rearranged(function: Callable[[Any], Any], operand: Any) -> Approx:
    """`function` only copies elements of its array, so indices stay what they are."""
    result = moved(function, operand)
    if isinstance(operand, Ranked):
        return Ranked(result.value, result.doubt, operand.ranking, np.asarray(function(operand.places)))
    return result


def gathered(function: Callable[..., Any], operand: Any, *indices: Any) -> Approx:
    """`function` takes an array and the indices. Where one of those is unsure, so is the element."""

    def at(*others: Any) -> Callable[[Any], Any]:
        return lambda array: function(array, *others)

    certain = [index.value if isinstance(index, Approx) else index for index in indices]
    result = rearranged(at(*certain), x := number(operand))
    for position, index in enumerate(indices):
        if isinstance(index, Approx) and (mask := unsure(index)) is not None:
            if index.value.dtype.kind == "b":
                raise Untraceable("with a mask that may go either way; np.where can be traced")
            other = np.where(mask, np.where(index.value == 0, -1, 0), index.value)
            places = np.arange(x.value.size).reshape(x.value.shape)
            differs = at(*certain[:position], other, *certain[position + 1 :])(places) != at(*certain)(places)
            result.doubt = if_any(differs if result.doubt is None else differs | result.doubt)
    return result


def indexed(operand: Any, *index: Any) -> Approx:
    return gathered(lambda array, *parts: array[parts], operand, *index)


def taken_along(arr: Any, indices: Any, axis: int | None = -1) -> Approx:
    """Whichever index wins a tie, the numbers that were ranked give the same."""
    result = gathered(lambda array, at: np.take_along_axis(array, at, axis), x := number(arr), indices)
    if isinstance(indices, Ranked) and indices.doubt is not None and indices.ranking.is_of(x, axis):
        result.error, result.doubt = result.error + indices.doubt * 2 * np.max(x.error), None
    return result


def assigned(target: Any, new: Any, *index: Any) -> Approx:
    """The target after `target[index] = new`."""
    if any(isinstance(part, Approx) and unsure(part) is not None for part in index):
        raise Untraceable("at an index that may go either way; np.where can be traced")
    place: Any = tuple(part.value if isinstance(part, Approx) else part for part in index)

    def assign(old: Any, values: Any) -> Any:
        (copy := np.array(old, np.result_type(old, values)))[place] = values
        return copy

    return moved(assign, target, new)


def padded(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Approx:
    if mode in _COPYING_PADS:
        return moved(lambda part: np.pad(part, pad_width, mode), array)  # type: ignore[call-overload]
    if mode != "constant" or np.ndim(constant_values):
        raise Untraceable(f"with mode={mode!r}" if mode != "constant" else "with several constant values")
    is_inside = np.pad(np.ones(number(array).value.shape, bool), pad_width)
    return where(is_inside, moved(lambda part: np.pad(part, pad_width), array), constant_values)
