"""What the drivers of the legacy dialect share: `--cfg`, and the one option that holds all attributes."""

import re

from msgspec.structs import replace

from kernels.descriptors.operation import Operand
from kernels.descriptors.post_ops import BinaryPostOp, Function, Operator, PostOp, SumPostOp, Unary
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Option
from suites.benchdnn.lowering import masked

_TYPE = "(f32|s32|s16|s8|u8)"
_FUNCTIONS = "relu tanh elu square abs sqrt linear brelu srelu logistic".split()


def _configuration(text: str) -> str:
    """A suffix picks benchdnn's own data and thresholds."""
    if not re.fullmatch(rf"(f32|{_TYPE * 4})(_wino|_full|_no_limits)?", text.lower()):
        raise ValueError("it takes f32, or the types of src, wei, dst and the sums, as in u8s8f32s32")
    return text.lower()


def configured_types(configuration: str) -> list[str]:
    """Of src, wei and dst."""
    return (re.findall(_TYPE, configuration) * 3)[:3]


def written_parts(text: str) -> dict[str, str]:
    """Of such as `irmode=down;oscale=common:2;post_ops='sum;relu'`, by their names."""
    parts = {}
    for part in filter(None, re.split(r";(?=(?:irmode|oscale|post_ops)=|$)", text.strip('"'))):
        name, _, value = part.partition("=")
        parts[name] = value = value.strip("'").lower()
        if name not in ("irmode", "oscale", "post_ops"):
            raise ValueError("it takes irmode=, oscale= and post_ops=, joined by ';'")
        if name == "irmode" and value not in ("nearest", "down"):
            raise ValueError("irmode is nearest or down")
    return dict(sorted(parts.items()))


def attribute_parts(text: str) -> dict[str, str]:
    """Less those that say nothing."""
    parts = written_parts(text)
    if not re.fullmatch(r"(none|common|per_oc)(:\d*\.?\d+(e-?\d)?)?", parts.get("oscale", "none")):
        raise ValueError("oscale is none, common or per_oc, perhaps with a number, as in per_oc:2.25")
    return {name: value for name, value in parts.items() if not re.fullmatch(r"|nearest|none(:.*)?", value)}


def _steps(entry: str) -> list[Unary | float]:
    """A number stands for a sum with that scale."""
    name, *parts = entry.split(":")
    numbers = [in_f32(part) for part in parts]
    if name == "sum" and len(numbers) <= 1:
        return [*numbers] or [1.0]
    if name not in _FUNCTIONS or len(numbers) > 3:
        raise ValueError(f"'{entry}' is no post-op; there are sum, {', '.join(_FUNCTIONS)}")
    alpha, beta, scale = (*numbers, *(0.0, 0.0, 1.0)[len(numbers) :])
    renamed = {"brelu": Unary(Function.CLIP, 0.0, alpha), "srelu": Unary(Function.SOFT_RELU, 1.0)}
    scaling = [] if scale == 1 else [Unary(Function.LINEAR, scale)]
    return [renamed.get(name) or Unary(Function(name), alpha, beta), *scaling]


def _all_steps(text: str) -> list[Unary | float]:
    entries = attribute_parts(text).get("post_ops", "").split(";")
    return [step for entry in entries if entry for step in _steps(entry)]


def post_ops(text: str, result: Operand) -> list[PostOp]:
    """The output scale is the first of them. Those for each channel are drawn around the given one."""
    steps: list[PostOp] = []
    if oscale := attribute_parts(text).get("oscale"):
        policy, _, value = oscale.partition(":")
        scales = masked("output_scales", "f32", result, 2 if policy == "per_oc" else 0)
        steps.append(BinaryPostOp(Operator.MUL, replace(scales, value=in_f32(value or "1"))))
    steps += (step if isinstance(step, Unary) else SumPostOp(result.dtype, step) for step in _all_steps(text))
    return steps


def _attribute(text: str) -> str:
    _all_steps(text)
    parts = attribute_parts(text).items()
    return ";".join(f"{name}='{value}'" if name == "post_ops" else f"{name}={value}" for name, value in parts)


CONFIGURATION = Option("cfg", "f32", _configuration, bare=True)
ATTRIBUTE = Option("attr", "", _attribute)
