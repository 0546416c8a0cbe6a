"""The pool driver."""

from functools import partial

from kernels.descriptors.tensor import Operation
from kernels.errors import Unimplemented
from suites.benchdnn import options, spatial
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Settings,
    suite_by_type,
)

_LONG_FORMS = {"avg_exclude_padding": "avg_np", "avg_include_padding": "avg_p"}


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="pool",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("dt", 2, bare=True),
        options.tag("tag", "abx"),
        options.algorithm("max", "avg_np", "avg_p", prefix="pooling_", aliases=_LONG_FORMS),
        options.MINIBATCH,
        *ATTRIBUTES,
        *CONTEXTS,
    ),
    descriptor=partial(spatial.parse_windowed, False),
    sizes=partial(spatial.windowed_sizes, False),
    resized=partial(spatial.resized_windowed, False),
    normalize=spatial.with_minibatch,
    suite=suite_by_type("pool", "dt"),
    lower=_lower,
)
