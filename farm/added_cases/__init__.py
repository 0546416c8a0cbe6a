"""The cases that `--fuzz` and `--sanitize` add to a run, before it is stored."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from farm.model.records import Part, Run
from farm.runs.launcher import Launcher
from farm.scheduler.workload import Workload


def begin(launcher: Launcher, run: Run, workloads: Sequence[Workload], fuzz_file: Path) -> Run:
    """Store a new run with all its cases. What fuzzing finds also goes into `fuzz_file`."""
    if not any(workload.request.fuzz or workload.request.sanitize for workload in workloads):
        return launcher.begin(run, workloads)
    from farm.added_cases.fuzzing import fuzzed
    from farm.added_cases.sanitizing import sanitized

    additions = fuzzed(launcher, run, workloads, fuzz_file)
    additions = additions.joined(
        sanitized(launcher, _with_parts(run, additions.workloads), additions.workloads)
    )
    run = launcher.begin(_with_parts(run, additions.workloads), additions.workloads)
    remarks, gaps = (*additions.remarks, *run.remarks), (*run.gaps, *additions.gaps)
    return launcher.history.update(replace(run, remarks=remarks, gaps=gaps))


def _with_parts(run: Run, workloads: Sequence[Workload]) -> Run:
    return replace(run, parts=tuple(Part(request=workload.request) for workload in workloads))
