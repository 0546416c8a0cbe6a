"""The reduction driver."""

from functools import partial

from kernels.descriptors.operation import require
from kernels.descriptors.reduction import Reduction, Statistic
from kernels.descriptors.tensor import numbered_axes
from suites.benchdnn import dims, options
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import ATTRIBUTES, CONTEXTS, Dialect, Driver, Settings, suite_by_type
from suites.benchdnn.lowering import Lowering, following, operand


def _lower(settings: Settings, descriptor: str) -> Reduction:
    lowering, (shape, reduced) = Lowering(settings), dims.shapes(descriptor)
    axes = numbered_axes(len(shape))
    require(all(shape) or not all(reduced), "there is nothing to reduce")
    return lowering.build(
        Reduction,
        operand("dst", settings["ddt"], axes, reduced, following(settings["dtag"], settings["stag"])),
        statistic=Statistic(settings["alg"]),
        src=operand("src", settings["sdt"], axes, shape, settings["stag"]),
        power=in_f32(settings["p"]),
        eps=in_f32(settings["eps"]),
    )


CURRENT = Driver(
    name="reduction",
    dialect=Dialect.CURRENT,
    options=(
        options.types("sdt", bare=True),
        options.types("ddt"),
        options.tag("stag", "abx"),
        options.tag("dtag", "any"),
        options.algorithm(
            *"sum max min mul mean norm_lp_max norm_lp_sum norm_lp_power_p_max norm_lp_power_p_sum".split(),
            prefix="reduction_",
        ),
        options.real_number("p", "1"),
        options.real_number("eps", "0"),
        *ATTRIBUTES,
        *CONTEXTS,
    ),
    descriptor=partial(dims.parse, fewest=2, most=2),
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.unchanged,
    suite=suite_by_type("reduction", "sdt"),
    lower=_lower,
)
