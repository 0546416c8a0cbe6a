"""Runs a case's reference alone."""

import numpy as np

from suites.checking.checker import DryRun
from suites.checking.random_data import RandomStream
from suites.references import REFERENCES


def inputs_of(case):
    operation = case.operation()
    with np.errstate(all="ignore"):
        inputs = REFERENCES[operation.name].fill(operation, RandomStream(case.id, 0))
    return {name: array.astype(np.float64) for name, array in inputs.items()}


def outputs_of(case, inputs):
    """In float64, and not rounded into a floating-point type."""
    operation = case.operation()
    checker = DryRun(operation.tensors(), inputs)
    with np.errstate(all="ignore"):
        REFERENCES[operation.name].run(operation, checker)
    return checker.outputs
