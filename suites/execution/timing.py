"""Times a plan that has passed its check."""

import statistics
import time
from collections.abc import Callable

from kernels.runtime.device import RunTime
from suites.model.case import Timing

_WARM_UP_SECONDS = 0.01
_MEASURE_SECONDS = 0.05
_FEWEST_LAPS, _MOST_LAPS = 7, 101


def measure(kernel: str, nbytes: int, run: Callable[[], RunTime], source: str | None = None) -> Timing:
    _laps(run, 1, _WARM_UP_SECONDS)
    laps = _laps(run, _FEWEST_LAPS, _MEASURE_SECONDS)
    low, median, high = statistics.quantiles([lap.time_us for lap in laps], method="inclusive")
    return Timing(
        kernel, median, (high - low) / median, len(laps), nbytes, any(lap.host_clock for lap in laps), source
    )


def _laps(run: Callable[[], RunTime], fewest: int, seconds: float) -> list[RunTime]:
    laps: list[RunTime] = []
    deadline = time.monotonic() + seconds
    while len(laps) < fewest or (len(laps) < _MOST_LAPS and time.monotonic() < deadline):
        laps.append(run())
    return laps
