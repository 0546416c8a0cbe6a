"""What fuzzing and sanitizing both give to a run."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from farm.model.request import Request, Selection
from farm.scheduler.case_list import CaseList
from farm.scheduler.workload import Workload
from suites.model.case import Entry
from suites.model.context import Context


@dataclass(slots=True)
class Additions:
    workloads: list[Workload] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    def add(self, request: Request, context: Context, entries: Sequence[Entry]) -> None:
        if entries:
            self.workloads.append(Workload(request, context, CaseList(Selection(), entries=entries)))

    def joined(self, other: "Additions") -> "Additions":
        return Additions(
            self.workloads + other.workloads, self.remarks + other.remarks, self.gaps + other.gaps
        )
