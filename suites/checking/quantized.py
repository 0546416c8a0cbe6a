"""Real numbers on their way into an integer type."""

import math

import numpy as np
from numpy.typing import NDArray

from kernels.descriptors.tensor import DataType, Rounding
from suites.checking.approx import Approx, Array, Mask, strict


def to_integers(real: Array, rounding: Rounding) -> Array:
    if rounding is Rounding.NEAREST_AWAY:
        return np.asarray(np.copysign(np.floor(np.abs(real) + 0.5), real))
    return np.asarray(np.floor(real) if rounding is Rounding.DOWN else np.rint(real))


class Quantized:
    """saturate(round(x) + zero). NaN is stored as 0, whatever the zero point.

    Within its bound of a jump, either side is right. With a bound of 0, a tie must round as defined.
    """

    def __init__(self, x: Approx, rounding: Rounding, dtype: DataType, zero: Array | float = 0) -> None:
        self._zero, self._rounding, self._limits = zero, rounding, dtype.limits
        self.real = x.value
        if not math.isfinite(x.value.sum()):
            self.real, self._zero = np.nan_to_num(x.value), np.where(np.isnan(x.value), 0.0, zero)
        self.error = np.asarray(x.error if x.doubt is None else np.where(x.doubt, np.inf, x.error))
        self.low = self.high = self.value = self._stored(self.real)
        if self.error.any():
            self.low, self.high = self._stored(self.real - self.error), self._stored(self.real + self.error)

    def _stored(self, real: Array) -> Array:
        integers = to_integers(real, self._rounding)
        integers += self._zero
        return np.asarray(integers.clip(*self._limits))

    @property
    def doubtful(self) -> int:
        """How many may round either way. Numbers so large that f32 gives them no fraction do not count."""
        either = self.low != self.high
        return int(np.count_nonzero(np.abs(self.value[either]) < 2**23)) if either.any() else 0

    @property
    def is_unsaturated(self) -> Mask:
        return np.asarray((self.value > self._limits[0]) & (self.value < self._limits[1]))

    @property
    def is_informative(self) -> Mask:
        """Where a wrong kernel is unlikely to store the right number."""
        return np.asarray(self.is_unsaturated & (self.value != 0))

    def share(self, got: Array) -> Array:
        """How far the real number would have to move to be stored as `got`, as a share of its bound."""
        if (got == self.value).all():
            return np.zeros(got.shape)
        centre = got - self._zero + (0.5 if self._rounding is Rounding.DOWN else 0.0)
        share = np.maximum(np.abs(self.real - centre) - 0.5, 0.0) / self.error
        allowed: Mask = (self.low <= got) & (got <= self.high)
        share = np.where(allowed, np.fmin(share, 1.0), np.where(share > 1.0, share, np.inf))
        return np.where(got == self.value, 0.0, share)


def wrapped(integers: NDArray[np.int64]) -> Approx:
    """The lower 32 bits, as int32 arithmetic leaves them."""
    return strict(np.asarray(integers).astype(np.int32).astype(np.float64))


def integers_of(x: Approx) -> NDArray[np.int64]:
    return np.asarray(x.value).astype(np.int64)
