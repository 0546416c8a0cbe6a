"""Real numbers on their way into f16 or bf16."""

from typing import Any

import numpy as np

from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Array


def _float_info(dtype: DataType) -> "np.finfo[Any]":
    if dtype is not DataType.BF16:
        return np.finfo(dtype.numpy_name)
    import ml_dtypes

    return ml_dtypes.finfo(dtype.numpy_name)  # type: ignore[no-untyped-call]


class Narrowed:
    """Right is what some number within the bound rounds to, at nearest with ties to even."""

    def __init__(self, x: Approx, dtype: DataType) -> None:
        self.real, self.error, self.term = x.value, x.error, x.term
        self._info = _float_info(dtype)
        self.spacing = self._spacing(np.abs(x.value))
        rounded = np.rint(x.value / self.spacing) * self.spacing
        self.value = np.where(np.abs(rounded) > float(self._info.max), np.copysign(np.inf, rounded), rounded)

    def _spacing(self, magnitude: Array) -> Array:
        """Between the stored numbers around each magnitude."""
        exponent = np.frexp(np.maximum(magnitude, float(self._info.smallest_normal)))[1]
        return np.asarray(np.ldexp(1.0, exponent - 1 - self._info.nmant))

    def share(self, got: Array) -> Array:
        """How far the real number would have to move to be stored as `got`, as a share of its bound."""
        # Below a power of two the spacing is half of that above, so take the one on the real number's side.
        reach = self._spacing(np.abs(np.nextafter(got, self.real))) / 2
        return np.where(got == self.value, 0.0, np.maximum(np.abs(got - self.real) - reach, 0.0) / self.error)
