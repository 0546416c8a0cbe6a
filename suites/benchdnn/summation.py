"""The sum driver."""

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


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="sum",
    dialect=Dialect.CURRENT,
    options=(
        Option("sdt", "f32:f32", options.several(options.data_type, fold=False), bare=True),
        options.types("ddt"),
        Option("stag", "abx", options.several(spelled_tag)),
        options.tag("dtag", "undef"),
        Option("scales", "1", options.several(options.spelled_real)),
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    descriptor=dims.parse,
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.unchanged,
    suite=suite_by_type("sum", "sdt"),
    lower=_lower,
)
