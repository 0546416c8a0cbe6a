"""From the words and sizes of an id to an operation."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from kernels.descriptors.convolution import Convolution
from kernels.descriptors.detection import Decay, Keypoints, Suppress
from kernels.descriptors.elementwise import Count
from kernels.descriptors.fixed_point import Squash
from kernels.descriptors.hashing import Fingerprint, Uniform
from kernels.descriptors.movement import MOST_AXES, AxisMap, Concat, Gather, Move
from kernels.descriptors.operation import Operand, Operation, require
from kernels.descriptors.pooling import Pool, PoolAlgorithm
from kernels.descriptors.post_ops import Function, Operator, Unary
from kernels.descriptors.reduction import Reduction, Statistic, TopK
from kernels.descriptors.resampling import Regions, Resampling
from kernels.descriptors.tensor import DataType
from kernels.descriptors.windows import Window
from suites.graph import images, lowering
from suites.graph.lowering import UNLIMITED, Step
from suites.graph.tensors import BOOL, F32, S32, Codec, ImageType, TensorType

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
STEPS: dict[str, Step] = {
    "copy": None,
    **{name: Function(name) for name in ("negate", "abs", "not")},
    "add": Operator.ADD,
    "subtract": Operator.SUB,
    "multiply": Operator.MUL,
    "divide": Operator.DIV,
    "squared_difference": Operator.SQUARED_DIFFERENCE,
    "minimum": Operator.MIN,
    "maximum": Operator.MAX,
    "equal": Operator.EQ,
    "not_equal": Operator.NE,
    "less": Operator.LT,
    "less_equal": Operator.LE,
    **{name: Operator(name) for name in ("and", "or", "select")},
    **{
        name: Function(name)
        for name in "floor truncate round round_away exp log sqrt rsqrt sin cos tanh logistic".split()
    },
    "hard_swish": lowering.HARD_SWISH,
    "power": Operator.POWER,
    "prelu": Operator.PRELU,
    "elu": Unary(Function.ELU, 0.75),
    **{name: Function(name) for name in ("erf", "expm1", "log1p")},
}
STATISTICS = {
    "sum": Statistic.SUM,
    "mean": Statistic.MEAN,
    "product": Statistic.MUL,
    "minimum": Statistic.MIN,
    "maximum": Statistic.MAX,
    "argmin": Statistic.ARGMIN,
    "argmax": Statistic.ARGMAX,
}
NORMS = ("softmax", "log_softmax", "l2", "local_response")
POOLS = {
    "maximum": PoolAlgorithm.MAX,
    "mean": PoolAlgorithm.MEAN_INSIDE,
    "root_mean_square": PoolAlgorithm.ROOT_MEAN_SQUARE,
}
CHOICES = ("all", "capped", "by-class", "ties")


def _pair(types: str, targets: dict[str, Codec] = _TARGETS) -> tuple[Codec, Codec]:
    return SOURCES[types.split(":")[0]], targets[types.split(":")[-1]]


def _image(codec: Codec, letters: str, **sizes: int) -> ImageType:
    return ImageType(codec, tuple(sizes[letter] for letter in letters), letters)


def _stored(name: str, dtype: str, *shape: int) -> Operand:
    return Operand.input(name, DataType(dtype), *shape)


def _elementwise(name: str, types: str, shapes: str, limits: str, a: int, b: int, c: int) -> Operation:
    step = STEPS[name]
    source, target = _pair(types, _TARGETS if step else _TYING)
    each: list[tuple[int, ...]] = [(a, b, c) if shapes == "same" else ()] * 3
    if shapes == "broadcast":
        each = [(a, 1, c), (b, 1), (a, b, 1)]
    sources = list(map(TensorType, (source, source, BOOL), each))[: lowering.sources_of(step)]
    return lowering.elementwise(step, sources, target, (_WHOLE_LIMITS if target == S32 else _LIMITS)[limits])


def _move(kind: str, dtype: str, a: int, b: int, c: int) -> Move:
    if kind == "deep":
        shape = (a, *[1] * (MOST_AXES - 3), b, c)
        turned = tuple(AxisMap(shape[axis], axis) for axis in reversed(range(MOST_AXES)))
        return Move(_stored("src", dtype, *shape), turned, (0,) * MOST_AXES)
    axes, origin = {
        "transpose": (((c, 2, 1), (a, 0, 1), (b, 1, 1)), (0, 0, 0)),
        "reverse": (((a, 0, -1), (b, 1, 1), (c, 2, -1)), (a - 1, 0, c - 1)),
        "slice": (((b // 2, 1, 2), ((c + 2) // 3, 2, 3)), (a - 1, 1, 0)),
        "tile": (((2, 0, 0), (a, 0, 1), (b, 1, 1), (3, 2, 0), (c, 2, 1)), (0, 0, 0)),
        "pad": (((a + 2, 0, 1), (b + 3, 1, 1), (c + 2, 2, 1)), (-1, -2, -1)),
        "blocks": (((2, 2, 1), (a, 0, 1), (b, 1, 1), (c // 2, 2, 2)), (0, 0, 0)),
    }[kind]
    return Move(_stored("src", dtype, a, b, c), tuple(AxisMap(*axis) for axis in axes), origin, kind == "pad")


def _gather(dtype: str, along: str, a: int, b: int, c: int, picks: int) -> Gather:
    return Gather(_stored("src", dtype, a, b, c), "abc".index(along), (2, picks))


def _join(dtype: str, along: str, **sizes: int) -> Concat:
    shapes = [tuple((sizes | {along: length}).values()) for length in (sizes[along], 1, 0, 2)]
    return lowering.concat([TensorType(SOURCES[dtype], shape) for shape in shapes], "abc".index(along))


def _reduce(name: str, types: str, folded: str, **sizes: int) -> Reduction:
    (source, target), statistic = _pair(types), STATISTICS[name]
    axes = [axis for axis, letter in enumerate(sizes) if letter in folded]
    src = TensorType(source, tuple(sizes.values()))
    return lowering.reduction(statistic, src, axes, S32 if statistic.is_position else target)


def _normalize(norm: str, types: str, outer: int, length: int, inner: int, radius: int) -> Operation:
    source, target = _pair(types)
    src = TensorType(source, (outer, length, inner))
    if norm.endswith("softmax"):
        return lowering.softmax(src, 1, target, beta=0.75, logarithm=norm == "log_softmax")
    if norm == "l2":
        return lowering.normalize(src, 1, target, floor=0.125)
    return lowering.local_response(src, 1, target, radius, bias=0.125, alpha=1.5, beta=0.75)


def _windows(kind: str, layout: str, sizes: dict[str, int], transposed: bool = False) -> dict[str, Window]:
    windows = {}
    for axis, (taps, stride, pad, dilation) in zip("dhw", WINDOWS[kind], strict=True):
        if axis in layout:
            size, spare = sizes[axis], (taps - 1) * dilation - 2 * pad
            require(size >= dilation, f"along {axis}, a window would step over the whole input")
            larger, smaller = (size - 1) * stride + spare + 1, (size - 1 - spare) // stride + 1
            ends = (larger, size) if transposed else (size, smaller)
            windows[axis] = Window(*ends, taps, stride, pad, dilation)
    return windows


def _convolution(way: str, types: str, layout: str, window: str, ending: str, **sizes: int) -> Convolution:
    """`i` and `o` count the channels of one of `g` groups."""
    (source, target), groups, transposed = _pair(types), sizes["g"], way == "transposed"
    windows, outputs = _windows(window, layout, sizes, transposed), groups * sizes["o"]
    taps = {axis: along.taps for axis, along in windows.items()}
    weights = _image(source, layout.replace("n", "o").replace("c", "i"), o=outputs, i=sizes["i"], **taps)
    bias_codec = Codec(DataType.S32, source.scale) if source.scale != 1 else source
    bias = None if ending == "bare" else TensorType(bias_codec, (outputs,))
    src, limits = _image(source, layout, c=groups * sizes["i"], **sizes), _LIMITS.get(ending, UNLIMITED)
    return images.convolution(src, weights, bias, list(windows.values()), target, limits, groups, transposed)


def _pooling(pool: str, types: str, layout: str, window: str, limits: str, **sizes: int) -> Pool:
    (source, target), windows = _pair(types), list(_windows(window, layout, sizes).values())
    return images.pool(POOLS[pool], _image(source, layout, **sizes), windows, target, _LIMITS[limits])


def _resize(method: str, aligned: str, types: str, layout: str, oh: int, ow: int, **sizes: int) -> Resampling:
    source, target = _pair(types)
    options = (method == "bilinear", aligned == "corners", aligned == "centres")
    return images.resize(_image(source, layout, **sizes), oh, ow, target, *options)


def _boxes(like: Codec) -> Codec:
    return Codec(DataType.U16, 1 / 8) if like.dtype.is_integer else like


def _regions(samples: str, types: str, layout: str, boxes: int, oh: int, ow: int, **sizes: int) -> Regions:
    """The ratios are powers of two, so that there is no doubt about the pixel in which a corner lies."""
    source, target = _pair(types)
    src, corners = _image(source, layout, **sizes), TensorType(_boxes(source), (boxes, 4))
    return images.regions(src, corners, (oh, ow), target, (2.0, 0.5), SAMPLES[samples])


def _suppress(decay: str, dtype: str, boxes: str, choice: str, rows: int, classes: int) -> Suppress:
    codec, capped = SOURCES[dtype], choice == "capped"
    return Suppress(
        scores=TensorType(codec, (rows, classes)).operand("scores"),
        boxes=TensorType(_boxes(codec), (rows, classes if boxes == "own" else 1, 4)).operand("boxes"),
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
    maps, boxes = _image(source, layout, n=n, c=c, h=side, w=side), TensorType(_boxes(source), (n, 4))
    places = _TARGETS["u16"] if target.scale != 1 else target
    return images.keypoints(maps, boxes, target, places, _FLATNESS[peaks])


class IdForm(NamedTuple):
    build: Callable[..., Operation]  # Takes the words in order, and the sizes by name.
    words: tuple[Collection[str], ...]  # What may stand in each place.
    sizes: str  # Their names, between spaces.


# By the word that follows operations/ in an id.
FORMS = {
    "elementwise": IdForm(_elementwise, (STEPS, _PAIRS, ("same", "broadcast", "scalar"), _LIMITS), "a b c"),
    "count": IdForm(lambda n: Count(n), (), "n"),
    "squash": IdForm(
        lambda curve, n, bits: Squash(_stored("src", "s16", n), bits, curve == "tanh"),
        (("logistic", "tanh"),),
        "n bits",
    ),
    "uniform": IdForm(lambda n: Uniform(n), (), "n"),
    "fingerprint": IdForm(
        lambda dtype, seeds, rows, width: Fingerprint(seeds, _stored("rows", dtype, rows, width)),
        (SOURCES,),
        "seeds rows width",
    ),
    "move": IdForm(_move, (MOVES, SOURCES), "a b c"),
    "gather": IdForm(_gather, (SOURCES, tuple("abc")), "a b c picks"),
    "join": IdForm(_join, (SOURCES, tuple("abc")), "a b c"),
    "reduce": IdForm(_reduce, (STATISTICS, _PAIRS, FOLDED), "a b c d"),
    "top_k": IdForm(
        lambda dtype, rows, width, k: TopK(_stored("src", dtype, rows, width), k), (SOURCES,), "rows width k"
    ),
    "normalize": IdForm(_normalize, (NORMS, _PAIRS), "outer length inner radius"),
    "convolution": IdForm(
        _convolution,
        (("direct", "transposed"), _PAIRS, LAYOUTS, WINDOWS, ("bare", "bias", "limited")),
        "n g i o d h w",
    ),
    "pooling": IdForm(_pooling, (POOLS, _PAIRS, LAYOUTS, WINDOWS, _LIMITS), "n c d h w"),
    "resize": IdForm(
        _resize,
        (("nearest", "bilinear"), ("origins", "corners", "centres"), _PAIRS, _IMAGES),
        "n c h w oh ow",
    ),
    "regions": IdForm(_regions, (SAMPLES, _PAIRS, _IMAGES), "n c h w boxes oh ow"),
    "suppress": IdForm(_suppress, (list(Decay), SOURCES, ("shared", "own"), CHOICES), "rows classes"),
    "keypoints": IdForm(_keypoints, (_FLATNESS, _PAIRS, _IMAGES), "n c side"),
}
