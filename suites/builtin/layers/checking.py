"""Runs a vector on the device and through the reference, and holds both to its answer."""

import numpy as np

from kernels.descriptors.normalization import BatchNormalization
from kernels.errors import CheckerError, Unsupported
from suites.builtin.layers.vectors import Row, Vector
from suites.checking.accuracy import required
from suites.checking.approx import Array
from suites.checking.failures import WrongResult
from suites.checking.golden import judged
from suites.graph.backends import Backend, DeviceBackend, ReferenceBackend
from suites.graph.images import BATCH_NORM_PARAMETERS
from suites.graph.value import Value
from suites.model.case import Finding, Harness

# The vectors' terms are below 8, and OpenCL allows at most 4 ulp for the root and 3 for the division.
_TOLERANCE = 8 * 8 * 2.0**-24


@np.errstate(all="ignore")
def check_vector(vector: Vector, operation: BatchNormalization, layout: str, harness: Harness) -> Finding:
    def image(channels: tuple[Row, ...]) -> Array:
        nchw = np.array(channels, np.float64).reshape(1, 2, 3, 2)
        return nchw.transpose(list(map("nchw".index, layout)))

    def run_on(backend: Backend) -> Array:
        codec = vector.parameters or vector.codec
        parameters = (Value.of(backend, getattr(vector, name), codec) for name in BATCH_NORM_PARAMETERS)
        src = Value.of(backend, image(vector.src), vector.codec)
        return src.run_on_image(operation, layout, *parameters).data.astype(np.float64)

    size = min(1.0, float(np.abs(vector.src).max()))  # The vector of f16's ties has far smaller terms.
    if size < required().flushed_f16:
        raise Unsupported("it needs f16's subnormal numbers, which an embedded device may flush to zero")
    tolerance = 0.0 if operation.result.dtype.is_integer else _TOLERANCE * size
    if mismatch := judged(run_on(ReferenceBackend()), image(vector.dst), tolerance).mismatch:
        raise CheckerError(f"the reference misses the known answer: {mismatch}")
    backend = DeviceBackend(harness, quanta=0)
    try:
        got = run_on(backend)
    except WrongResult as fault:
        return fault.finding(backend.kernel)
    found = judged(got, image(vector.dst), tolerance)
    return found.within("dst").failure(backend.kernel) if found.mismatch else backend.passed(found.bound_used)
