"""The reorder driver."""

import re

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
    choice,
    suite_by_type,
    whole_number,
)


def _compensations(text: str) -> str:
    if not all(re.fullmatch(r"(s8s8|zp)_comp:[0-9]{1,4}", one) for one in text.split("+")):
        raise ValueError("it takes s8s8_comp:MASK, zp_comp:MASK, or both joined by +")
    return text


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="reorder",
    dialect=Dialect.CURRENT,
    options=(
        options.types("sdt", bare=True),
        options.types("ddt"),
        options.tag("stag", "abx"),
        options.tag("dtag", "abx"),
        options.strides("SRC", "DST"),
        Option("oflag", "", _compensations),
        choice("cross-engine", "none", "cpu2gpu", "gpu2cpu"),
        *ATTRIBUTES,
        *CONTEXTS,
        whole_number("runtime-dim-mask"),
    ),
    descriptor=dims.parse,
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.unchanged,
    suite=suite_by_type("reorder", "sdt"),
    lower=_lower,
)
