"""Runs a vector on the device and through the reference, and holds both to its answer."""

import numpy as np

from kernels.descriptors.normalization import PARAMETERS, BatchNorm
from kernels.descriptors.tensor import DataType
from kernels.errors import CheckerError
from suites.builtin.layers.vectors import Row, Vector
from suites.checking.approx import Array
from suites.checking.golden import judged
from suites.execution.runner import StrayStore
from suites.graph.backends import DeviceMachine, ReferenceMachine
from suites.model.case import Bench, Finding

# The vectors' terms are below 8, and OpenCL allows 3 ulp for the root and 2.5 for the division.
_F32_TOLERANCE = 8 * 8 * 2.0**-24


@np.errstate(all="ignore")
def check_vector(vector: Vector, operation: BatchNorm, bench: Bench) -> Finding:
    def image(channels: tuple[Row, ...]) -> Array:
        return (
            np.array(channels, np.float64)
            .reshape(1, 2, 3, 2)
            .transpose(["nchw".index(a) for a in operation.layout])
        )

    given = {"src": image(vector.src), **{name: np.array(getattr(vector, name)) for name in PARAMETERS}}
    inputs = {
        name: given[name].astype(one.codec.dtype.numpy_name) for name, one in operation.sources().items()
    }
    tolerance = _F32_TOLERANCE if operation.dst.codec.dtype is DataType.F32 else 0.0
    reference = ReferenceMachine().run(operation, inputs)["dst"]
    if mismatch := judged(reference.astype(np.float64), image(vector.dst), tolerance).mismatch:
        raise CheckerError(f"the reference misses the known answer: {mismatch}")
    machine = DeviceMachine(bench, quanta=0)
    try:
        got = machine.run(operation, inputs)["dst"]
    except StrayStore as fault:
        return fault.finding(machine.kernel)
    found = judged(got.astype(np.float64), image(vector.dst), tolerance)
    return found.within("dst").failure(machine.kernel) if found.mismatch else machine.passed(found.bound_used)
