"""Runs a case's reference alone."""

import numpy as np

from suites.checking.checker import DryRun
from suites.checking.random_data import RandomStream
from suites.references import reference_of
from suites.references.common.filler import Filler


@np.errstate(all="ignore")
def inputs_of(case):
    reference_of(case.operation()).fill(filler := Filler(RandomStream(case.id, 0)))
    return {name: np.array(array, np.float64) for name, array in filler.inputs.items()}


@np.errstate(all="ignore")
def outputs_of(case, inputs):
    """In float64, and not rounded into a floating-point type."""
    operation = case.operation()
    reference_of(operation).run(checker := DryRun(operation.tensors, inputs))
    return checker.outputs
