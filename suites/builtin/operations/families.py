"""From the words and sizes of an id to an operation."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from kernels.descriptors.coded import (
    BOOL,
    F32,
    MOST_AXES,
    S32,
    UNLIMITED,
    Codec,
    Coded,
    CodedOperation,
    require,
)
from kernels.descriptors.detection import Decay, Keypoints, Suppress
from kernels.descriptors.elementwise import Count, Function, Map, operands_of
from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.descriptors.movement import Gather, Join, Move, Walk
from kernels.descriptors.normalization import Norm, Normalize
from kernels.descriptors.reduction import Fold, Reduce, TopK
from kernels.descriptors.resampling import Regions, Resize
from kernels.descriptors.tensor import DataType
from kernels.descriptors.windows import Convolution, Image, Pool, Pooling, Slide

_PLAIN = {"f32": F32, "f16": Codec(DataType.F16), "bf16": Codec(DataType.BF16), "s32": S32, "bool": BOOL}
_ZEROS = {DataType.U8: 117, DataType.S8: -9, DataType.U16: 30000, DataType.S16: 0}


def _codecs(narrow: float, wide: float) -> dict[str, Codec]:
    """With those scales for 8 bits and for 16."""
    return _PLAIN | {t.value: Codec(t, narrow if t.size == 1 else wide, zero) for t, zero in _ZEROS.items()}


SOURCES = _codecs(3 / 256, 3 / 4096)  # Short scales, so that decoding is exact.
_TARGETS = _codecs(0.0237, 0.0071)  # Long ones, so that few results lie on a tie.
_TYING = _codecs(1 / 8, 1 / 512)  # For results that are exact, many of which then do.
_PAIRS = [*SOURCES, *(f"{source}:{target}" for source in SOURCES for target in SOURCES if source != target)]

_LIMITS = {"open": UNLIMITED, "limited": (-0.375, 0.625)}
_WHOLE_LIMITS = {"open": UNLIMITED, "limited": (-2.0, 6.0)}
_IMAGES = ("nchw", "nhwc")
LAYOUTS = ("ncw", "nwc", *_IMAGES, "ncdhw", "ndhwc", "hcwnd")
# Taps, stride, pad and dilation along d, h and w. They differ, so that no axis can stand in for another.
WINDOWS = {
    "point": ((1, 1, 0, 1),) * 3,
    "dense": ((2, 1, 0, 1), (3, 1, 1, 1), (4, 1, 2, 1)),
    "strided": ((3, 2, 1, 1), (2, 3, 1, 1), (3, 2, 2, 1)),
    "dilated": ((2, 1, 2, 2), (3, 2, 3, 2), (2, 1, 1, 3)),
    "cropped": ((2, 1, -1, 1), (1, 2, -1, 1), (2, 2, -1, 2)),
}
SAMPLES = {"maximum": None, "adaptive": (0, 0), "sampled": (2, 3), "mixed": (0, 2)}
_FLATNESS = {"sharp": 1 / 4, "flat": 1 / 256}  # Refining a flat peak shifts it as far as it may go.
MOVES = ("transpose", "reverse", "slice", "tile", "pad", "blocks", "deep")
FOLDED = ("none", "a", "c", "d", "ac", "bd", "bcd", "abcd")
CHOICES = ("all", "capped", "by-class", "ties")


def _pair(types: str, targets: dict[str, Codec] = _TARGETS) -> tuple[Codec, Codec]:
    return SOURCES[types.split(":")[0]], targets[types.split(":")[-1]]


def _image(codec: Codec, axes: str, **sizes: int) -> Image:
    return Image(Coded(codec, tuple(sizes[letter] for letter in axes)), axes)


def _elementwise(name: str, types: str, shapes: str, limits: str, a: int, b: int, c: int) -> Map:
    function = Function(name)
    source, target = _pair(types, _TYING if function is Function.COPY else _TARGETS)
    codecs = [BOOL if function is Function.SELECT else source, source, source][: operands_of(function)]
    each: list[tuple[int, ...]] = [(a, b, c) if shapes == "same" else ()] * 3
    if shapes == "broadcast":
        each = [(a, 1, c), (b, 1), (a, b, 1)]
    allowed = (_WHOLE_LIMITS if target == S32 else _LIMITS)[limits]
    return Map(function, tuple(map(Coded, codecs, each)), target, allowed)


def _move(kind: str, dtype: str, a: int, b: int, c: int) -> Move:
    if kind == "deep":
        shape = (a, *[1] * (MOST_AXES - 3), b, c)
        turned = tuple(Walk(shape[axis], axis) for axis in reversed(range(MOST_AXES)))
        return Move(Coded(SOURCES[dtype], shape), turned, (0,) * MOST_AXES)
    walks, origin = {
        "transpose": (((c, 2, 1), (a, 0, 1), (b, 1, 1)), (0, 0, 0)),
        "reverse": (((a, 0, -1), (b, 1, 1), (c, 2, -1)), (a - 1, 0, c - 1)),
        "slice": (((b // 2, 1, 2), ((c + 2) // 3, 2, 3)), (a - 1, 1, 0)),
        "tile": (((2, 0, 0), (a, 0, 1), (b, 1, 1), (3, 2, 0), (c, 2, 1)), (0, 0, 0)),
        "pad": (((a + 2, 0, 1), (b + 3, 1, 1), (c + 2, 2, 1)), (-1, -2, -1)),
        "blocks": (((2, 2, 1), (a, 0, 1), (b, 1, 1), (c // 2, 2, 2)), (0, 0, 0)),
    }[kind]
    return Move(Coded(SOURCES[dtype], (a, b, c)), tuple(Walk(*one) for one in walks), origin, kind == "pad")


def _gather(dtype: str, along: str, a: int, b: int, c: int, picks: int) -> Gather:
    return Gather(Coded(SOURCES[dtype], (a, b, c)), "abc".index(along), (2, picks))


def _join(dtype: str, along: str, **sizes: int) -> Join:
    shapes = [tuple((sizes | {along: length}).values()) for length in (sizes[along], 1, 0, 2)]
    return Join(tuple(Coded(SOURCES[dtype], shape) for shape in shapes), "abc".index(along))


def _reduce(fold: str, types: str, folded: str, **sizes: int) -> Reduce:
    source, target = _pair(types)
    axes = frozenset(axis for axis, letter in enumerate(sizes) if letter in folded)
    return Reduce(Fold(fold), Coded(source, tuple(sizes.values())), axes, S32 if "arg" in fold else target)


def _normalize(norm: str, types: str, outer: int, length: int, inner: int, radius: int) -> Normalize:
    source, target = _pair(types)
    src = Coded(source, (outer, length, inner))
    return Normalize(Norm(norm), src, 1, target, beta=0.75, bias=0.125, alpha=1.5, radius=radius)


def _slides(window: str, layout: str, sizes: dict[str, int], transposed: bool = False) -> dict[str, Slide]:
    slides = {}
    for axis, (taps, stride, pad, dilation) in zip("dhw", WINDOWS[window], strict=True):
        if axis in layout:
            require(sizes[axis] >= dilation, f"along {axis}, a window would step over the whole input")
            spare = (taps - 1) * dilation - 2 * pad
            last = (sizes[axis] - 1) * stride + spare if transposed else (sizes[axis] - 1 - spare) // stride
            slides[axis] = Slide(last + 1, taps, stride, pad, dilation)
    return slides


def _convolution(way: str, types: str, layout: str, window: str, ending: str, **sizes: int) -> Convolution:
    """`i` and `o` count the channels of one of `g` groups."""
    (source, target), groups, transposed = _pair(types), sizes["g"], way == "transposed"
    slides, outputs = _slides(window, layout, sizes, transposed), groups * sizes["o"]
    taps = {axis: slide.taps for axis, slide in slides.items()}
    weights = _image(source, layout.replace("n", "o").replace("c", "i"), o=outputs, i=sizes["i"], **taps)
    bias = Coded(Codec(DataType.S32, source.scale) if source.scale != 1 else source, (outputs,))
    src, limits = _image(source, layout, c=groups * sizes["i"], **sizes), _LIMITS.get(ending, UNLIMITED)
    return Convolution(
        src, slides, target, weights, None if ending == "bare" else bias, groups, transposed, limits
    )


def _pooling(pool: str, types: str, layout: str, window: str, limits: str, **sizes: int) -> Pooling:
    source, target = _pair(types)
    slides = _slides(window, layout, sizes)
    return Pooling(_image(source, layout, **sizes), slides, target, Pool(pool), _LIMITS[limits])


def _resize(method: str, aligned: str, types: str, layout: str, oh: int, ow: int, **sizes: int) -> Resize:
    source, target = _pair(types)
    options = (method == "bilinear", aligned == "corners", aligned == "centres")
    return Resize(_image(source, layout, **sizes), oh, ow, target, *options)


def _boxes(like: Codec) -> Codec:
    return Codec(DataType.U16, 1 / 8) if like.dtype.is_integer else like


def _regions(samples: str, types: str, layout: str, boxes: int, oh: int, ow: int, **sizes: int) -> Regions:
    """The ratios are powers of two, so that there is no doubt about the pixel in which a corner lies."""
    source, target = _pair(types)
    corners = Coded(_boxes(source), (boxes, 4))
    return Regions(_image(source, layout, **sizes), oh, ow, target, corners, (2.0, 0.5), SAMPLES[samples])


def _suppress(decay: str, dtype: str, boxes: str, choice: str, rows: int, classes: int) -> Suppress:
    codec, capped = SOURCES[dtype], choice == "capped"
    return Suppress(
        scores=Coded(codec, (rows, classes)),
        boxes=Coded(_boxes(codec), (rows, classes if boxes == "own" else 1, 4)),
        first_class=int(capped),
        least_score=0.25 if choice == "ties" else -0.3125,
        decay=Decay(decay),
        overlap=0.5 if choice == "ties" else 0.21372,
        sigma=0.75,
        least_decayed=0.0 if choice == "all" else 0.375,
        most_in_class=3 if capped else -1,
        most=5 if capped else -1,
        by_class=choice == "by-class",
    )


def _keypoints(peaks: str, types: str, layout: str, n: int, c: int, side: int) -> Keypoints:
    source, target = _pair(types)
    maps, places = _image(source, layout, n=n, c=c, h=side, w=side), _TARGETS["u16"]
    return Keypoints(
        maps, Coded(_boxes(source), (n, 4)), target, places if target.scale != 1 else target, _FLATNESS[peaks]
    )


class Family(NamedTuple):
    build: Callable[..., CodedOperation]  # Takes the words in order, and the sizes by name.
    words: tuple[Collection[str], ...]  # What may stand in each place.
    sizes: str  # Their names, between spaces.


FAMILIES = {
    Map.name: Family(
        _elementwise, (list(Function), _PAIRS, ("same", "broadcast", "scalar"), _LIMITS), "a b c"
    ),
    Count.name: Family(lambda n: Count(n), (), "n"),
    Squash.name: Family(
        lambda curve, n, bits: Squash(Coded(Codec(DataType.S16), (n,)), bits, curve == "tanh"),
        (("logistic", "tanh"),),
        "n bits",
    ),
    Uniform.name: Family(lambda n: Uniform(n), (), "n"),
    Fingerprint.name: Family(
        lambda dtype, seeds, rows, width: Fingerprint(seeds, Coded(SOURCES[dtype], (rows, width))),
        (SOURCES,),
        "seeds rows width",
    ),
    Move.name: Family(_move, (MOVES, SOURCES), "a b c"),
    Gather.name: Family(_gather, (SOURCES, tuple("abc")), "a b c picks"),
    Join.name: Family(_join, (SOURCES, tuple("abc")), "a b c"),
    Reduce.name: Family(_reduce, (list(Fold), _PAIRS, FOLDED), "a b c d"),
    TopK.name: Family(
        lambda dtype, rows, width, k: TopK(Coded(SOURCES[dtype], (rows, width)), k),
        (SOURCES,),
        "rows width k",
    ),
    Normalize.name: Family(_normalize, (list(Norm), _PAIRS), "outer length inner radius"),
    Convolution.name: Family(
        _convolution,
        (("direct", "transposed"), _PAIRS, LAYOUTS, WINDOWS, ("bare", "bias", "limited")),
        "n g i o d h w",
    ),
    Pooling.name: Family(_pooling, (list(Pool), _PAIRS, LAYOUTS, WINDOWS, _LIMITS), "n c d h w"),
    Resize.name: Family(
        _resize,
        (("nearest", "bilinear"), ("origins", "corners", "centres"), _PAIRS, _IMAGES),
        "n c h w oh ow",
    ),
    Regions.name: Family(_regions, (SAMPLES, _PAIRS, _IMAGES), "n c h w boxes oh ow"),
    Suppress.name: Family(_suppress, (list(Decay), SOURCES, ("shared", "own"), CHOICES), "rows classes"),
    Keypoints.name: Family(_keypoints, (_FLATNESS, _PAIRS, _IMAGES), "n c side"),
}
