"""The concat driver."""

from kernels.descriptors.movement import Concat
from kernels.descriptors.tensor import numbered_axes
from kernels.errors import Invalid
from suites.benchdnn import dims, options
from suites.benchdnn.driver import Driver, Option, Settings
from suites.benchdnn.layouts import spelled_tag
from suites.benchdnn.lowering import Lowering, following, operand

_MOST_SOURCES = 4096


def _names(descriptor: str) -> list[list[str]]:
    """Of each source's sizes. Along an axis where the sources differ, each has its own."""
    shapes = dims.shapes(descriptor)
    shared = [len(set(along)) == 1 for along in zip(*shapes, strict=True)]
    return [
        [f"D{axis}" if same else f"D{axis}_{source}" for axis, same in enumerate(shared)]
        for source in range(len(shapes))
    ]


class _Sources(dims.Shapes):
    def sizes(self, descriptor: str) -> dict[str, int]:
        sources = zip(_names(descriptor), dims.shapes(descriptor), strict=True)
        return {name: size for names, shape in sources for name, size in zip(names, shape, strict=True)}

    def resized(self, descriptor: str, sizes: dict[str, int]) -> str:
        return dims.spelled([sizes[name] for name in names] for names in _names(descriptor))

    def normalize(self, settings: Settings, descriptor: str) -> tuple[Settings, str]:
        """Without a tag, dst is left to the library, and has the sources' type."""
        return {k: v for k, v in settings.items() if k != "ddt" or settings["dtag"] != "undef"}, descriptor


def _lower(settings: Settings, descriptor: str) -> Concat:
    lowering, shapes, axis = Lowering(settings), dims.shapes(descriptor), int(settings["axis"])
    axes, tags = numbered_axes(len(shapes[0])), options.each(settings["stag"], len(shapes))
    if axis >= len(axes):
        raise Invalid(f"there is no axis {axis} among {len(axes)}")
    if len(tags) != len(shapes):
        raise Invalid(f"there are {len(shapes)} sources and {len(tags)} tags")
    sources = tuple(
        lowering.scaled(operand(f"src{number}", settings["sdt"], axes, shape, tag), f"msrc{number}")
        for number, (shape, tag) in enumerate(zip(shapes, tags, strict=True))
    )
    whole = (*shapes[0][:axis], sum(shape[axis] for shape in shapes), *shapes[0][axis + 1 :])
    dtype, tag = settings.get("ddt", settings["sdt"]), following(settings["dtag"], tags[0])
    return lowering.build(Concat, operand("dst", dtype, axes, whole, tag), sources=sources, axis=axis)


_OPTIONS = (
    options.types("sdt", bare=True),
    options.types("ddt"),
    Option("stag", "abx", options.several(spelled_tag)),
    options.tag("dtag", "undef"),
    options.whole_number("axis", 1),
    *options.ATTRIBUTES,
)
CURRENT = Driver("concat", _OPTIONS, _Sources(most=_MOST_SOURCES), _lower)
