"""The ways in which a kernel that ran to its end can be wrong."""

from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Diagnosis, Pattern


class WrongResult(Exception):
    def __init__(
        self, message: str, diagnosis: Diagnosis, bound_used: float | None, memory_fault: bool
    ) -> None:
        super().__init__(message)
        self.diagnosis, self.bound_used, self._memory_fault = diagnosis, bound_used, memory_fault

    def finding(self, kernel: str | None, source: str | None = None) -> Finding:
        return Finding(
            Outcome.FAIL,
            str(self),
            kernel,
            self.bound_used,
            diagnosis=self.diagnosis,
            source=source,
            memory_fault=self._memory_fault,
        )


class Mismatch(WrongResult):
    """An output is outside its bound."""

    def __init__(self, message: str, bound_used: float, diagnosis: Diagnosis) -> None:
        super().__init__(message, diagnosis, bound_used, memory_fault=False)


class StrayStore(WrongResult):
    """A kernel wrote where it must not, or did not where it must."""

    def __init__(self, message: str, pattern: Pattern = Pattern.OUTSIDE_BUFFER) -> None:
        # Oclgrind, too, needs a new process after faults, since it falls silent after many.
        super().__init__(message, Diagnosis(pattern), None, memory_fault=pattern is not Pattern.NEVER_WRITTEN)
