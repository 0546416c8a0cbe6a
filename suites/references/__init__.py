"""What each operation must compute, in float64 with bounds, and the data on which to ask for it.

There is a module for each family of the registry, which lists its REFERENCES. `common` has what they share.
"""

from functools import cache
from importlib import import_module
from typing import Any

from kernels.descriptors.operation import Operation
from kernels.descriptors.registry import FAMILIES
from suites.references.common.reference import Reference


@cache
def references() -> dict[type[Operation], type[Reference[Any]]]:
    modules = (import_module(f"suites.references.{family}") for family in FAMILIES)
    return {kind: reference for module in modules for kind, reference in module.REFERENCES.items()}


def reference_of(operation: Operation) -> Reference[Any]:
    return references()[type(operation)](operation)
