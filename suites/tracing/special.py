"""Functions that kernels have and numpy lacks."""

from functools import partial
from typing import Any

import numpy as np

from suites.tracing.elementwise import applied
from suites.tracing.traced import Traced, recorded


def erf(x: Any, /) -> Any:
    """The error function, of a traced array or a bare one."""
    if isinstance(x, Traced):
        return recorded(x.trace, partial(applied, "erf"), x)
    return applied("erf", np.asarray(x, np.float64)).value
