"""The binary driver."""

from collections.abc import Callable
from functools import partial

from kernels.descriptors.tensor import Operation
from kernels.errors import Unimplemented
from suites.benchdnn import dims, options
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Option,
    Settings,
    suite_by_type,
)
from suites.benchdnn.layouts import spelled_tag


def _pair(parse: Callable[[str], str]) -> Callable[[str], str]:
    """A third value is that of select's condition."""
    parse_all = options.several(parse, (1, 2, 3), fold=False)
    return lambda text: ":".join(options.each(parse_all(text), 2))


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="binary",
    dialect=Dialect.CURRENT,
    options=(
        Option("sdt", "f32:f32", _pair(options.data_type), bare=True),
        options.types("ddt"),
        Option("stag", "abx:abx", _pair(spelled_tag)),
        options.tag("dtag", "any"),
        options.strides("SRC0", "SRC1", "DST"),
        options.algorithm(*"add sub mul div min max ge gt le lt eq ne select".split(), prefix="binary_"),
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    descriptor=partial(dims.parse, fewest=2, most=3),
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.unchanged,
    suite=suite_by_type("binary", "sdt"),
    lower=_lower,
)
