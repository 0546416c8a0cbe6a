"""The resampling driver."""

from functools import partial

from kernels.descriptors.resampling import Resampling
from kernels.descriptors.tensor import image_axes
from suites.benchdnn import options
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.images import Images
from suites.benchdnn.lowering import Lowering, is_backward, operand, renamed

_IMAGES = Images("ic", has_output=True)


def _lower(settings: Settings, descriptor: str) -> Resampling:
    lowering, image = Lowering(settings), _IMAGES.read(descriptor)[0]
    axes = image_axes(len(image.shape), "batch", "channel")
    src = operand("src", settings["sdt"], axes, image.shape, settings["tag"])
    dst = operand("dst", settings["ddt"], axes, (image.mb, image.ic, *image.output), settings["tag"])
    build = partial(lowering.build, Resampling, linear=settings["alg"] == "linear", half_pixel_centers=True)
    if is_backward(settings, "BWD_D"):
        return build(renamed(src, "diff_src"), data=renamed(dst, "diff_dst"), backward=True)
    return build(dst, data=src)


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("sdt", bare=True),
    options.types("ddt"),
    options.tag("tag", "abx"),
    options.algorithm("nearest", "linear", prefix="resampling_"),
    options.MINIBATCH,
    *options.ATTRIBUTES,
)
CURRENT = Driver("resampling", _OPTIONS, _IMAGES, _lower)
