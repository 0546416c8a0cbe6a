"""What the bnorm, lnorm and gnorm drivers share."""

from collections.abc import Sequence
from typing import Any

from kernels.descriptors.normalization import Standardization
from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import PostOp
from suites.benchdnn.driver import Settings
from suites.benchdnn.lowering import Lowering, is_backward, output, renamed

EPS = {"eps": "0.0625"}  # With its default.


def goes_backward(settings: Settings) -> bool:
    return is_backward(settings, "BWD_D", "BWD_DW")


def build(
    kind: type[Standardization],
    settings: Settings,
    data: tuple[Operand, Operand],
    statistic: Operand,
    parameter: Operand,
    ahead: Sequence[PostOp] = (),
    masks: dict[str, dict[str, int]] | None = None,
    **fields: Any,
) -> Standardization:
    """`data` is src and dst. The next two are models for both statistics and both parameters."""
    lowering, (src, dst), backward = Lowering(settings, masks), data, goes_backward(settings)
    flags = settings["flags"].replace("S", "CH")
    statistic = statistic if backward or "G" in flags else output(statistic)
    gamma = renamed(parameter, "scale") if "C" in flags else None
    beta = renamed(parameter, "shift") if "H" in flags else None
    mean = None if "M" in flags else renamed(statistic, "mean")
    fields.update(mean=mean, variance=renamed(statistic, "variance"), given="G" in flags, gamma=gamma)
    if not backward:
        fields["factor"] = lowering.factor(src)
        src, dst = lowering.in_place(src, lowering.scaled(dst))
        return lowering.build(kind, dst, ahead, src=src, beta=beta, **fields)
    if settings["dir"] == "BWD_DW":
        fields["diff_gamma"] = gamma and output(renamed(gamma, "diff_scale"))
        fields["diff_beta"] = beta and output(renamed(beta, "diff_shift"))
    diff_dst, diff_src = lowering.in_place(renamed(dst, "diff_dst"), renamed(src, "diff_src"))
    return lowering.build(kind, diff_src, ahead, src=src, diff_dst=diff_dst, **fields)
