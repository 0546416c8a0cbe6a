"""The binary driver."""

from collections.abc import Callable

from kernels.descriptors.elementwise import Binary
from kernels.descriptors.post_ops import Operator
from kernels.descriptors.tensor import numbered_axes
from kernels.errors import Invalid
from suites.benchdnn import dims, options
from suites.benchdnn.driver import Driver, Option, Settings
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.lowering import Lowering, following, operand
from suites.benchdnn.values import data_type


def _pair(parse: Callable[[str], str]) -> Callable[[str], str]:
    """A third value is that of select's condition."""
    parse_all = options.several(parse, (1, 2, 3), fold=False)
    return lambda text: ":".join(options.each(parse_all(text), 2))


def _lower(settings: Settings, descriptor: str) -> Binary:
    lowering, shapes = Lowering(settings), dims.shapes(descriptor)
    shape, types, tags = dims.broadcast(shapes[:2]), settings["sdt"].split(":"), settings["stag"].split(":")
    axes, strides = numbered_axes(len(shape)), options.each(settings["strides"], 3)
    if shapes[0] != shape and (lowering.is_in_place or lowering.has_sum):
        raise Invalid("a first source that is broadcast goes with neither --inplace nor a sum")
    if lowering.is_in_place and lowering.has_sum:
        raise Invalid("--inplace does not go with a sum")
    first = lowering.scaled(operand("src", types[0], axes, shapes[0], tags[0], strides[0]))
    second_tag = following(tags[1], tags[0])
    second = lowering.scaled(operand("src1", types[1], axes, shapes[1], second_tag, strides[1]))
    dst = operand("dst", settings["ddt"], axes, shape, following(settings["dtag"], tags[0]), strides[2])
    first, dst = lowering.in_place(first, lowering.scaled(dst))
    operator, condition = Operator(settings["alg"]), None
    if operator is Operator.SELECT:
        dtype, tag = (*types, "s8")[2], (*tags, tags[0])[2]
        condition = operand("src2", dtype, axes, (*shapes, shape)[2], tag)
    return lowering.build(Binary, dst, operator=operator, first=first, second=second, condition=condition)


_OPTIONS = (
    Option("sdt", "f32:f32", _pair(data_type), bare=True),
    options.types("ddt"),
    Option("stag", "abx:abx", _pair(spelled_tag)),
    options.tag("dtag", "any"),
    options.strides("SRC0", "SRC1", "DST"),
    options.algorithm(*"add sub mul div min max ge gt le lt eq ne select".split(), prefix="binary_"),
    *options.ATTRIBUTES,
    options.INPLACE,
)
CURRENT = Driver("binary", _OPTIONS, dims.Shapes(2, 3), _lower)
