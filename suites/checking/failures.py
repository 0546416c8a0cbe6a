"""The ways in which a kernel that ran to its end can be wrong."""

from typing import Any

from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Diagnosis, Pattern
from suites.model.digests import Checked


class WrongResult(Exception):
    def __init__(self, message: str, **fields: Any) -> None:
        """`fields` are those of its finding."""
        super().__init__(message)
        self._fields = fields

    def finding(self, kernel: str | None = None) -> Finding:
        return Finding(Outcome.FAIL, str(self), kernel, checked=Checked.REFERENCE, **self._fields)


class Mismatch(WrongResult):
    """An output is outside its bound."""

    def __init__(self, message: str, bound_used: float, diagnosis: Diagnosis) -> None:
        super().__init__(message, diagnosis=diagnosis, bound_used=bound_used)


class StrayLoad(WrongResult):
    """A kernel read outside a tensor."""

    def __init__(self, message: str) -> None:
        super().__init__(message, diagnosis=Diagnosis(Pattern.OUTSIDE_BUFFER))


class StrayStore(WrongResult):
    """A kernel wrote where it must not, or did not where it must."""

    def __init__(self, message: str, pattern: Pattern = Pattern.OUTSIDE_BUFFER) -> None:
        # Oclgrind, too, needs a new process after faults, since it falls silent after many.
        is_stray = pattern is not Pattern.NEVER_WRITTEN
        super().__init__(message, diagnosis=Diagnosis(pattern), memory_fault=is_stray)
