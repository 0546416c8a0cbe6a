"""The gnorm (group normalisation) driver."""

from kernels.descriptors.normalization import GroupNormalization, Standardization
from kernels.descriptors.tensor import image_axes
from suites.benchdnn import normalizing, options
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Driver, Option, Settings
from suites.benchdnn.images import Images
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.lowering import following, masked, operand

_IMAGES = Images("g", "ic", parameters=normalizing.EPS)


def _lower(settings: Settings, descriptor: str) -> Standardization:
    image, types, tags = _IMAGES.read(descriptor)[0], options.each(settings["dt"], 2), settings["tag"]
    axes, (src_tag, dst_tag) = image_axes(len(image.shape), "batch", "channel"), options.each(tags, 2)
    src = operand("src", types[0], axes, image.shape, src_tag)
    dst = operand("dst", types[1], axes, image.shape, following(dst_tag, src_tag))
    real, rows = "f64" if "f64" in types else "f32", (image.mb, image.groups or 1, *[1] * len(image.space))
    statistic, parameter = operand("", real, ("batch", "group", *axes[2:]), rows), masked("", real, src, 2)
    eps = in_f32(_IMAGES.parameters(descriptor)["eps"])
    return normalizing.build(GroupNormalization, settings, (src, dst), statistic, parameter, eps=eps)


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("dt", 2, bare=True),
    Option("tag", "abx:any", options.several(spelled_tag, (1, 2))),
    options.flags("GCH"),
    options.MINIBATCH,
    *options.ATTRIBUTES,
    options.INPLACE,
)
CURRENT = Driver("gnorm", _OPTIONS, _IMAGES, _lower, inert=frozenset({"check-alg"}))
