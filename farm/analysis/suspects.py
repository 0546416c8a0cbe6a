"""Finds the kernels of a perf run that seem slower than in earlier ones: at once, or by slow drift."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm.analysis.changes import ChangeKind
from farm.analysis.noise import Noise
from farm.analysis.speed import SpeedChange, Speeds, judge
from farm.history import History
from farm.history.columns import Columns
from farm.history.previous_sweeps import counterparts
from farm.model.records import Run, Target
from kernels.devices import DeviceFacts
from suites.model.case import Outcome, Timing

_WINDOW = 3  # Runs whose median is a baseline.
_DRIFT_RUNS = (14, 60)  # How far back the further baselines lie.

_Timed = dict[str, tuple[DeviceFacts, Sequence[Timing]]]  # By case.


class Suspect(NamedTuple):
    target: Target
    change: SpeedChange
    since: Run
    is_drift: bool
    cause: str


def baselines(earlier: Sequence[Run]) -> list[range]:
    """The places in `earlier`, which has the latest first, of the runs of each baseline."""
    ends = dict.fromkeys(min(len(earlier), back) for back in _DRIFT_RUNS)
    older = [range(end - _WINDOW, end) for end in ends if end >= 2 * _WINDOW]
    return [range(min(_WINDOW, len(earlier))), *older]


def suspects(
    history: History, run: Run, earlier: Sequence[Run], noises: Mapping[str, Noise]
) -> list[Suspect]:
    """Of one kernel on one target, only those of the latest baseline that shows any."""
    now = {target: _timed(history, run, [target]) for target in run.targets}
    found: dict[tuple[int, str | None], list[Suspect]] = {}
    for window in baselines(earlier):
        compared = {
            target: _compared(history, target, now[target], earlier, window) for target in run.targets
        }
        judge([speeds for speeds, _ in compared.values()], noises)
        new = defaultdict(list)
        for target, (speeds, cause) in compared.items():
            for change in (change for change in speeds.shifts if change.kind is ChangeKind.SLOWER):
                why = {
                    "source": "its source changed",
                    "pick": f"it took the place of {change.kernels.before}",
                }
                reasons = "; ".join(filter(None, (why.get(change.kernels.change or ""), cause)))
                suspect = Suspect(target, change, earlier[window.start], window.start > 0, reasons)
                new[target.number, change.kernels.after].append(suspect)
        found = new | found
    return [suspect for some in found.values() for suspect in some]


def _compared(
    history: History, target: Target, now: _Timed, earlier: Sequence[Run], window: range
) -> tuple[Speeds, str]:
    """With what is known to have changed on the device. A reported slowdown starts a new baseline."""
    reported: dict[str, int] = {}  # The place of the latest run that did so, by kernel.
    for place, run in enumerate(earlier[: window.stop]):
        numbers = {each.number for each in counterparts(target, run.targets)}
        for slowdown in (each for each in run.slowdowns if each.target in numbers):
            reported.setdefault(slowdown.kernel, place)
    runs = {
        place: _timed(history, earlier[place], counterparts(target, earlier[place].targets))
        for place in window
    }
    speeds, cause = Speeds(), ""
    for case, (device, timings) in now.items():
        past = {place: timed[case] for place, timed in runs.items() if case in timed}
        past = {place: each for place, each in past.items() if each[0].model == device.model}
        if before := list(_medians({place: own for place, (_, own) in past.items()}, reported)):
            latest = past[min(past)]
            # Where the pick has no baseline, another kernel must not pass for it.
            has_pick = before[0].kernel == latest[1][0].kernel
            if after := timings if has_pick else [t for t in timings if t.kernel == before[0].kernel]:
                speeds.add(case, before, after)
            speeds.models.add(device.model)
            if not device.has_driver_of(latest[0]):
                speeds.devices_differ = True
                old, new = latest[0].driver_beside(device), device.driver_beside(latest[0])
                cause = f"the driver went from {old} to {new}"
    return speeds, cause


def _medians(past: Mapping[int, Sequence[Timing]], reported: Mapping[str, int]) -> Iterator[Timing]:
    """Each kernel's latest timing with the median of its times, in the order of the latest run."""
    by_kernel = defaultdict(list)
    for place, timings in past.items():
        for timing in timings:
            if place <= reported.get(timing.kernel, place):
                by_kernel[timing.kernel].append(timing)
    for own in by_kernel.values():
        alike = [timing.median_us for timing in own if timing.host_clock == own[0].host_clock]
        yield replace(own[0], median_us=statistics.median(alike))


def _timed(history: History, run: Run, targets: Sequence[Target]) -> _Timed:
    columns = Columns(history, run)
    ids = columns.ids() if targets else {}
    return {
        ids[number]: (unit.facts, finding.timings)
        for target in targets
        for number, unit, finding in columns.findings(target.number, list(ids))
        if finding.timings and finding.outcome is Outcome.PASS
    }
