"""The softmax driver."""

from functools import partial

from kernels.descriptors.softmax import Softmax
from kernels.descriptors.tensor import numbered_axes
from suites.benchdnn import dims, options
from suites.benchdnn.driver import Driver, Settings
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
    logarithm = settings["alg"] == "LOGSOFTMAX"
    build = partial(lowering.build, Softmax, axis=int(settings["axis"]), logarithm=logarithm)
    if not is_backward(settings, "BWD_D"):
        factor = lowering.factor(src)
        src, dst = lowering.in_place(src, lowering.scaled(dst))
        return build(dst, data=src, factor=factor, dropout=lowering.dropout(dst))
    diff_dst, diff_src = lowering.in_place(renamed(dst, "diff_dst"), renamed(src, "diff_src"))
    return build(diff_src, data=dst, diff_dst=diff_dst)


_OPTIONS = (
    options.direction("FWD_D"),
    *options.source_and_destination("any"),
    options.algorithm("SOFTMAX", "LOGSOFTMAX", "SOFTMAX_INF_AS_ZERO", aliases=_LONG_FORMS),
    options.whole_number("axis", 1),
    options.MINIBATCH,
    *options.ATTRIBUTES,
    options.INPLACE,
)
CURRENT = Driver("softmax", _OPTIONS, dims.Shapes(), _lower)
