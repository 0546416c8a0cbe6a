"""The eltwise driver."""

from kernels.descriptors.elementwise import Eltwise
from kernels.descriptors.post_ops import BENCHDNN_FUNCTIONS, Function, Unary
from kernels.descriptors.tensor import numbered_axes
from kernels.errors import Invalid
from suites.benchdnn import dims, options
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.lowering import Lowering, is_backward, operand, renamed

_FROM_DST = [f"{name}_dst" for name in ("clip_v2", "elu", "exp", "logistic", "relu", "sqrt", "tanh")]
_LONG_FORMS = {name.replace("_dst", "_use_dst_for_bwd"): name for name in _FROM_DST}


def _contradiction(settings: Settings, step: Unary, backward: bool) -> str | None:
    name, overwrites = settings["alg"], backward and settings["inplace"] == "true"
    rules = {
        "clip needs beta of at least alpha": name.startswith("clip") and step.beta < step.alpha,
        f"{name} needs alpha of at least 0": name in ("relu_dst", "elu_dst") and step.alpha < 0,
        "round is only for f32, forward": name == "round" and (backward or settings["dt"] != "f32"),
        "backward in place needs an algorithm that ends in _dst": overwrites and name not in _FROM_DST,
    }
    return next((rule for rule, broken in rules.items() if broken), None)


def _lower(settings: Settings, descriptor: str) -> Eltwise:
    lowering, [shape], backward = Lowering(settings), dims.shapes(descriptor), is_backward(settings, "BWD_D")
    function = Function(settings["alg"].removesuffix("_dst"))
    step = Unary(function, in_f32(settings["alpha"]), in_f32(settings["beta"]))
    if rule := _contradiction(settings, step, backward):
        raise Invalid(rule)
    src = operand("src", settings["dt"], numbered_axes(len(shape)), shape, settings["tag"])
    if not backward:
        src, dst = lowering.in_place(src, renamed(src, "dst"))
        return lowering.build(Eltwise, dst, step=step, data=src, dropout=lowering.dropout(dst))
    diff_dst, diff_src = lowering.in_place(renamed(src, "diff_dst"), renamed(src, "diff_src"))
    from_dst = settings["alg"] in _FROM_DST
    data = renamed(src, "dst") if from_dst else src
    return lowering.build(Eltwise, diff_src, step=step, data=data, diff_dst=diff_dst, from_dst=from_dst)


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("dt", bare=True),
    options.tag("tag", "abx"),
    options.algorithm(*map(str, BENCHDNN_FUNCTIONS), *_FROM_DST, prefix="eltwise_", aliases=_LONG_FORMS),
    options.real_number("alpha", "0"),
    options.real_number("beta", "0"),
    options.MINIBATCH,
    *options.ATTRIBUTES,
    options.INPLACE,
)
CURRENT = Driver("eltwise", _OPTIONS, dims.Shapes(), _lower)
