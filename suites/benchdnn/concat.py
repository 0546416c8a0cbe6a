"""The concat driver."""

from functools import partial

from kernels.descriptors.movement import Concat
from kernels.descriptors.tensor import numbered_axes
from kernels.errors import Invalid
from suites.benchdnn import dims, options
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Option,
    Settings,
    suite_by_type,
    whole_number,
)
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


def _sizes(descriptor: str) -> dict[str, int]:
    sources = zip(_names(descriptor), dims.shapes(descriptor), strict=True)
    return {name: size for names, shape in sources for name, size in zip(names, shape, strict=True)}


def _resized(descriptor: str, sizes: dict[str, int]) -> str:
    return dims.spelled([sizes[name] for name in names] for names in _names(descriptor))


def _normalize(settings: Settings, descriptor: str) -> tuple[Settings, str]:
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
    dst = operand(
        "dst", settings.get("ddt", settings["sdt"]), axes, whole, following(settings["dtag"], tags[0])
    )
    return lowering.build(Concat, dst, sources=sources, axis=axis)


CURRENT = Driver(
    name="concat",
    dialect=Dialect.CURRENT,
    options=(
        options.types("sdt", bare=True),
        options.types("ddt"),
        Option("stag", "abx", options.several(spelled_tag)),
        options.tag("dtag", "undef"),
        whole_number("axis", 1),
        *ATTRIBUTES,
        *CONTEXTS,
    ),
    descriptor=partial(dims.parse, most=_MOST_SOURCES),
    sizes=_sizes,
    resized=_resized,
    normalize=_normalize,
    suite=suite_by_type("concat", "sdt"),
    lower=_lower,
)
