"""The bnorm (batch normalisation) driver, in both dialects."""

import re
from dataclasses import replace
from typing import Any

from kernels.descriptors.normalization import BatchNormalization, Standardization
from kernels.descriptors.post_ops import BinaryPostOp, Function, Operator, PostOp, Unary
from kernels.descriptors.tensor import image_axes
from suites.benchdnn import legacy, normalizing, options, spatial
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Dialect, Driver, Settings
from suites.benchdnn.lowering import masked, operand, output, renamed
from suites.benchdnn.values import spelled_real

_EPS = re.compile(r"eps([-+.0-9e]*[.0-9]f?)_?")
_DEFAULT_EPS = "0.0625"
_INERT = frozenset({"check-alg"})


def _eps(text: str) -> str:
    return spelled_real([_DEFAULT_EPS, *_EPS.findall(text.partition("n")[0])][-1])


class _Images(spatial.Images):
    """Their descriptors may also give eps."""

    def read(self, text: str) -> tuple[spatial.ImageSizes, str]:
        sizes, named, name = text.partition("n")
        return super().read(_EPS.sub("", sizes) + named + name)

    def parse(self, text: str) -> tuple[str, str]:
        eps, (sizes, name) = _eps(text), super().parse(text)
        return sizes if eps == _DEFAULT_EPS else f"{sizes}eps{eps}", name

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        return self.parse(f"{super().resized(descriptor, sizes)}eps{_eps(descriptor)}")[0]


def _lower(settings: Settings, descriptor: str) -> Standardization:
    batch, channels, _, space = _Images("ic").read(descriptor)[0]
    shape, flags = (batch, channels, *space), settings["flags"]
    axes, tag = image_axes(len(shape), "batch", "channel"), settings.get("tag") or settings["fmt"]
    strides = dict(zip(("src", "dst"), options.each(settings.get("strides", ""), 2), strict=True))
    src, dst = (operand(name, settings["dt"], axes, shape, tag, strides[name]) for name in strides)
    channel = masked("", "f64" if settings["dt"] == "f64" else "f32", src, 2)
    ahead: list[PostOp] = []
    fields: dict[str, Any] = {"eps": in_f32(_eps(descriptor))}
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
CURRENT = Driver("bnorm", _OPTIONS, _Images("ic"), _lower, inert=_INERT | {"debug-check-ws"})
LEGACY = Driver(
    "bnorm", _LEGACY_OPTIONS, _Images("ic", legacy=True), _lower, Dialect.LEGACY, inert=_INERT, has_match=True
)
