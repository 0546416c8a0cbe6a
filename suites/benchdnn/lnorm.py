"""The lnorm (layer normalisation) driver."""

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
    name="lnorm",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("dt", 2, bare=True),
        Option("tag", "abx", options.several(spelled_tag, (1, 2), fold=False)),
        options.tag("stat_tag", "any"),
        options.types("ss_dt"),
        options.flags("GCHM"),
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    inert=frozenset({"check-alg"}),
    descriptor=dims.parse,
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.unchanged,
    suite=suite_by_type("lnorm", "dt"),
    lower=_lower,
)
