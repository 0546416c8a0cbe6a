"""The lnorm (layer normalisation) driver."""

from kernels.descriptors.normalization import LayerNormalization, Standardization
from kernels.descriptors.operation import Operand
from kernels.descriptors.tensor import numbered_axes
from suites.benchdnn import dims, layouts, normalizing, options
from suites.benchdnn.driver import Driver, Option, Settings
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.lowering import following, masked, operand


def _lower(settings: Settings, descriptor: str) -> Standardization:
    [shape], types = dims.shapes(descriptor), options.each(settings["dt"], 2)
    axes, (src_tag, dst_tag) = numbered_axes(len(shape)), options.each(settings["tag"], 2)
    src = operand("src", types[0], axes, shape, src_tag)
    dst = operand("dst", types[1], axes, shape, following(dst_tag, src_tag))
    # The statistics' tag does not name the last axis.
    statistic = operand("", "f64" if "f64" in types else "f32", axes, (*shape[:-1], 1))
    order, blocks = layouts.arrangement(settings["stat_tag"], len(shape) - 1)
    statistic = Operand("", statistic.tensor.laid_out((*order, len(order)), blocks))
    last = 1 << len(shape) - 1
    parameter = masked("", settings["ss_dt"], src, last)
    masks, data = {"post-ops": {"per_oc": last}}, (src, dst)
    return normalizing.build(LayerNormalization, settings, data, statistic, parameter, (), masks, eps=1 / 16)


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("dt", 2, bare=True),
    Option("tag", "abx", options.several(spelled_tag, (1, 2), fold=False)),
    options.tag("stat_tag", "any"),
    options.types("ss_dt"),
    options.flags("GCHM"),
    *options.ATTRIBUTES,
    options.INPLACE,
)
CURRENT = Driver("lnorm", _OPTIONS, dims.Shapes(), _lower, inert=frozenset({"check-alg"}))
