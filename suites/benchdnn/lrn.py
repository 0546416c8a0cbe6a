"""The lrn (local response normalisation) driver."""

from kernels.descriptors.normalization import LocalResponse
from kernels.descriptors.operation import require
from kernels.descriptors.tensor import image_axes, nearest_f32
from suites.benchdnn import options
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.images import Images
from suites.benchdnn.lowering import Lowering, is_backward, operand, renamed

_IMAGES = Images("ic", parameters={"ls": "5", "alpha": str(1 / 8192), "beta": "0.75", "k": "1"})
_LONG_FORMS = {"across_channels": "across", "within_channel": "within"}


def _lower(settings: Settings, descriptor: str) -> LocalResponse:
    lowering, shape = Lowering(settings), _IMAGES.read(descriptor)[0].shape
    size, alpha, beta, bias = map(in_f32, _IMAGES.parameters(descriptor).values())
    require(size >= 1 and not size % 1, "ls must be a whole number above 0")
    axes = (1,) if settings["alg"] == "ACROSS" else tuple(range(2, len(shape)))
    src = operand("src", settings["dt"], image_axes(len(shape), "batch", "channel"), shape, settings["tag"])
    diff_dst = renamed(src, "diff_dst") if is_backward(settings, "BWD_D") else None
    return lowering.build(
        LocalResponse,
        renamed(src, "diff_src" if diff_dst else "dst"),
        src=src,
        diff_dst=diff_dst,
        axes=axes,
        radius=int(size - 1) // 2,
        bias=bias,
        alpha=nearest_f32(alpha / size ** len(axes)),
        beta=beta,
    )


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("dt", bare=True),
    options.tag("tag", "abx"),
    options.algorithm("ACROSS", "WITHIN", prefix="lrn_", aliases=_LONG_FORMS),
    options.MINIBATCH,
    *options.ATTRIBUTES,
)
CURRENT = Driver("lrn", _OPTIONS, _IMAGES, _lower)
