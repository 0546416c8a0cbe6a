"""The bnorm (batch normalisation) driver, in both dialects."""

import re
from dataclasses import replace
from functools import partial
from typing import Any

from kernels.descriptors.normalization import BatchNormalization, Standardization
from kernels.descriptors.post_ops import BinaryPostOp, Function, Operator, PostOp, Unary
from kernels.descriptors.tensor import image_axes
from suites.benchdnn import legacy, normalizing, options, spatial
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import ATTRIBUTES, CONTEXTS, Dialect, Driver, Settings, suite_by_type
from suites.benchdnn.lowering import masked, operand, output, renamed
from suites.benchdnn.values import spelled_real

_EPS = re.compile(r"eps([-+.0-9e]*[.0-9]f?)_?")
_DEFAULT_EPS = "0.0625"


def _parts(text: str, is_legacy: bool = False) -> tuple[spatial.Image, str, str]:
    """The sizes, eps and the name."""
    sizes, named, name = text.partition("n")
    eps = spelled_real([_DEFAULT_EPS, *_EPS.findall(sizes)][-1])
    image, name = spatial.image(_EPS.sub("", sizes) + named + name, ("ic",), is_legacy)
    return image, eps, name


def _spelled(image: spatial.Image, eps: str, is_legacy: bool) -> str:
    return image.spelled(is_legacy) + ("" if eps == _DEFAULT_EPS else f"eps{eps}")


def _descriptor(text: str, is_legacy: bool = False) -> tuple[str, str]:
    image, eps, name = _parts(text, is_legacy)
    return _spelled(image, eps, is_legacy), name


def _sizes(descriptor: str) -> dict[str, int]:
    return _parts(descriptor)[0].sizes()


def _resized(descriptor: str, sizes: dict[str, int], is_legacy: bool = False) -> str:
    return _descriptor(_spelled(spatial.Image.of(sizes), _parts(descriptor)[1], is_legacy), is_legacy)[0]


def _lower(settings: Settings, descriptor: str) -> Standardization:
    (batch, channels, _, space), eps, _ = _parts(descriptor)
    shape, flags = (batch, channels, *space), settings["flags"]
    axes, tag = image_axes(len(shape), "batch", "channel"), settings.get("tag") or settings["fmt"]
    src, dst = (
        operand(name, settings["dt"], axes, shape, tag, strides)
        for name, strides in zip(("src", "dst"), options.each(settings.get("strides", ""), 2), strict=True)
    )
    channel = masked("", "f64" if settings["dt"] == "f64" else "f32", src, 2)
    ahead: list[PostOp] = []
    fields: dict[str, Any] = {"eps": in_f32(eps)}
    if normalizing.goes_backward(settings):
        fields["passed"] = operand("workspace", "u8", axes, shape, tag) if set(flags) & set("RA") else None
        fields["diff_addend"] = output(renamed(src, "diff_post_op0")) if "A" in flags else None
    else:
        ahead += [BinaryPostOp(Operator.ADD, src)] if "A" in flags else []
        ahead += [Unary(Function.RELU)] if set(flags) & set("RA") else []
    ahead += legacy.post_ops(settings.get("attr", ""), dst)
    return normalizing.build(BatchNormalization, settings, (src, dst), channel, channel, ahead, **fields)


CURRENT = Driver(
    name="bnorm",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("dt", bare=True),
        options.tag("tag", "abx"),
        options.strides("SRC", "DST"),
        options.flags("GCHRA"),
        options.MINIBATCH,
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    inert=frozenset({"check-alg", "debug-check-ws"}),
    descriptor=_descriptor,
    sizes=_sizes,
    resized=_resized,
    normalize=spatial.with_minibatch,
    suite=suite_by_type("bnorm", "dt"),
    lower=_lower,
)

LEGACY = Driver(
    name="bnorm",
    dialect=Dialect.LEGACY,
    options=(
        replace(options.direction("FWD_D"), after_reset="FWD_B"),
        options.types("dt", bare=True),
        options.tag("fmt", "nchw"),
        options.flags("GSR"),
        legacy.ATTRIBUTE,
        options.MINIBATCH,
    ),
    inert=frozenset({"check-alg"}),
    has_match=True,
    descriptor=partial(_descriptor, is_legacy=True),
    sizes=_sizes,
    resized=partial(_resized, is_legacy=True),
    normalize=spatial.with_minibatch,
    suite=suite_by_type("bnorm", "dt"),
    lower=_lower,
)
