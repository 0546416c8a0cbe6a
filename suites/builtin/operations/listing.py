"""The ids of the suite's own cases. Most have just over 64 work items, so that a group is left half full."""

from collections.abc import Iterable, Iterator
from itertools import cycle, product

from kernels.descriptors.detection import Decay
from suites.builtin.operations import forms

_REALS = ("f32", "f16", "bf16", "u8", "s8", "s16", "u16")
_ONE_OF_EACH_SIZE = ("u8", "f16", "f32")
_IMAGES = ("nchw", "nhwc")
_FUNCTIONS = list(forms.STEPS)
_WHOLE = _FUNCTIONS[: _FUNCTIONS.index("floor")]
_TRUTHS = ("not", *_FUNCTIONS[_FUNCTIONS.index("equal") : _FUNCTIONS.index("select")])


def tails() -> Iterator[str]:
    """Each without its leading `operations/`."""
    for part in (_elementwise, _bits, _movement, _rows, _windows, _resampling, _detection):
        yield from part()


def _every(*places: str | Iterable[str]) -> Iterator[str]:
    """A place is one word, or all that may stand there."""
    return map("/".join, product(*([place] if isinstance(place, str) else place for place in places)))


def _elementwise() -> Iterator[str]:
    start, sizes, others = "elementwise", "a3b5c7", cycle(_REALS[1:])
    pairs = [a if a == b else f"{a}:{b}" for a, b in product(forms.SOURCES, forms.SOURCES)]
    yield from _every(start, "copy", pairs, "same/open", sizes)
    for function in _FUNCTIONS[1:]:
        ending = ":bool" if function in _TRUTHS else ""
        yield f"{start}/{function}/f32{ending}/same/open/{sizes}"
        yield f"{start}/{function}/{next(others)}{ending}/broadcast/open/{sizes}"
        if function in _WHOLE:
            yield f"{start}/{function}/s32{ending}/same/open/{sizes}"
    yield from _every(start, ("not", "and", "or", "equal", "select"), "bool/broadcast/open", sizes)
    yield from _every(start, ("add", "select"), ("f32", "u8", "s32"), "broadcast", ("limited", "open"), sizes)
    yield from _every(start, "subtract", ("f32", "s32"), "scalar/open/a1b1c1")
    yield from _every(start, "subtract/f32/same/open", ("a1b1c64", "a0b2c3"))
    yield from _every("count", ("n1", "n64", "n65"))


def _bits() -> Iterator[str]:
    yield from _every("squash", ("logistic", "tanh"), ("n65bits3", *(f"n65536bits{n}" for n in range(7))))
    yield from _every("uniform", ("n1", "n67"))
    yield from _every("fingerprint/u8", (f"seeds3rows2width{n}" for n in (1, 3, 4, 5, 11, 12, 13, 20, 28)))
    yield from _every("fingerprint", ("s32", "f16"), "seeds5rows14width3")


def _movement() -> Iterator[str]:
    yield from _every("move", forms.MOVES, _ONE_OF_EACH_SIZE, "a3b5c8")
    yield from _every("gather", _ONE_OF_EACH_SIZE, tuple("abc"), "a2b5c3picks4")
    yield from _every("join", _ONE_OF_EACH_SIZE, tuple("abc"), "a3b5c7")


def _rows() -> Iterator[str]:
    others, axes = cycle(_REALS[1:]), cycle(forms.FOLDED[1:-1])
    for fold in forms.STATISTICS:
        yield from _every("reduce", fold, ("f32", "s32"), ("none", "ac", "d"), "a3b5c2d7")
        yield f"reduce/{fold}/{next(others)}/{next(axes)}/a3b2c5d4"
        yield f"reduce/{fold}/f32/abcd/a2b3c2d2"
    yield from _every("reduce", ("sum", "product"), ("f32", "s32"), "c/a2b3c0d2")
    yield from _every("reduce", ("minimum", "maximum"), "bool/c/a3b5c2d7")
    yield from _every("top_k", (*_REALS, "s32"), "rows5width14k4")
    yield from _every("top_k/f32", ("rows3width1k1", "rows2width33k1", "rows2width9k9"))
    for norm in forms.NORMS:
        types = ("f32", next(others), next(others))
        yield from _every("normalize", norm, types, "outer3length7inner2radius2")
        sizes = ("outer2length2inner1radius0", "outer13length3inner5radius5", "outer1length70inner1radius1")
        yield from _every("normalize", norm, "f32", sizes)
    yield "normalize/softmax/f32/outer2length1inner1radius0"


def _windows() -> Iterator[str]:
    layouts, endings = cycle(forms.LAYOUTS), cycle(("bias", "bare", "limited"))
    for way, window in product(("direct", "transposed"), forms.WINDOWS):
        yield f"convolution/{way}/f32/ndhwc/{window}/{next(endings)}/n2g2i2o1d4h3w5"
        yield f"convolution/{way}/f32/{next(layouts)}/{window}/{next(endings)}/n1g2i3o2d4h5w6"
    yield from _every("convolution/direct", _REALS[1:], "nhwc/dense/bias/n1g1i2o3d1h4w3")
    yield "convolution/direct/f32/nchw/strided/bias/n2g3i1o2d1h4w3"
    limits = cycle(("open", "open", "limited"))
    for pool, window in product(forms.POOLS, forms.WINDOWS):
        yield f"pooling/{pool}/f32/ndhwc/{window}/open/n2c2d4h3w5"
        yield f"pooling/{pool}/f32/{next(layouts)}/{window}/{next(limits)}/n2c3d4h5w6"
    yield from _every("pooling", forms.POOLS, ("f16", "u8", "s8"), "nchw/strided/open/n1c3d1h5w6")


def _resampling() -> Iterator[str]:
    layouts, methods = cycle(_IMAGES), ("nearest", "bilinear")
    for start in _every("resize", methods, ("origins", "corners", "centres")):
        for sizes in ("n2c2h3w7oh8ow3", "n1c3h6w3oh3ow5", "n1c2h1w4oh3ow1"):
            yield f"{start}/f32/{next(layouts)}/{sizes}"
    yield from _every("resize", methods, "centres", ("f16", "u8"), "nhwc/n2c2h3w7oh8ow3")
    yield from _every("regions", forms.SAMPLES, "f32", _IMAGES, "n3c2h5w7boxes9oh2ow3")
    yield from _every("regions", ("maximum", "adaptive"), ("f16", "u8"), "nhwc/n2c1h6w4boxes6oh3ow2")


def _detection() -> Iterator[str]:
    boxes = cycle(("shared", "own", "own"))
    for decay, choice in product(Decay, forms.CHOICES):
        yield f"suppress/{decay}/f32/{next(boxes)}/{choice}/rows12classes3"
    yield from _every("suppress", ("zero", "linear"), ("f16", "u8"), "own/by-class/rows9classes2")
    yield "suppress/drop/f32/shared/all/rows1classes1"
    yield from _every("keypoints/sharp", ("f32", "f16", "u8"), _IMAGES, "n5c14side3")
    yield from _every("keypoints", ("sharp", "flat"), "f32/nhwc", ("n2c3side2", "n3c4side5", "n20c20side3"))
