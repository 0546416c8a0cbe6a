"""The reorder driver."""

import re

from kernels.descriptors.elementwise import Reorder
from kernels.descriptors.tensor import DataType, numbered_axes
from kernels.errors import Invalid
from suites.benchdnn import dims, options
from suites.benchdnn.driver import Driver, Option, Settings
from suites.benchdnn.lowering import Lowering, masked, operand, output

# Each is this times the sum of the weights.
_COMPENSATIONS = {"s8s8_comp": -128, "zp_comp": -1}


def _compensations(text: str) -> str:
    if not all(re.fullmatch(r"(s8s8|zp)_comp:[0-9]{1,4}", flag) for flag in text.split("+")):
        raise ValueError("it takes s8s8_comp:MASK, zp_comp:MASK, or both joined by +")
    return text


def _lower(settings: Settings, descriptor: str) -> Reorder:
    lowering, [shape] = Lowering(settings), dims.shapes(descriptor)
    axes, strides = numbered_axes(len(shape)), options.each(settings["strides"], 2)
    src = lowering.quantized(operand("src", settings["sdt"], axes, shape, settings["stag"], strides[0]))
    dst = lowering.quantized(operand("dst", settings["ddt"], axes, shape, settings["dtag"], strides[1]))
    if dst.zero and lowering.has_sum:
        raise Invalid("a zero point of dst does not go with a sum")
    if any(side.zero and not side.dtype.is_integer for side in (src, dst)):
        raise Invalid("only an integer type has a zero point")
    masks = dict(flag.split(":") for flag in settings["oflag"].split("+") if flag)
    if masks and (dst.dtype is not DataType.S8 or dst.zero or lowering.has_sum):
        raise Invalid("--oflag is for s8 weights, without a zero point or a sum")
    sums = ((output(masked(name, "s32", dst, int(masks[name]))), _COMPENSATIONS[name]) for name in masks)
    return lowering.build(Reorder, dst, src=src, compensations=tuple(sums))


_OPTIONS = (
    *options.source_and_destination("abx"),
    options.strides("SRC", "DST"),
    Option("oflag", "", _compensations),
    options.choice("cross-engine", "none", "cpu2gpu", "gpu2cpu"),
    *options.ATTRIBUTES,
    options.whole_number("runtime-dim-mask"),
)
CURRENT = Driver("reorder", _OPTIONS, dims.Shapes(), _lower)
