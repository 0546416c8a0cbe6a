"""Works out the pattern of a mismatch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from suites.checking.approx import Array, Mask
from suites.model.diagnosis import Diagnosis, Element, Pattern

_WORST = 3
_PICTURE = (8, 32)
_NEARLY_ALL = 0.9  # Some wrong elements come out right by chance.
_JUST_OVER = 4.0
_WIDEST_LANES = 64


@dataclass(frozen=True, slots=True)
class Block:
    """A part of one tensor, in which something is wrong."""

    axes: Sequence[str]
    expected: Array
    got: Array
    bound: Array | float
    share: Array  # Of the bound, with no NaN.
    is_integer: bool = False
    unwritten: Mask | None = None
    locate: Callable[[list[int]], Sequence[int]] = tuple  # From a place in the block to one in the tensor.


def diagnose(block: Block) -> Diagnosis:
    wrong = np.atleast_1d(block.share > 1)
    flat = block.share.ravel()
    highest = np.argpartition(-flat, min(_WORST, flat.size) - 1)[:_WORST]
    worst = []
    for position in sorted(highest[flat[highest] > 1], key=lambda at: (-flat[at], at)):
        at = np.unravel_index(position, block.share.shape)
        arrays = np.broadcast_arrays(block.expected, block.got, block.bound, block.share)[:3]
        worst.append(Element(tuple(block.locate([int(i) for i in at])), *(f"{a[at]:.9g}" for a in arrays)))
    return Diagnosis(*_pattern(block, wrong), tuple(worst), _picture(wrong))


def _pattern(block: Block, wrong: Mask) -> tuple[Pattern, str]:
    got, expected = (np.broadcast_to(array, wrong.shape)[wrong] for array in (block.got, block.expected))
    place, detail = _place(wrong, block.axes or ["the only axis"])
    if block.unwritten is not None and block.unwritten.any():
        return Pattern.NEVER_WRITTEN, detail
    if not np.isfinite(got).all():
        return Pattern.NAN_OR_INF, detail
    if block.is_integer and (np.abs(got - expected) == 1).all():
        return Pattern.ONE_QUANTUM, detail
    if block.share.max() < _JUST_OVER:
        return Pattern.JUST_OVER_BOUND, detail
    return place, detail


def _place(wrong: Mask, axes: Sequence[str]) -> tuple[Pattern, str]:
    if wrong.mean() >= _NEARLY_ALL:
        return Pattern.EVERYWHERE, ""
    lanes = ""
    for axis in reversed(range(wrong.ndim)):
        rates = np.moveaxis(wrong, axis, 0).reshape(wrong.shape[axis], -1).mean(1)
        hit = np.flatnonzero(rates)
        if rates[hit].mean() < _NEARLY_ALL or len(hit) == len(rates):
            continue
        if hit[0] == len(rates) - len(hit):
            return Pattern.AXIS_TAIL, f"the last {len(hit)} of {len(rates)} along {axes[axis]}"
        period = int(hit[1] - hit[0]) if len(hit) > 1 else 0
        if 1 < period <= _WIDEST_LANES and hit.tolist() == [*range(hit[0] % period, len(rates), period)]:
            lanes = lanes or f"lane {hit[0]} of every {period} along {axes[axis]}"
    if lanes:
        return Pattern.EVERY_NTH_LANE, lanes
    roomy = [axis for axis, size in enumerate(wrong.shape) if size > 2]
    for chosen in (roomy[i : i + count] for count in (1, 2, 3) for i in range(len(roomy) - count + 1)):
        if _is_border(wrong, chosen):
            return Pattern.BORDER, f"the ends of {' and '.join(axes[axis] for axis in chosen)}"
    return Pattern.SCATTERED, ""


def _is_border(wrong: Mask, axes: Sequence[int]) -> bool:
    """The inside is right, and along each axis an end is wrong."""
    inside = wrong[tuple(slice(1, -1) if axis in axes else slice(None) for axis in range(wrong.ndim))]
    faces = (max(wrong.take(end, axis).mean() for end in (0, -1)) for axis in axes)
    return not inside.any() and all(face >= _NEARLY_ALL for face in faces)


def _picture(wrong: Mask) -> tuple[str, ...]:
    grid = wrong.reshape(-1, wrong.shape[-1])
    bands = np.array_split(grid, min(len(grid), _PICTURE[0]))
    cells = (np.array_split(band, min(band.shape[1], _PICTURE[1]), axis=1) for band in bands)
    return tuple("".join("#" if cell.all() else "+" if cell.any() else "." for cell in row) for row in cells)
