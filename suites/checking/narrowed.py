"""Real numbers on their way into a floating-point type of up to 16 bits."""

import numpy as np

from kernels.descriptors.tensor import DataType
from suites.checking.approx import Approx, Array
from suites.checking.storage import spacing


class Narrowed:
    """Right is what some number within the bound rounds to, at nearest with ties to even."""

    def __init__(self, x: Approx, dtype: DataType) -> None:
        self._dtype, self._error, self._real = dtype, x.error, x.value
        size, highest = np.abs(x.value), dtype.limits[1]
        # All that overflows is taken as the number that would follow the highest.
        self._beyond = highest + float(spacing(np.array(highest), dtype))
        if dtype is DataType.F4_E2M1:  # It saturates.
            self._real, size = x.value.clip(-highest, highest), np.fmin(size, highest)
        elif not size.max(initial=0.0) <= highest:
            self._real, size = x.value.clip(-self._beyond, self._beyond), np.fmin(size, self._beyond)
        self.spacing = spacing(size, dtype)
        self._rounded = np.rint(self._real / self.spacing)
        self._rounded *= self.spacing

    @property
    def value(self) -> Array:
        overflow = np.nan if self._dtype is DataType.F8_E4M3 else np.copysign(np.inf, self._rounded)
        return np.where(np.abs(self._rounded) >= self._beyond, overflow, self._rounded)

    def share(self, got: Array) -> Array:
        """How far the real number would have to move to be stored as `got`, as a share of its bound."""
        share = np.zeros(got.shape)
        if (other := got != self._rounded).any():
            real, error = (np.broadcast_to(array, got.shape)[other] for array in (self._real, self._error))
            stored = got[other].clip(-self._beyond, self._beyond)
            if self._dtype is DataType.F8_E4M3:
                stored = np.where(np.isnan(stored), np.copysign(self._beyond, real), stored)
            # Below a power of two the spacing is half of that above, so take that on the real number's side.
            reach = spacing(np.abs(np.nextafter(stored, real)), self._dtype) / 2
            moved = np.maximum(np.abs(stored - real) - reach, 0.0) / error
            is_right = stored == self._rounded[other]
            if self._dtype is DataType.F4_E2M1:  # NaN becomes its highest number, with either sign.
                is_right |= np.isnan(real) & (np.abs(stored) == self._dtype.limits[1])
            share[other] = np.where(is_right, 0.0, moved)
        return share
