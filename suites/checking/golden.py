"""Compares results with values that a case brings along, under the case's own tolerance."""

from typing import NamedTuple

import numpy as np

from suites.checking.approx import Array
from suites.checking.comparison import MOST
from suites.checking.patterns import Block, diagnose
from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Diagnosis

# NNAPI's absolute and relative tolerances, for f32 and for f16.
STRICT = (1e-5, 5 * 2.0**-23)
LOOSE = (5 * 2.0**-10, 5 * 2.0**-10)


class Deviation(NamedTuple):
    bound_used: float
    mismatch: str = ""
    diagnosis: Diagnosis | None = None

    def within(self, place: str) -> "Deviation":
        return self._replace(mismatch=f"{place}: {self.mismatch}")

    def failure(self, kernel: str | None, more: str = "") -> Finding:
        return Finding(Outcome.FAIL, self.mismatch + more, kernel, self.bound_used, diagnosis=self.diagnosis)


def judged(got: Array, expected: Array, absolute: float, relative: float = 0.0) -> Deviation:
    bound = absolute + relative * np.abs(expected)
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    share = np.nan_to_num(np.where(same, 0.0, np.abs(got - expected) / bound), nan=MOST, posinf=MOST)
    if (worst := float(share.max(initial=0.0))) <= 1:
        return Deviation(worst)
    at = np.unravel_index(share.argmax(), share.shape)
    numbers = f"expected {expected[at]:.9g}, got {got[at]:.9g}, tolerance {np.asarray(bound)[at]:.2g}"
    axes = [f"axis {axis}" for axis in range(share.ndim)]
    block = Block(axes, expected, got, bound, share, is_integer=not relative and absolute % 1 == 0)
    where = f"{(share > 1).sum()} of {share.size} elements wrong, the worst at {list(map(int, at))}"
    return Deviation(min(worst, MOST), f"{where}: {numbers}", diagnose(block))
