"""What each model and driver can do at best, as the runtime suite measured it."""

from collections import defaultdict
from typing import NamedTuple

from farm.history import History
from farm.model.records import Result, Run
from suites.builtin.runtime.case import SPEEDS, SpeedCase
from suites.builtin.runtime.speed import Speed
from suites.model.case import Timing
from suites.model.context import Mode
from suites.model.ordinals import without_ordinal
from workers.protocol import Unit

_RUNS_SEARCHED = 500


class Peak(NamedTuple):
    run: str  # The id of the run that measured it.
    time_us: float
    work: int  # Operations for arithmetic, and else bytes.

    @property
    def rate(self) -> float:
        """The work that is done in one microsecond."""
        return self.work / self.time_us


class Share(NamedTuple):
    share: float
    of: Speed


class Peaks:
    def __init__(self) -> None:
        self._found: defaultdict[tuple[str, str], dict[Speed, Peak]] = defaultdict(dict)

    def of(self, unit: Unit) -> dict[Speed, Peak]:
        return self._found[unit.twin_key]

    def add(self, run: Run, result: Result) -> None:
        """Record a result's peak, unless one of that kind is already known."""
        finding, speed = result.finding, SPEEDS[without_ordinal(result.case.id)]
        if finding.timings:
            best = min(finding.timings, key=lambda timing: timing.median_us)
            work = finding.flops if speed in (Speed.ARITHMETIC, Speed.MATRIX) else best.nbytes
            self.of(result.unit).setdefault(speed, Peak(run.id, best.median_us, work))

    def share(self, unit: Unit, flops: int, timing: Timing) -> Share | None:
        """Return the larger of a timing's shares of the arithmetic peak and of the copy bandwidth."""
        arithmetic = Speed.MATRIX if timing.on_matrix_units else Speed.ARITHMETIC
        peaks, work = self.of(unit), {arithmetic: flops, Speed.COPY: timing.nbytes}
        if not work.keys() <= peaks.keys():
            return None
        return max(Share(done / timing.median_us / peaks[speed].rate, speed) for speed, done in work.items())


def peaks_for(history: History, run: Run) -> Peaks:
    """Return the peaks that the run measured itself, or else the newest ones in history."""

    peaks = Peaks()
    for earlier in (run, *history.runs(_RUNS_SEARCHED)):
        if any(part.request.mode == Mode.PERF and SpeedCase.suite in part.suites for part in earlier.parts):
            for result in history.results_of_cases(earlier, SPEEDS):
                peaks.add(earlier, result)
    return peaks
