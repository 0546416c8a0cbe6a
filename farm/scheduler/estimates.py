"""Guesses how long a case keeps an executor, well enough to tell the few large ones from the rest."""

from functools import lru_cache

from suites.catalog import parse_case
from suites.model.case import Lowered

MOST_ESTIMATED = 2000  # Of a target's cases. Each costs its coordinator about 0.15 ms.
# The cost of filling and checking on one core.
_SECONDS_FOR_A_BYTE, _SECONDS_FOR_A_FLOP = 15e-9, 5e-11


@lru_cache(maxsize=MOST_ESTIMATED)  # Targets have the same cases.
def estimate(case_id: str) -> float:
    """Return the seconds that a case will take, or 0 if it will not run or its id does not tell."""
    try:
        case = parse_case(case_id)
        return sum(
            _SECONDS_FOR_A_BYTE * sum(tensor.nbytes for tensor in operation.tensors.values())
            + _SECONDS_FOR_A_FLOP * operation.flops
            for operation in (case.operations() if isinstance(case, Lowered) else ())
        )
    except Exception:  # Its executor meets the same, and makes a result of it. The run must go on.
        return 0.0
