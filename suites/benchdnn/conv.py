"""The conv driver, in both dialects."""

from functools import partial

from kernels.descriptors.tensor import Operation
from kernels.errors import Unimplemented
from suites.benchdnn import legacy, options, spatial, weighted
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Settings,
    suite_by_type,
)

_ALGORITHM = options.algorithm("direct", "wino", "auto", prefix="convolution_", bare=False)


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="conv",
    dialect=Dialect.CURRENT,
    options=(
        *weighted.OPTIONS,
        options.strides("SRC", "WEI", "DST"),
        _ALGORITHM,
        *ATTRIBUTES,
        *CONTEXTS,
        options.MINIBATCH,
    ),
    descriptor=partial(spatial.parse_windowed, True),
    sizes=partial(spatial.windowed_sizes, True),
    resized=partial(spatial.resized_windowed, True),
    normalize=weighted.normalize,
    suite=suite_by_type("conv", "dt"),
    lower=_lower,
)

LEGACY = Driver(
    name="conv",
    dialect=Dialect.LEGACY,
    options=(
        options.direction("FWD_B"),
        legacy.CONFIGURATION,
        _ALGORITHM,
        legacy.ATTRIBUTE,
        options.MINIBATCH,
    ),
    has_match=True,
    descriptor=partial(spatial.parse_windowed, True),
    sizes=partial(spatial.windowed_sizes, True),
    resized=partial(spatial.resized_windowed, True),
    normalize=weighted.normalize,
    suite=suite_by_type("conv", "cfg"),
    lower=_lower,
)
