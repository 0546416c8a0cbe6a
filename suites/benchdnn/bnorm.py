"""The bnorm (batch normalisation) driver, in both dialects."""

from dataclasses import replace
from typing import Any

from kernels.descriptors.normalization import BatchNormalization, Standardization
from kernels.descriptors.post_ops import BinaryPostOp, Function, Operator, PostOp, Unary
from kernels.descriptors.tensor import image_axes
from suites.benchdnn import legacy, normalizing, options
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Dialect, Driver, Settings
from suites.benchdnn.images import Images
from suites.benchdnn.lowering import masked, operand, output, renamed

_IMAGES = Images("ic", parameters=normalizing.EPS)
_INERT = frozenset({"check-alg"})


def _lower(settings: Settings, descriptor: str) -> Standardization:
    shape, flags = _IMAGES.read(descriptor)[0].shape, settings["flags"]
    axes, tag = image_axes(len(shape), "batch", "channel"), settings.get("tag") or settings["fmt"]
    strides = dict(zip(("src", "dst"), options.each(settings.get("strides", ""), 2), strict=True))
    src, dst = (operand(name, settings["dt"], axes, shape, tag, strides[name]) for name in strides)
    channel = masked("", "f64" if settings["dt"] == "f64" else "f32", src, 2)
    ahead: list[PostOp] = []
    fields: dict[str, Any] = {"eps": in_f32(_IMAGES.parameters(descriptor)["eps"])}
    if normalizing.goes_backward(settings):
        fields["passed"] = operand("workspace", "u8", axes, shape, tag) if set(flags) & set("RA") else None
        fields["diff_addend"] = output(renamed(src, "diff_post_op0")) if "A" in flags else None
    else:
        ahead += [BinaryPostOp(Operator.ADD, src)] if "A" in flags else []
        ahead += [Unary(Function.RELU)] if set(flags) & set("RA") else []
    ahead += legacy.post_ops(settings.get("attr", ""), dst)
    return normalizing.build(BatchNormalization, settings, (src, dst), channel, channel, ahead, **fields)


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("dt", bare=True),
    options.tag("tag", "abx"),
    options.strides("SRC", "DST"),
    options.flags("GCHRA"),
    options.MINIBATCH,
    *options.ATTRIBUTES,
    options.INPLACE,
)
_LEGACY_OPTIONS = (
    replace(options.direction("FWD_D"), after_reset="FWD_B"),
    options.types("dt", bare=True),
    options.tag("fmt", "nchw"),
    options.flags("GSR"),
    legacy.ATTRIBUTE,
    options.MINIBATCH,
)
CURRENT = Driver("bnorm", _OPTIONS, _IMAGES, _lower, inert=_INERT | {"debug-check-ws"})
_LEGACY_IMAGES = Images("ic", parameters=normalizing.EPS, legacy=True)
LEGACY = Driver(
    "bnorm", _LEGACY_OPTIONS, _LEGACY_IMAGES, _lower, Dialect.LEGACY, inert=_INERT, has_match=True
)
