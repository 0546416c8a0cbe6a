"""Sets of inputs for each operation: random numbers first, and then the edges that those would miss."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.coded import BOOL, S32, Coded, CodedOperation
from kernels.descriptors.detection import Keypoints, Suppress
from kernels.descriptors.elementwise import Function, Map
from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.hashing import Uniform
from kernels.descriptors.movement import Gather
from kernels.descriptors.normalization import Norm, Normalize
from kernels.descriptors.reduction import Fold, Reduce, TopK
from kernels.descriptors.resampling import Regions
from suites.checking.checker import Arrays
from suites.checking.random_data import RandomStream
from suites.references.coded.codec import encode

Stored = NDArray[Any]

_HALVES = [half / 2 for half in range(-8, 9)]  # Ties, equal operands, zero, and hard swish's corners.
_SMALL = range(-7, 8)
_BEYOND_F32 = 2**30  # Whole numbers of this size show a detour through floats.
_POSITIVE = (Function.LOG, Function.SQRT, Function.RSQRT, Function.POWER)
_PIECEWISE = (Function.PRELU, Function.ELU, Function.HARD_SWISH)  # Their formulas differ at infinity.
_FULL_NAN = float(np.array(-1).view(np.float64))  # Rounding its bits up would carry out of them.
_UNUSUAL = (_FULL_NAN, np.nan, np.inf, -np.inf, 0.0, 0.75, -1.5)
# Ties of f16 and of bf16 with an odd and an even neighbour below, and what lies just beside one.
_NARROW_TIES = [
    1 + odd * 2.0**-bits + by * 2.0**-23 for bits in (8, 11) for odd in (1, 3) for by in (-1, 0, 1)
]
# Beyond each integer type, below f16's normal numbers, and ties of the quantised types.
_FAR = [70.0, 300.0, 6e4, 3e9, 3e-6, *(odd / steps for odd in (1, 3, 5) for steps in (2, 16, 1024))]


def _random(tensor: Coded, draw: RandomStream, largest: float = 1.0) -> Stored:
    if tensor.codec == BOOL:
        return _among(tensor, draw, (0, 0, 0, 1, 2, 255))
    if tensor.codec == S32:
        return draw.integers(tensor.shape, -_BEYOND_F32, _BEYOND_F32).astype(np.int32)
    return encode(draw.reals(tensor.shape, largest).astype(np.float64), tensor.codec)


def _among(tensor: Coded, draw: RandomStream, reals: Sequence[float]) -> Stored:
    """Each of them comes up, if there is room."""
    chosen = np.asarray(reals, np.float64)[draw.permutation(max(tensor.elements, len(reals))) % len(reals)]
    shaped = chosen[: tensor.elements].reshape(tensor.shape)
    if tensor.codec == BOOL:  # Not only 1 is true.
        return np.asarray(np.minimum(np.abs(np.nan_to_num(shaped)), 255), np.uint8)
    return encode(shaped, tensor.codec)


def _all_random(operation: CodedOperation, draw: RandomStream, largest: float = 1.0) -> dict[str, Stored]:
    return {name: _random(tensor, draw, largest) for name, tensor in operation.sources().items()}


def _plain(operation: CodedOperation, draw: RandomStream) -> Iterator[Arrays]:
    yield _all_random(operation, draw)


def _elementwise(one: Map, draw: RandomStream) -> Iterator[Arrays]:
    sources = one.sources()
    if one.is_whole:
        yield _all_random(one, draw)
        yield {name: _among(tensor, draw, _SMALL) for name, tensor in sources.items()}
    elif one.function is Function.COPY:
        yield from _conversions(sources["a"], draw)
    else:
        spread = draw.reals((97,)) * 2.0 ** draw.integers((97,), -3, 2)
        for reals in (spread.tolist(), _HALVES):
            domains = dict.fromkeys(sources, reals)
            if one.function in _POSITIVE:
                domains["a"] = [abs(x) for x in reals if x]
            if one.function is Function.DIVIDE:
                domains["b"] = [x for x in reals if x]
            yield {name: _among(tensor, draw, domains[name]) for name, tensor in sources.items()}
    codecs = [tensor.codec for tensor in (*sources.values(), *one.targets().values())]
    if one.function not in _PIECEWISE and all(
        codec == BOOL or not codec.dtype.is_integer for codec in codecs
    ):
        yield {name: _among(tensor, draw, _UNUSUAL) for name, tensor in sources.items()}


def _conversions(source: Coded, draw: RandomStream) -> Iterator[Arrays]:
    dtype = source.codec.dtype
    if source.codec == S32:  # It goes through f32.
        yield {"a": _among(source, draw, [*_SMALL, -(2**24), 2**24 - 1, 70001, -301])}
        return
    yield {"a": _random(source, draw)}
    reals = [0.0, *(sign * x for x in (*_NARROW_TIES, *_FAR) for sign in (1, -1))]
    largest = 6e4 if dtype.size == 2 and not dtype.is_integer else np.inf
    yield {"a": _among(source, draw, [x for x in reals if abs(x) <= largest])}


def _squash(one: Squash, draw: RandomStream) -> Iterator[Arrays]:
    """With 65,536 elements, every input."""
    src = draw.permutation(max(one.src.elements, 2**16))[: one.src.elements]
    yield {"src": src.astype(np.uint16).view(np.int16)}


def _uniform(_: Uniform, draw: RandomStream) -> Iterator[Arrays]:
    seeds = draw.integers((2,), 2**30, 2**31 - 1)
    yield from ({"seeds": (seeds * signs).astype(np.int32)} for signs in ((1, -1), (-1, 1)))


def _gather(one: Gather, draw: RandomStream) -> Iterator[Arrays]:
    indices = _among(one.sources()["indices"], draw, range(-1, one.src.shape[one.axis] + 1))
    yield {"src": _random(one.src, draw), "indices": indices}


def _ordering(one: Reduce | TopK, draw: RandomStream) -> Iterator[Arrays]:
    """Distinct numbers, then many equal ones, then negative ones, which no first guess of 0 may beat."""
    src = one.src
    if isinstance(one, Reduce) and one.fold is Fold.PRODUCT:
        factors = (-3, -1, 1, 1, 2, 5) if src.codec == S32 else (0.7, -1.1, 1.3, -0.9, 1.2)
        yield {"src": _among(src, draw, factors)}
        return
    yield {"src": _random(src, draw)}
    yield {"src": _among(src, draw, (-1.0, -0.0, 0.0, 1.0))}
    yield {"src": _among(src, draw, (-1.25, -1.0, -0.75))}


def _normalize(one: Normalize, draw: RandomStream) -> Iterator[Arrays]:
    yield _all_random(one, draw, 3.0)
    yield _all_random(one, draw, 0.03)  # Below L2's floor.
    if one.norm in (Norm.SOFTMAX, Norm.LOG_SOFTMAX):
        # They overflow unless the row's very largest is taken off, wherever it stands.
        for place in {0, 1, -1}:
            reals = np.moveaxis(draw.reals(one.src.shape, 2.0) - 200.0, one.axis, 0)
            reals[place % len(reals)] += 150.0
            yield {"src": encode(np.moveaxis(reals, 0, one.axis), one.src.codec)}


def _corners(
    shape: tuple[int, ...], draw: RandomStream, reach: Sequence[int], sides: Sequence[int]
) -> Stored:
    """Boxes on a grid of eighths. `reach` and `sides` limit their start and extent, in eighths."""
    start = np.stack([draw.integers(shape[:-1], 0, most) for most in reach], -1)
    extent = np.stack([draw.integers(shape[:-1], 1, most) for most in sides], -1)
    return np.concatenate([start, start + extent], -1) / 8


def _regions(one: Regions, draw: RandomStream) -> Iterator[Arrays]:
    """Boxes reach past the far edges. In the second set they are smaller than two pixels, or inside out."""
    pixel = [8 * ratio for ratio in reversed(one.ratios)]
    whole = [int(size * one.src.size(axis)) for size, axis in zip(pixel, "wh", strict=True)]
    for sides, shift in ((whole, 0.0), ([int(3 * size) for size in pixel], 1.0)):
        boxes = _corners(one.boxes.shape, draw, whole, sides)
        boxes[:, :2] += shift * np.array(one.ratios[::-1])
        boxes[::3] -= 1.0  # Past the near edges, where their type has a sign.
        images = _among(one.sources()["images"], draw, range(one.src.size("n")))
        yield {
            "src": _random(one.src.tensor, draw),
            "boxes": encode(boxes, one.boxes.codec),
            "images": images,
        }


def _suppress(one: Suppress, draw: RandomStream) -> Iterator[Arrays]:
    if one.overlap != 0.5:
        for _ in range(2):
            boxes = encode(_corners(one.boxes.shape, draw, (24, 16), (40, 56)), one.boxes.codec)
            yield {"scores": _random(one.scores, draw), "boxes": boxes}
        return
    # Scores equal each other and the limits. Pairs of boxes stand apart, and overlap by exactly a half.
    rows = np.arange(one.boxes.shape[0])
    pairs = np.stack([4 * (rows // 2), 0 * rows, 4 * (rows // 2) + 2, 2 + 2 * (rows % 2)], -1)
    boxes = encode(np.broadcast_to(pairs[:, None], one.boxes.shape), one.boxes.codec)
    yield {"scores": _among(one.scores, draw, (0.25, 0.375, 0.75, 0.75)), "boxes": boxes}


def _keypoints(one: Keypoints, draw: RandomStream) -> Iterator[Arrays]:
    """The heat has few digits. The second set has equal peaks, and the third ridges, which shift far."""
    ridges = [1 - n**3 // 8 / 64 for n in range(11)]
    for levels in ([n / 64 for n in range(-80, 81)], (-0.5, 0.0, 0.25, 0.5), ridges):
        boxes = encode(_corners(one.boxes.shape, draw, (24, 16), (40, 56)), one.boxes.codec)
        yield {"maps": _among(one.maps.tensor, draw, levels), "boxes": boxes}


_SETS: dict[type, Callable[[Any, RandomStream], Iterator[Arrays]]] = {
    Map: _elementwise,
    Squash: _squash,
    Uniform: _uniform,
    Gather: _gather,
    Reduce: _ordering,
    TopK: _ordering,
    Normalize: _normalize,
    Regions: _regions,
    Suppress: _suppress,
    Keypoints: _keypoints,
}


def data_sets(operation: CodedOperation, seed: str) -> list[Arrays]:
    return list(_SETS.get(type(operation), _plain)(operation, RandomStream(seed, 0)))
