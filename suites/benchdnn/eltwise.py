"""The eltwise driver."""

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
)

_FUNCTIONS = (
    "relu abs clip clip_v2 elu exp gelu_erf gelu_tanh hardsigmoid hardswish linear log logistic mish pow "
    "round soft_relu sqrt square swish tanh"
).split()
_FROM_DST = [f"{name}_dst" for name in ("clip_v2", "elu", "exp", "logistic", "relu", "sqrt", "tanh")]
_LONG_FORMS = {name.replace("_dst", "_use_dst_for_bwd"): name for name in _FROM_DST}


def _lower(settings: Settings, descriptor: str) -> Operation:
    raise Unimplemented("no kernel covers this driver")


CURRENT = Driver(
    name="eltwise",
    dialect=Dialect.CURRENT,
    options=(
        options.direction("FWD_D"),
        options.types("dt", bare=True),
        options.tag("tag", "abx"),
        options.algorithm(*_FUNCTIONS, *_FROM_DST, prefix="eltwise_", aliases=_LONG_FORMS),
        options.real_number("alpha", "0"),
        options.real_number("beta", "0"),
        options.MINIBATCH,
        *ATTRIBUTES,
        *CONTEXTS,
        options.INPLACE,
    ),
    descriptor=dims.parse,
    sizes=dims.sizes,
    resized=dims.resized,
    normalize=dims.with_minibatch,
    suite=suite_by_type("eltwise", "dt"),
    lower=_lower,
)
