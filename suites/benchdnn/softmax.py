"""The softmax driver."""

from functools import partial

from kernels.descriptors.softmax import Softmax
from kernels.descriptors.tensor import numbered_axes
from suites.benchdnn import dims, options
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Settings,
    suite_by_type,
    whole_number,
)
from suites.benchdnn.lowering import Lowering, following, is_backward, operand, renamed

_LONG_FORMS = {
    "softmax_accurate": "softmax",
    "softmax_log": "logsoftmax",
    "softmax_accurate_inf_as_zero": "softmax_inf_as_zero",
}


def _lower(settings: Settings, descriptor: str) -> Softmax:
    lowering, [shape] = Lowering(settings), dims.shapes(descriptor)
    axes = numbered_axes(len(shape))
    src = operand("src", settings["sdt"], axes, shape, settings["stag"])
    dst = operand("dst", settings["ddt"], axes, shape, following(settings["dtag"], settings["stag"]))
    build = partial(
        lowering.build, Softmax, axis=int(settings["axis"]), logarithm=settings["alg"] == "LOGSOFTMAX"
    )
    if not is_backward(settings, "BWD_D"):
        factor = lowering.factor(src)
        src, dst = lowering.in_place(src, lowering.scaled(dst))
        return build(dst, data=src, factor=factor)
    diff_dst, diff_src = lowering.in_place(renamed(dst, "diff_dst"), renamed(src, "diff_src"))
    return build(diff_src, data=dst, diff_dst=diff_dst)


CURRENT = Driver(
    name="softmax",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("sdt", bare=True),
        options.types("ddt"),
        options.tag("stag", "abx"),
        options.tag("dtag", "any"),
        options.algorithm("SOFTMAX", "LOGSOFTMAX", "SOFTMAX_INF_AS_ZERO", aliases=_LONG_FORMS),
        whole_number("axis", 1),
        options.MINIBATCH,
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    descriptor=dims.parse,
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.with_minibatch,
    suite=suite_by_type("softmax", "sdt"),
    lower=_lower,
)
