"""The reduction driver."""

from kernels.descriptors.operation import require
from kernels.descriptors.reduction import Reduction, Statistic
from kernels.descriptors.tensor import numbered_axes
from suites.benchdnn import dims, options
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.lowering import Lowering, following, operand


def _lower(settings: Settings, descriptor: str) -> Reduction:
    lowering, (shape, reduced) = Lowering(settings), dims.shapes(descriptor)
    axes = numbered_axes(len(shape))
    require(all(shape) or not all(reduced), "there is nothing to reduce")
    dst = operand("dst", settings["ddt"], axes, reduced, following(settings["dtag"], settings["stag"]))
    src = operand("src", settings["sdt"], axes, shape, settings["stag"])
    power, eps = in_f32(settings["p"]), in_f32(settings["eps"])
    return lowering.build(Reduction, dst, statistic=Statistic(settings["alg"]), src=src, power=power, eps=eps)


_OPTIONS = (
    *options.source_and_destination("any"),
    options.algorithm(*(kind.value for kind in Statistic if not kind.is_position), prefix="reduction_"),
    options.real_number("p", "1"),
    options.real_number("eps", "0"),
    *options.ATTRIBUTES,
)
CURRENT = Driver("reduction", _OPTIONS, dims.Shapes(2, 2), _lower)
