"""A model's time on one target: each case's time, as often as the model calls it."""

import heapq
from dataclasses import dataclass, field

from suites.benchdnn import case as benchdnn
from suites.onnx import case as onnx

_KEPT, _KEPT_OF_A_MODEL = 10, 200


@dataclass(slots=True)
class Workload:
    time_us: float = 0.0
    calls: int = 0
    cases: int = 0
    has_counts: bool = False  # Whether any case said how often it is called.
    heaviest: list[tuple[float, int, str]] = field(default_factory=list)  # Each with its calls and its id.

    def add(self, case_id: str, time_us: float) -> None:
        calls = benchdnn.calls_of(case_id) if case_id.startswith("benchdnn/") else onnx.calls_of(case_id)
        self.has_counts |= calls is not None
        calls = 1 if calls is None else calls
        self.time_us += calls * time_us
        self.calls += calls
        self.cases += 1
        kept = _KEPT_OF_A_MODEL if self.has_counts else _KEPT
        self.heaviest = heapq.nlargest(kept, [*self.heaviest, (calls * time_us, calls, case_id)])
