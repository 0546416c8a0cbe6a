"""A model's time on one target: each case's time, as often as the model calls it."""

import heapq
from dataclasses import dataclass, field

_KEPT = 10


@dataclass(slots=True)
class Workload:
    time_us: float = 0.0
    calls: int = 0
    cases: int = 0
    has_counts: bool = False  # Whether any case said how often it is called.
    heaviest: list[tuple[float, int, str]] = field(default_factory=list)  # Each with its calls and its id.

    def add(self, case_id: str, calls: int | None, time_us: float) -> None:
        self.has_counts |= calls is not None
        calls = 1 if calls is None else calls
        self.time_us += calls * time_us
        self.calls += calls
        self.cases += 1
        self.heaviest = heapq.nlargest(_KEPT, [*self.heaviest, (calls * time_us, calls, case_id)])
