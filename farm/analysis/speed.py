"""Which kernels and cases got slower or faster by more than their device's noise."""

import math
import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec import Struct

from farm.analysis.changes import ChangeKind
from farm.analysis.noise import Cause, Noise, lowered
from suites.model.case import Finding, Timing

# That like runs show a slowdown anywhere. Kernels and cases get half each, and share it out.
_FALSE_ALARM = 0.02
_FEWEST_CONTROLS = 6


class KernelPair(Struct, frozen=True, gc=False):
    """The kernel that ran a case on each side of a comparison."""

    before: str | None
    after: str | None
    source_differs: bool = False

    @classmethod
    def of(cls, before: Finding | Timing, after: Finding | Timing) -> "KernelPair":
        old, new = _code(before), _code(after)
        differs = before.kernel == after.kernel and None not in (old, new) and old != new
        return cls(before.kernel, after.kernel, differs)

    @property
    def change(self) -> str | None:
        if self.before and self.after and self.before != self.after:
            return "pick"
        return "source" if self.source_differs else None


def _code(ran: Finding | Timing) -> str | None:
    """Return what identifies the code: a kernel's source hash, or the build of a user's program."""
    return ran.source or (ran.build if isinstance(ran, Finding) else None)


class TimePair(Struct, frozen=True, gc=False):
    case: str
    before_us: float
    after_us: float
    spread: float  # The wider.

    @property
    def ratio(self) -> float:
        return self.after_us / self.before_us


class SpeedChange(NamedTuple):
    """A kernel's change in time: over all its cases, or in one."""

    kernels: KernelPair
    time_pairs: Sequence[TimePair]
    ratio: float  # The median.
    floor: float  # Noise explains the ratios from here to the next.
    limit: float
    is_whole: bool

    @property
    def kind(self) -> ChangeKind | None:
        if self.ratio > self.limit:
            return ChangeKind.SLOWER
        return ChangeKind.FASTER if self.ratio < self.floor else None


@dataclass(slots=True)
class Speeds:
    """The times and speed changes of one pair of devices."""

    samples: defaultdict[KernelPair, list[TimePair]] = field(default_factory=lambda: defaultdict(list))
    picks: list[float] = field(default_factory=list)  # The logarithm of each case's ratio.
    models: set[str] = field(default_factory=set)
    shifts: list[SpeedChange] = field(default_factory=list)  # For each kernel, and each outlying case.
    noise: Noise = field(default_factory=Noise)
    devices_differ: bool = False
    common_shift: float = 0.0  # The logarithm of the median ratio of the kernels that did not change.

    def add(self, case: str, before: Sequence[Timing], after: Sequence[Timing]) -> bool:
        """Add a case's times. Return False if one pick was timed by the host and one by the device."""
        earlier = {timing.kernel: timing for timing in before}
        pairs = [(earlier[timing.kernel], timing) for timing in after if timing.kernel in earlier]
        if before[0].kernel != after[0].kernel:
            pairs.append((before[0], after[0]))
        for old, new in pairs:
            if self.devices_differ or old.host_clock == new.host_clock:
                times = TimePair(case, old.median_us, new.median_us, max(old.spread, new.spread))
                self.samples[KernelPair.of(old, new)].append(times)
        if is_comparable := self.devices_differ or before[0].host_clock == after[0].host_clock:
            self.picks.append(math.log(after[0].median_us / before[0].median_us))
        return is_comparable

    @property
    def geomean(self) -> float | None:
        return math.exp(statistics.fmean(self.picks)) if self.picks else None


def judge(everything: Sequence[Speeds], noises: Mapping[str, Noise]) -> None:
    """Find the changes on all devices at once, since each further test can give a false alarm."""
    # Kernels whose code changed are few, and are what one asks about. The others do not dilute them.
    tests = Counter(bool(kernels.change) for speeds in everything for kernels in speeds.samples)
    cases = sum(len(time_pairs) for speeds in everything for time_pairs in speeds.samples.values())
    for speeds in everything:
        known = [noises.get(model, Noise()) for model in speeds.models] or [Noise()]
        speeds.noise = max(known, key=lambda noise: (not noise.is_measured, noise.whole.typical))
        unchanged = [samples for kernels, samples in speeds.samples.items() if not kernels.change]
        controls = [times.ratio for samples in unchanged for times in samples]
        if len(controls) >= _FEWEST_CONTROLS and not speeds.devices_differ:
            speeds.common_shift = math.log(statistics.median(controls))
        for kernels, time_pairs in speeds.samples.items():
            chance = _FALSE_ALARM / 2 / tests[bool(kernels.change)]
            speeds.shifts += _shifts(speeds, kernels, time_pairs, chance, _FALSE_ALARM / 2 / cases)


def _shifts(
    speeds: Speeds, kernels: KernelPair, time_pairs: Sequence[TimePair], chance: float, case_chance: float
) -> Iterator[SpeedChange]:
    noise, name = speeds.noise, kernels.after
    ratios = [math.log(times.ratio) for times in time_pairs]
    cause = Cause.CODE if kernels.change else Cause.DEVICE if speeds.devices_differ else Cause.NONE
    limit = noise.limit(name, ratios, chance, cause)
    # A device that was quicker as a whole, as when a load has gone, must not hide new code that is slower.
    upper = lowered(limit, speeds.common_shift) if cause is Cause.CODE else limit
    median = math.exp(statistics.median(ratios))
    whole = SpeedChange(kernels, time_pairs, median, math.exp(-limit), math.exp(upper), True)
    yield whole
    limit = noise.limit(name, [0.0], case_chance, Cause.NONE)
    for times, ratio in zip(time_pairs, ratios, strict=True):
        # Runs that scatter show a disturbance that history could not know of.
        if abs(ratio) > limit and abs(ratio) > (wider := limit + math.log1p(times.spread)):
            single = SpeedChange(kernels, [times], times.ratio, math.exp(-wider), math.exp(wider), False)
            if single.kind is not whole.kind:
                yield single
