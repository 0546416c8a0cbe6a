"""Times a plan that has passed its check."""

import statistics
import time
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from kernels.runtime.device import RunTime
from suites.model.case import Finding, Harness, Timing

_WARM_UP_SECONDS = 0.01
_MEASURE_SECONDS = 0.05
_FEWEST_RUNS, _MOST_RUNS = 7, 101
CROWDED = "timed while other cases ran on the same device or cores"


def timed(finding: Finding, harness: Harness, measure_all: Callable[[], Iterable[Timing]]) -> Finding:
    """The finding with its timings, of which the first is the pick's.

    They are taken with the device alone.
    """
    with harness.alone() as is_alone:
        timings = tuple(measure_all())
    notes = finding.notes if is_alone else (*finding.notes, CROWDED)
    return replace(finding, time_us=timings[0].median_us, timings=timings, notes=notes)


def measure(kernel: str, nbytes: int, run: Callable[[], RunTime], source: str | None = None) -> Timing:
    _repeat(run, 1, _WARM_UP_SECONDS)
    runs = _repeat(run, _FEWEST_RUNS, _MEASURE_SECONDS)
    low, median, high = statistics.quantiles([each.time_us for each in runs], method="inclusive")
    host_clock = any(each.host_clock for each in runs)
    return Timing(kernel, median, (high - low) / median, len(runs), nbytes, host_clock, source)


def _repeat(run: Callable[[], RunTime], fewest: int, seconds: float) -> list[RunTime]:
    runs: list[RunTime] = []
    deadline = time.monotonic() + seconds
    while len(runs) < fewest or (len(runs) < _MOST_RUNS and time.monotonic() < deadline):
        runs.append(run())
    return runs
