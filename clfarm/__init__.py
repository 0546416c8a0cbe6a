"""Test neural-network kernels across a farm of OpenCL devices.

    with clfarm.connect() as farm:
        run = farm.run("smoke", device="cpu")
        for result in run.results():
            print(result.case, result.outcome)

The names in `__all__` keep working in every later release. Warnings go to `logging`, and nothing is printed.
"""

import logging

from clfarm._api import Farm, Run, cases, connect
from clfarm._records import Comparison, Device, Group, Result
from farm import __version__
from kernels.errors import ClfarmError as Error

__all__ = [
    "Comparison",
    "Device",
    "Error",
    "Farm",
    "Group",
    "Result",
    "Run",
    "__version__",
    "cases",
    "connect",
]

for _package in ("farm", "workers", "suites", "kernels"):  # Or Python would print their warnings.
    logging.getLogger(_package).addHandler(logging.NullHandler())
