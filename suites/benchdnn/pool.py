"""The pool driver."""

from functools import partial

from kernels.descriptors.operation import require
from kernels.descriptors.pooling import Pool, PoolAlgorithm
from kernels.descriptors.tensor import image_axes
from suites.benchdnn import options, spatial
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.lowering import Lowering, is_backward, operand, renamed

_LONG_FORMS = {"avg_exclude_padding": "avg_np", "avg_include_padding": "avg_p"}


def _lower(settings: Settings, descriptor: str) -> Pool:
    lowering, sizes = Lowering(settings), spatial.windowed(descriptor, False)[0]
    axes, types = image_axes(2 + len(sizes.spatial), "batch", "channel"), options.each(settings["dt"], 2)
    leading, tag = (sizes.mb, sizes.ic), settings["tag"]
    src = operand("src", types[0], axes, (*leading, *(window.size for window in sizes.spatial)), tag)
    dst = operand("dst", types[1], axes, (*leading, *(window.windows for window in sizes.spatial)), tag)
    if settings["alg"] == PoolAlgorithm.MEAN_INSIDE:
        is_valid = all(max(window.pad, window.trailing_pad) < window.taps for window in sizes.spatial)
        require(is_valid, "avg_np needs each pad to be smaller than the kernel")
    build = partial(lowering.build, Pool, algorithm=PoolAlgorithm(settings["alg"]), spatial=sizes.spatial)
    if not is_backward(settings, "BWD_D"):
        return build(dst, src=src)
    needed = src if settings["alg"] == PoolAlgorithm.MAX else None
    return build(renamed(src, "diff_src"), src=needed, diff_dst=renamed(dst, "diff_dst"))


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("dt", 2, bare=True),
    options.tag("tag", "abx"),
    options.algorithm("max", "avg_np", "avg_p", prefix="pooling_", aliases=_LONG_FORMS),
    options.MINIBATCH,
    *options.ATTRIBUTES,
)
CURRENT = Driver("pool", _OPTIONS, spatial.Windows(convolution=False), _lower)
