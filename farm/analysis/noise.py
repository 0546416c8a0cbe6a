"""How much a device's times differ between like runs, and so how large a change must be to count.

All sizes are logarithms of a ratio of two times. docs/design/timing.md gives the method.
"""

import itertools
import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Self

from farm.history import History
from farm.history.columns import Columns
from farm.model.records import Run
from suites.model.case import Outcome
from suites.model.context import Mode

SEARCHED = 1000  # So many of the latest runs are searched for calibration runs.
_RUNS = 13  # So many calibration runs are used for each device.
_RESULTS = 5_000  # So many results of each run are read.
_FEWEST_PAIRS = 5  # Of runs, for a model's noise to count as measured, and likewise a kernel's.
_DISTURBED = 2.0  # Times the usual difference.

_LEAST = math.log(1.05)
_LEAST_UNMEASURED = math.log(1.25)
# The typical differences that are assumed until one is measured. On a busy CPU a short launch gets all its
# threads in one run, and a single one in the next. But new code is likelier to be slow than unlucky.
_ASSUMED, _ASSUMED_OF_NEW_CODE = math.log(1.6), math.log(1.15)

Ratios = list[tuple[str, list[float]]]  # Each kernel's ratios in one pair of like runs.


class Cause(Enum):
    """What differs between the sides. A change that has a cause needs less proof."""

    NONE = auto()
    DEVICE = auto()  # Or its driver.
    CODE = auto()


class Band(NamedTuple):
    typical: float = 0.0  # Nine times in ten, a case differs by less.
    drift: float = 0.0  # The standard deviation of the median of a kernel's cases.
    drifts: int = 0  # How many medians that is of.

    @classmethod
    def of(cls, samples: Sequence[Sequence[float]]) -> Self:
        # One first run, with cold caches and clocks, must not blind the next dozen comparisons.
        means = [statistics.fmean(map(abs, ratios)) for ratios in samples]
        if max(means) > _DISTURBED * statistics.median(means):
            samples = [ratios for index, ratios in enumerate(samples) if index != means.index(max(means))]
        sizes = sorted(abs(ratio) for ratios in samples for ratio in ratios)
        # From the mean size, which one disturbed run moves less than it does a mean square.
        drift = math.sqrt(math.pi / 2) * statistics.fmean(abs(statistics.median(some)) for some in samples)
        return cls(sizes[len(sizes) * 9 // 10], drift, len(samples))

    def limit(self, cases: int, chance: float) -> float:
        return max(_tail(self.typical, cases, chance), _student(chance, self.drifts) * self.drift)


@dataclass(frozen=True, slots=True)
class Noise:
    """The noise in the times of one device model."""

    pairs: int = 0  # The number of pairs of like runs that it was measured in.
    whole: Band = field(default_factory=Band)
    kernels: Mapping[str | None, Band] = field(default_factory=dict)  # Those that were often timed.

    @classmethod
    def of(cls, pairs: Sequence[Ratios]) -> Self:
        by_kernel: defaultdict[str, list[list[float]]] = defaultdict(list)
        for kernel, some in itertools.chain(*pairs):
            by_kernel[kernel].append(some)
        return cls(
            len(pairs),
            Band.of([some for _, some in itertools.chain(*pairs)]),
            {name: Band.of(samples) for name, samples in by_kernel.items() if len(samples) >= _FEWEST_PAIRS},
        )

    @property
    def is_measured(self) -> bool:
        return self.pairs >= _FEWEST_PAIRS

    def limit(self, kernel: str | None, ratios: Sequence[float], chance: float, cause: Cause) -> float:
        """Return the limit that the median ratio exceeds with that `chance` if nothing has changed."""
        root, middle = math.sqrt(len(ratios)), statistics.median(ratios)
        scatter = sum(abs(ratio - middle) for ratio in ratios) / max(1, len(ratios) - 1)
        limits = [_LEAST, _student(chance, max(2, len(ratios) - 1)) * scatter / root]
        if self.is_measured:
            own = self.kernels.get(kernel, self.whole)
            bands = [own, self.whole] if cause is Cause.NONE else [own]
            limits += [band.limit(len(ratios), chance) for band in bands]
        else:
            typical = _ASSUMED_OF_NEW_CODE if cause is Cause.CODE else _ASSUMED
            limits += [_LEAST_UNMEASURED, _tail(typical, len(ratios), chance)]
        return max(limits)


def lowered(limit: float, common_shift: float) -> float:
    """Lower a limit when the unchanged kernels got faster by `common_shift`, whose noise is assumed."""
    return max(_LEAST, min(limit, common_shift + max(limit, _LEAST_UNMEASURED)))


def _tail(typical: float, cases: int, chance: float) -> float:
    """Return the limit for the median of so many cases, assuming that times have an exponential tail."""
    return typical * math.log10(0.5 / chance) / math.sqrt(cases)


def _student(chance: float, freedom: int) -> float:
    """The upper quantile of Student's t, by the first terms of its Cornish-Fisher series."""
    z = -statistics.NormalDist().inv_cdf(chance)
    return z + (z**3 + z) / (4 * freedom) + (5 * z**5 + 16 * z**3 + 3 * z) / (96 * freedom**2)


def is_timed(run: Run) -> bool:
    return any(part.request.mode is Mode.PERF for part in run.parts)


def calibration_runs(runs: Iterable[Run], before: Run, after: Run) -> list[Run]:
    """Choose the perf runs from which to measure noise, oldest first. `after` is not among them."""
    timed = {run.id: run for run in (*runs, before) if is_timed(run) and run.id != after.id}
    nearest = sorted(timed.values(), key=lambda run: abs(run.started - after.started))
    found: dict[str, Run] = {}
    for model in _models(before) | _models(after):
        alike = [other for other in nearest if not model or _models(other) & {model, None}]
        found |= {run.id: run for run in alike[:_RUNS]}
    return sorted(found.values(), key=lambda run: run.started)


def _models(run: Run) -> set[str | None]:
    """Return the models that the run targets. None stands for any model."""
    return {target.unit.split(":")[-2] if target.unit else target.model for target in run.targets}


def measure(history: History, runs: Sequence[Run]) -> dict[str, Noise]:
    """Measure each model's noise from successive times of the same case, code, model and driver."""
    pairs: defaultdict[str, defaultdict[str, Ratios]] = defaultdict(lambda: defaultdict(list))
    last: dict[tuple[object, ...], float] = {}
    for run in runs:
        ratios: defaultdict[tuple[str, str, str | None], list[float]] = defaultdict(list)
        for samples, rest, time_us in _times(Columns(history, run)):
            if earlier := last.get(key := (*samples, *rest)):
                ratios[samples].append(math.log(time_us / earlier))
            last[key] = time_us
        for (model, kernel, _), some in ratios.items():
            pairs[model][run.id].append((kernel, some))
    return {model: Noise.of(list(some.values())) for model, some in pairs.items()}


def _times(columns: Columns) -> Iterator[tuple[tuple[str, str, str | None], tuple[object, ...], float]]:
    run = columns.run
    # A power of two, so that runs of nearly one size sample the same cases.
    ids = columns.ids(stride=1 << (run.expected // _RESULTS).bit_length())
    for target in run.targets:
        for number, unit, finding in columns.findings(target.number, list(ids)):
            for timing in finding.timings if finding.outcome is Outcome.PASS else ():
                # A run that recorded no fingerprints identifies its code by the hash of its context.
                facts, code = unit.facts, timing.source or run.part_of(number).context
                rest = (facts.driver, ids[number], code, timing.host_clock)
                yield (facts.model, timing.kernel, target.unit), rest, timing.median_us
