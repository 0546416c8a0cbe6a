"""The running totals of a run, from which the console and the summary are drawn."""

import heapq
import itertools
import math
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from msgspec import Struct, field
from msgspec.structs import replace

from farm.model.records import Result, Run, Verdict
from farm.model.verdicts import Status, exit_status
from farm.model.workload import Workload
from suites.model.case import Outcome
from suites.model.expectations import KnownFailure
from workers.host.device_discovery import host_name
from workers.processes import is_alive
from workers.protocol import Unit

TOTALS_FORMAT = 2  # Rises when `Totals` or its meaning changes. Those of another format are worked out again.

_PLAIN_PASS = (Outcome.PASS, Verdict.OK)
_KEPT = 50
_KEPT_CURVES = 600
_KEPT_EXCUSES = 10_000


@dataclass(slots=True)
class Score:
    done: int = 0
    passed: int = 0
    red: int = 0
    flops: int = 0  # Summed over the cases that have a time.
    time_us: float = 0.0
    bound_used: float = 0.0  # The most, among passes.
    excused: int = 0  # By a baseline or a flake list.
    fixed: int = 0  # Red results that pass.

    @classmethod
    def of(cls, counts: Mapping[tuple[Outcome, Verdict], int]) -> Self:
        passed = counts.get(_PLAIN_PASS, 0)
        excused = sum(count for (_, verdict), count in counts.items() if verdict.is_excused)
        red = sum(count for (_, verdict), count in counts.items() if verdict.is_red)
        return cls(
            sum(counts.values()),
            passed,
            red,
            excused=excused,
            fixed=counts.get((Outcome.PASS, Verdict.FIXED), 0),
        )

    def add(self, result: Result) -> None:
        finding = result.finding
        self.done += 1
        if (finding.outcome, result.verdict) == _PLAIN_PASS:
            self.passed += 1
            if finding.bound_used and finding.bound_used > self.bound_used:
                self.bound_used = finding.bound_used
        else:
            self.red += result.verdict.is_red
            self.excused += result.verdict.is_excused
            self.fixed += result.verdict is Verdict.FIXED
        if finding.time_us:
            self.flops += finding.flops
            self.time_us += finding.time_us

    def absorb(self, other: "Score") -> None:
        self.done += other.done
        self.passed += other.passed
        self.red += other.red
        self.flops += other.flops
        self.time_us += other.time_us
        self.bound_used = max(self.bound_used, other.bound_used)
        self.excused += other.excused
        self.fixed += other.fixed

    @property
    def other(self) -> int:
        return self.done - self.passed - self.red

    @property
    def not_run(self) -> int:
        """The others that are not excused: unsupported, invalid, skipped, or allowed to be unimplemented."""
        return self.other - self.excused

    @property
    def pass_rate(self) -> float | None:
        """Among the cases that ran. A known failure is no pass, and its fix is one."""
        return (self.passed + self.fixed) / ran if (ran := self.done - self.not_run) else None

    @property
    def gflops(self) -> float | None:
        return self.flops / self.time_us / 1000 if self.flops and self.time_us else None


@dataclass(slots=True)
class KernelSpeed:
    """One kernel's times on one target, each as a ratio to the fastest kernel's for the same case."""

    cases: int = 0
    wins: int = 0
    worst_ratio: float = 1.0
    log_sum: float = 0.0

    def add(self, ratio: float) -> None:
        self.cases += 1
        self.wins += ratio == 1
        self.worst_ratio = max(self.worst_ratio, ratio)
        self.log_sum += math.log(ratio)

    @property
    def mean_ratio(self) -> float:
        """The geometric mean of the ratios."""
        return math.exp(self.log_sum / self.cases)


class Totals(Struct, frozen=True, kw_only=True):
    """All that a scoreboard holds, as history keeps it."""

    total: Score
    units: list[tuple[Unit, Score]]
    targets: dict[int, Score]
    cells: dict[tuple[str, int], Score]
    outcomes: dict[Outcome, int]
    verdicts: dict[Verdict, int]
    kernels: set[str | None]
    simulated: set[str | None] = set()
    passed_kernels: set[str] = set()
    speeds: dict[tuple[int, str], KernelSpeed] = field(name="races")
    picks: dict[int, KernelSpeed]
    workloads: dict[int, Workload] = {}
    excuses: dict[tuple[int, Outcome, str], int]
    reasons: dict[KnownFailure, int] = {}
    needless_skips: list[Result]
    curves: list[Result]
    noted: int
    on_matrix_units: int = 0
    newest_failures: list[Result]
    builds: dict[tuple[str | None, str, str], dict[str, set[str]]]
    slowest: list[tuple[float, int, Result]]


_TALLIES = (
    *"units targets cells outcomes verdicts kernels simulated passed_kernels".split(),
    *"speeds picks workloads excuses reasons builds".split(),
)
_RESULT_LISTS = ("needless_skips", "curves", "newest_failures")


class Scoreboard:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.total = Score()
        self.units: defaultdict[Unit, Score] = defaultdict(Score)
        self.targets: defaultdict[int, Score] = defaultdict(Score)
        self.cells: defaultdict[tuple[str, int], Score] = defaultdict(Score)  # By suite and target.
        self.outcomes: Counter[Outcome] = Counter()
        self.verdicts: Counter[Verdict] = Counter()
        self.kernels: set[str | None] = set()  # Those that were tried.
        self.simulated: set[str | None] = set()  # The kernels and the suites that Oclgrind has judged.
        self.passed_kernels: set[str] = set()  # Those that passed some case, if the run has a budget.
        self.speeds = defaultdict[tuple[int, str], KernelSpeed](KernelSpeed)  # By target and kernel.
        self.picks = defaultdict[int, KernelSpeed](KernelSpeed)  # The selector's picks, by target.
        self.workloads = defaultdict[int, Workload](Workload)  # By target.
        self.excuses: Counter[tuple[int, Outcome, str]] = Counter()  # Why green cases did not run, by target.
        self.reasons: Counter[KnownFailure] = Counter()  # Of the results that a list excuses.
        self.needless_skips: list[Result] = []  # Listed, and passing.
        self.curves: list[Result] = []  # Those with a loss curve.
        self.noted = 0  # Results with a note on what they do not prove.
        self.on_matrix_units = 0  # Results of kernels that declare them.
        self.newest_failures: deque[Result] = deque(maxlen=_KEPT)
        # The units that ran each build, by program, model and driver.
        self.builds: defaultdict[tuple[str | None, str, str], dict[str, set[str]]] = defaultdict(dict)
        self._slowest: list[tuple[float, int, Result]] = []
        self.restored = 0  # Results that came from `Totals`.

    def totals(self) -> Totals:
        special: dict[str, Any] = {
            "units": list(self.units.items()),
            "slowest": [
                (time_us, serial, _without_data(result)) for time_us, serial, result in self._slowest
            ],
            **{name: list(map(_without_data, getattr(self, name))) for name in _RESULT_LISTS},
        }
        return Totals(**{name: getattr(self, name) for name in Totals.__struct_fields__} | special)

    def restore(self, totals: Totals) -> None:
        """Fill an empty scoreboard."""
        self.total, self.restored, self.noted = totals.total, totals.total.done, totals.noted
        self._slowest, self.on_matrix_units = totals.slowest, totals.on_matrix_units
        for name in _TALLIES:
            getattr(self, name).update(getattr(totals, name))
        for name in _RESULT_LISTS:
            getattr(self, name).extend(getattr(totals, name))

    def add_all(self, results: Iterable[Result]) -> None:
        """Count results. Those of one batch are mostly alike, and are then counted together."""
        for (suite, target, unit, outcome, verdict), alike in itertools.groupby(results, _likeness):
            score, is_plain = Score(), (outcome, verdict) == _PLAIN_PASS
            for result in alike:
                score.add(result)
                self._note(result, self.total.done + score.done)
                if not is_plain or result.finding.listed_at:
                    self._note_unusual(result)
            for total in (self.total, self.units[unit], self.targets[target], self.cells[suite, target]):
                total.absorb(score)
            self.outcomes[outcome] += score.done
            self.verdicts[verdict] += score.done

    def _note(self, result: Result, serial: int) -> None:
        finding = result.finding
        self.kernels.add(finding.kernel)
        if finding.also_passed:
            self.kernels.update(finding.also_passed)
        if result.unit.facts.kind == "simulator" and finding.outcome in (Outcome.PASS, Outcome.FAIL):
            self.simulated.update((finding.kernel, *finding.also_passed, result.case.suite))
        if self.run.gate.budget and finding.outcome is Outcome.PASS:
            self.passed_kernels.update((finding.kernel or "").split("+"), finding.also_passed)
        if finding.notes:
            self.noted += 1
        self.on_matrix_units += finding.on_matrix_units
        for attempt in result.attempts:
            if build := attempt.finding.build:
                program, facts = self.run.part_of(result.case.number).request.program, attempt.unit.facts
                self.builds[program, facts.model, facts.driver].setdefault(build, set()).add(attempt.unit.id)
        if finding.curve and len(self.curves) < _KEPT_CURVES:
            self.curves.append(result)
        if timings := finding.timings:
            fastest = min(timing.median_us for timing in timings)
            self.picks[result.target].add(timings[0].median_us / fastest)
            self.workloads[result.target].add(result.case.id, timings[0].median_us)
            for timing in timings:
                self.speeds[result.target, timing.kernel].add(timing.median_us / fastest)
        if time_us := finding.time_us:
            if len(self._slowest) < _KEPT:
                heapq.heappush(self._slowest, (time_us, serial, result))
            elif time_us >= self._slowest[0][0]:
                heapq.heapreplace(self._slowest, (time_us, serial, result))

    def _note_unusual(self, result: Result) -> None:
        finding = result.finding
        if result.verdict.is_red:
            self.newest_failures.appendleft(result)
        elif finding.known and result.verdict.is_excused:
            self.reasons[finding.known.reason] += 1
        elif finding.listed_at:
            self.needless_skips += [result] if finding.outcome is Outcome.PASS else []
        elif finding.outcome is not Outcome.PASS and not result.verdict.is_excused:
            excuse = (result.target, finding.outcome, finding.message)
            if excuse in self.excuses or len(self.excuses) < _KEPT_EXCUSES:
                self.excuses[excuse] += 1

    def build_remarks(self) -> list[str]:
        """Describe each program of which twins ran different builds. Other models may need their own."""
        remarks = []
        for (program, _, _), builds in self.builds.items():
            if len(builds) > 1:
                are_twins = len(set().union(*builds.values())) > 1
                places = (f"{b[:12]} on {', '.join(sorted(units))}" for b, units in sorted(builds.items()))
                who = "twins ran" if are_twins else "one unit ran"
                remarks.append(f"{who} different builds of {program}: {'; '.join(places)}")
        return remarks

    @property
    def unchecked_for_races(self) -> list[str]:
        """The user's kernels and Python tests that ran, and not under Oclgrind."""
        passed = {suite for (suite, _), score in self.cells.items() if score.passed}
        brought = (self.kernels & set(self.run.brought)) | {s for s in passed if s.startswith("python/")}
        return sorted(name.removeprefix("python/") for name in brought - self.simulated if name)

    @property
    def slowest(self) -> list[Result]:
        return [result for *_, result in sorted(self._slowest, reverse=True)]

    @property
    def status(self) -> Status:
        return status_of(self.run, self.total)


def _without_data(result: Result) -> Result:
    return replace(result, case=replace(result.case, data=None))


def _likeness(result: Result) -> tuple[str, int, Unit, Outcome, Verdict]:
    attempt = result.attempts[result.decisive]
    return result.case.suite, result.target, attempt.unit, attempt.finding.outcome, result.verdict


def status_of(run: Run, total: Score) -> Status:
    complete = run.finished is not None and not run.gaps and total.done + run.left_out == run.expected
    slower = len(run.slowdowns) if run.gate.fails_on_slower else 0
    return exit_status(total.red + slower, total.passed + total.excused, complete)


def status_name(run: Run, total: Score) -> str:
    return "running" if is_running(run) else status_of(run, total).name.lower()


def is_running(run: Run) -> bool:
    """Return whether the run is unfinished and, as far as this machine can tell, has a coordinator."""
    if run.finished is not None or not run.pid:
        return False
    return run.host != host_name() or is_alive(run.pid)
