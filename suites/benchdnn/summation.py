"""The sum driver."""

from kernels.descriptors.elementwise import WeightedSum
from kernels.descriptors.tensor import numbered_axes
from kernels.errors import Invalid
from suites.benchdnn import dims, options
from suites.benchdnn.attributes import in_f32
from suites.benchdnn.driver import Driver, Option, Settings
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.lowering import Lowering, following, operand
from suites.benchdnn.values import data_type, spelled_real


def _lower(settings: Settings, descriptor: str) -> WeightedSum:
    lowering, [shape], types = Lowering(settings), dims.shapes(descriptor), settings["sdt"].split(":")
    tags, scales = (options.each(settings[name], len(types)) for name in ("stag", "scales"))
    if not len(types) == len(tags) == len(scales):
        raise Invalid(f"there are {len(types)} types, {len(tags)} tags and {len(scales)} scales")
    axes = numbered_axes(len(shape))
    first, *others = (operand(f"src{n}", dtype, axes, shape, tags[n]) for n, dtype in enumerate(types))
    dst = operand("dst", settings["ddt"], axes, shape, following(settings["dtag"], tags[0]))
    first, dst = lowering.in_place(first, dst)
    return lowering.build(WeightedSum, dst, sources=(first, *others), weights=tuple(map(in_f32, scales)))


_OPTIONS = (
    Option("sdt", "f32:f32", options.several(data_type, fold=False), bare=True),
    options.types("ddt"),
    Option("stag", "abx", options.several(spelled_tag)),
    options.tag("dtag", "undef"),
    Option("scales", "1", options.several(spelled_real)),
    *options.ATTRIBUTES,
    options.INPLACE,
)
CURRENT = Driver("sum", _OPTIONS, dims.Shapes(), _lower)
