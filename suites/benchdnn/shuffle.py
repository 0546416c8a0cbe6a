"""The shuffle driver."""

from kernels.descriptors.movement import Shuffle
from kernels.descriptors.tensor import numbered_axes
from suites.benchdnn import dims, options
from suites.benchdnn.driver import Driver, Settings
from suites.benchdnn.lowering import Lowering, is_backward, operand, renamed


def _lower(settings: Settings, descriptor: str) -> Shuffle:
    [shape] = dims.shapes(descriptor)
    src = operand("src", settings["dt"], numbered_axes(len(shape)), shape, settings["tag"])
    backward, axis, group = is_backward(settings, "BWD_D"), int(settings["axis"]), int(settings["group"])
    data, result = (renamed(src, name) for name in (("diff_dst", "diff_src") if backward else ("src", "dst")))
    return Lowering(settings).build(Shuffle, result, data=data, axis=axis, group=group, backward=backward)


_OPTIONS = (
    options.direction("FWD_D"),
    options.types("dt", bare=True),
    options.tag("tag", "abx"),
    options.whole_number("group", 1),
    options.whole_number("axis", 1),
    *options.ATTRIBUTES,
)
CURRENT = Driver("shuffle", _OPTIONS, dims.Shapes(), _lower)
