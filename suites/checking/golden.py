"""Compares results with values that a case brings along, under the case's own tolerance."""

from typing import NamedTuple

import numpy as np

from suites.checking.approx import Array
from suites.checking.audit import MOST


class Comparison(NamedTuple):
    bound_used: float
    mismatch: str = ""


def judged(got: Array, expected: Array, absolute: float, relative: float = 0.0) -> Comparison:
    bound = absolute + relative * np.abs(expected)
    same = (got == expected) | (np.isnan(got) & np.isnan(expected))
    share = np.nan_to_num(np.where(same, 0.0, np.abs(got - expected) / bound), nan=MOST, posinf=MOST)
    if (worst := float(share.max(initial=0.0))) <= 1:
        return Comparison(worst)
    at = np.unravel_index(share.argmax(), share.shape)
    numbers = f"expected {expected[at]:.9g}, got {got[at]:.9g}, tolerance {np.asarray(bound)[at]:.2g}"
    return Comparison(
        min(worst, MOST),
        f"{(share > 1).sum()} of {share.size} elements wrong, the worst at {list(map(int, at))}: {numbers}",
    )
