"""The softmax driver."""

from kernels.descriptors.tensor import Operation
from kernels.errors import Unimplemented
from suites.benchdnn import dims, options
from suites.benchdnn.driver import (
    ATTRIBUTES,
    CONTEXTS,
    Dialect,
    Driver,
    Settings,
    suite_by_type,
    whole_number,
)

_LONG_FORMS = {
    "softmax_accurate": "softmax",
    "softmax_log": "logsoftmax",
    "softmax_accurate_inf_as_zero": "softmax_inf_as_zero",
}


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="softmax",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("sdt", bare=True),
        options.types("ddt"),
        options.tag("stag", "abx"),
        options.tag("dtag", "any"),
        options.algorithm("SOFTMAX", "LOGSOFTMAX", "SOFTMAX_INF_AS_ZERO", aliases=_LONG_FORMS),
        whole_number("axis", 1),
        options.MINIBATCH,
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    descriptor=dims.parse,
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.with_minibatch,
    suite=suite_by_type("softmax", "sdt"),
    lower=_lower,
)
