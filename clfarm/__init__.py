"""Test neural-network kernels across a farm of OpenCL devices.

    with clfarm.connect() as farm:
        run = farm.run("smoke", device="cpu")
        for result in run.results():
            print(result.case, result.outcome)

A test of a kernel declares its parameters with `Size` and `Tunable`, and gets a `Tester` as `t`.

The names in `__all__` keep working in every later release. Warnings go to `logging`, and nothing is printed.
"""

import importlib
import logging
from typing import TYPE_CHECKING, Any

from clfarm._api import Farm, Run, cases, connect
from clfarm._records import Comparison, Device, Group, Result
from farm import __version__
from kernels.errors import ClfarmError as Error
from suites.model.domains import Size, Tunable

if TYPE_CHECKING:
    from suites.kernel_tests.blocks import block
    from suites.kernel_tests.tester import Tester
    from suites.tracing.special import erf

# These need numpy, which a script that only starts runs should not have to wait for.
_LOADED_LATER = {
    "Tester": "suites.kernel_tests.tester",
    "block": "suites.kernel_tests.blocks",
    "erf": "suites.tracing.special",
}

__all__ = [
    "Comparison",
    "Device",
    "Error",
    "Farm",
    "Group",
    "Result",
    "Run",
    "Size",
    "Tester",
    "Tunable",
    "__version__",
    "block",
    "cases",
    "connect",
    "erf",
]


def __getattr__(name: str) -> Any:
    if name not in _LOADED_LATER:
        raise AttributeError(f"module 'clfarm' has no attribute '{name}'")
    return getattr(importlib.import_module(_LOADED_LATER[name]), name)


for _package in ("farm", "workers", "suites", "kernels"):  # Or Python would print their warnings.
    logging.getLogger(_package).addHandler(logging.NullHandler())
