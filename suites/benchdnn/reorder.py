"""The reorder driver."""

import re

from kernels.descriptors.elementwise import Reorder
from kernels.descriptors.tensor import DataType, numbered_axes
from kernels.errors import Invalid
from suites.benchdnn import dims, options
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Option,
    Settings,
    choice,
    suite_by_type,
    whole_number,
)
from suites.benchdnn.lowering import Lowering, masked, operand, output

# Each is this times the sum of the weights.
_COMPENSATIONS = {"s8s8_comp": -128, "zp_comp": -1}


def _compensations(text: str) -> str:
    if not all(re.fullmatch(r"(s8s8|zp)_comp:[0-9]{1,4}", one) for one in text.split("+")):
        raise ValueError("it takes s8s8_comp:MASK, zp_comp:MASK, or both joined by +")
    return text


def _lower(settings: Settings, descriptor: str) -> Reorder:
    lowering, [shape] = Lowering(settings), dims.shapes(descriptor)
    src, dst = (
        lowering.quantized(
            operand(
                name,
                settings[f"{name[0]}dt"],
                numbered_axes(len(shape)),
                shape,
                settings[f"{name[0]}tag"],
                strides,
            )
        )
        for name, strides in zip(("src", "dst"), options.each(settings["strides"], 2), strict=True)
    )
    if dst.zero and lowering.has_sum:
        raise Invalid("a zero point of dst does not go with a sum")
    if any(one.zero and not one.dtype.is_integer for one in (src, dst)):
        raise Invalid("only an integer type has a zero point")
    masks = dict(flag.split(":") for flag in settings["oflag"].split("+") if flag)
    if masks and (dst.dtype is not DataType.S8 or dst.zero or lowering.has_sum):
        raise Invalid("--oflag is for s8 weights, without a zero point or a sum")
    compensations = tuple(
        (output(masked(name, "s32", dst, int(mask))), _COMPENSATIONS[name]) for name, mask in masks.items()
    )
    return lowering.build(Reorder, dst, src=src, compensations=compensations)


CURRENT = Driver(
    name="reorder",
    dialect=Dialect.CURRENT,
    options=(
        options.types("sdt", bare=True),
        options.types("ddt"),
        options.tag("stag", "abx"),
        options.tag("dtag", "abx"),
        options.strides("SRC", "DST"),
        Option("oflag", "", _compensations),
        choice("cross-engine", "none", "cpu2gpu", "gpu2cpu"),
        *ATTRIBUTES,
        *CONTEXTS,
        whole_number("runtime-dim-mask"),
    ),
    descriptor=dims.parse,
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.unchanged,
    suite=suite_by_type("reorder", "sdt"),
    lower=_lower,
)
