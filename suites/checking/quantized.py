"""Real numbers on their way into an integer type."""

import math

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Rounding
from suites.checking.approx import Approx, Array


def rounded(real: Array, rounding: Rounding) -> Array:
    if rounding is Rounding.NEAREST_AWAY:
        return np.asarray(np.copysign(np.floor(np.abs(real) + 0.5), real))
    return np.asarray(np.floor(real) if rounding is Rounding.DOWN else np.rint(real))


class Quantized:
    """saturate(round(scale * x) + zero). Within its bound of a jump, either side is right."""

    def __init__(self, x: Approx, scale: float, zero: int, rounding: Rounding, dtype: DataType) -> None:
        scaled = x * scale
        # Where the arithmetic is exact there is no doubt, so a tie must round as defined.
        exact = (np.asarray(x.error) == 0) & (scaled.value.astype(np.float32) == scaled.value)
        self.real = scaled.value
        self.error = np.where(exact, 0.0, scaled.error)
        self._zero, self._rounding, self._limits = zero, rounding, dtype.limits
        self.value = self._store(self.real)
        self.low, self.high = self._store(self.real - self.error), self._store(self.real + self.error)

    def _store(self, real: Array) -> Array:
        whole = rounded(real, self._rounding)
        return np.asarray((whole + self._zero if self._zero else whole).clip(*self._limits))

    @property
    def doubtful(self) -> int:
        """How many may round either way."""
        return int(np.count_nonzero(self.low != self.high))

    @property
    def above_floor(self) -> Array:
        """How far each real number lies above a whole one; NaN where it saturates or is in doubt."""
        clear = (self.low == self.high) & (self.value > self._limits[0]) & (self.value < self._limits[1])
        return np.where(clear, self.real - np.floor(self.real), np.nan)

    def share(self, got: Array) -> Array:
        """How far the real number would have to move to be stored as `got`, as a share of its bound."""
        if (got == self.value).all():
            return np.zeros(got.shape)
        centre = got - self._zero + (0.5 if self._rounding is Rounding.DOWN else 0.0)
        share = np.maximum(np.abs(self.real - centre) - 0.5, 0.0) / self.error
        allowed: NDArray[np.bool_] = (self.low <= got) & (got <= self.high)
        share = np.where(allowed, np.fmin(share, 1.0), np.where(share > 1.0, share, np.inf))
        return np.where(got == self.value, 0.0, share)


class Whole(Quantized):
    """saturate(round(x)), for an x whose bound is 0 wherever it is exact. NaN is stored as 0."""

    def __init__(self, x: Approx, rounding: Rounding, dtype: DataType) -> None:
        self._zero, self._rounding, self._limits = 0, rounding, dtype.limits
        self.real = x.value if math.isfinite(x.value.sum()) else np.nan_to_num(x.value)
        self.error = np.asarray(x.error if x.doubt is None else np.where(x.doubt, np.inf, x.error))
        self.low = self.high = self.value = self._store(self.real)
        if self.error.any():
            self.low, self.high = self._store(self.real - self.error), self._store(self.real + self.error)

    @property
    def telling(self) -> NDArray[np.bool_]:
        return np.asarray((self.value != 0) & (self.value > self._limits[0]) & (self.value < self._limits[1]))

    @property
    def doubtful(self) -> int:
        """Numbers so large that f32 gives them no fraction have none to round either way."""
        either = self.low != self.high
        return int(np.count_nonzero(np.abs(self.value[either]) < 2**23)) if either.any() else 0
