"""Gives a perf run its verdict on speed. A kernel that seems slower is timed again before it counts."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from farm.analysis import noise
from farm.analysis.speed import TimePair
from farm.analysis.suspects import Suspect, baselines, suspects
from farm.model.records import PlannedCase, Run, Slowdown
from farm.model.request import Spread
from farm.runs.launcher import Launcher, new_run
from farm.runs.scratch import Interrupted, with_scratch_history
from farm.scheduler.workload import FixedCases, Workload
from kernels.errors import FarmError
from suites.model.data_sets import USUAL
from suites.model.ordinals import without_ordinal

_RETIMINGS = 3
_RETIMED_CASES = 9  # Of one kernel.
_EARLIER_RUNS = 60


def with_slowdowns(launcher: Launcher, run: Run) -> Run:
    """A sweep always gets the verdict, and another run if it has `--against` or `--fail-on slower`."""
    if not (noise.is_timed(run) and (run.schedule or run.gate.against or run.gate.fails_on_slower)):
        return run
    try:
        recent = [
            other for other in launcher.lookup.recent(noise.SEARCHED) if other.finished and other.id != run.id
        ]
        if not (earlier := _earlier(launcher, run, recent)):
            return replace(
                run, remarks=(*run.remarks, "no earlier perf run is like this one, so no speed was judged")
            )
        calibration = launcher.lookup.copied(noise.calibration_runs(recent, earlier[0], run))
        found = suspects(launcher.history, run, earlier, noise.measure(launcher.history, calibration))
        return replace(run, slowdowns=tuple(_confirmed(launcher, run, found)))
    except FarmError as error:
        problem = f"its speed could not be judged: {error}"
        if run.gate.fails_on_slower:
            return replace(run, gaps=(*run.gaps, problem))
        return replace(run, remarks=(*run.remarks, problem))


def _earlier(launcher: Launcher, run: Run, recent: Sequence[Run]) -> list[Run]:
    """The runs to compare it with, the latest first. Those that the baselines need are copied here."""
    if run.gate.against:
        against = launcher.history.get(run.gate.against)
        if not (against and noise.is_timed(against)):
            raise FarmError(f"run {run.gate.against} did not have --mode perf")
        return [against]
    alike = [other for other in recent if noise.is_timed(other) and other.schedule == run.schedule]
    alike = [other for other in alike if run.schedule or other.request.selection == run.request.selection]
    earlier = [other for other in alike if other.started < run.started][:_EARLIER_RUNS]
    needed = [earlier[place] for window in baselines(earlier) for place in window]
    if len(launcher.lookup.copied(needed)) < len(needed):
        raise FarmError("the earlier runs cannot be had")
    return earlier


def _confirmed(launcher: Launcher, run: Run, found: Sequence[Suspect]) -> Iterator[Slowdown]:
    """A disturbance only adds time, so each case counts with its best. One quick round clears a suspect."""
    best = {(s.target.number, t.case, s.change.kernels.after): t.after_us for s in found for t in _sample(s)}

    def ratio(suspect: Suspect) -> float:
        target, kernel = suspect.target.number, suspect.change.kernels.after
        return statistics.median(
            best[target, times.case, kernel] / times.before_us for times in _sample(suspect)
        )

    for _ in range(_RETIMINGS):
        for key, time_us in _timed_again(launcher, run, found) if found else ():
            best[key] = min(time_us, best.get(key, time_us))
        found = [suspect for suspect in found if ratio(suspect) > suspect.change.limit]
    for suspect in sorted(found, key=ratio, reverse=True):
        change = suspect.change
        yield Slowdown(
            target=suspect.target.number,
            kernel=change.kernels.after or "the program",
            cases=len(change.time_pairs),
            example=max(_sample(suspect), key=lambda times: times.ratio).case,
            ratio=ratio(suspect),
            limit=change.limit,
            since=suspect.since.id,
            is_drift=suspect.is_drift,
            cause=suspect.cause,
        )


def _sample(suspect: Suspect) -> Sequence[TimePair]:
    ordered = sorted(suspect.change.time_pairs, key=lambda times: times.ratio)
    return ordered[:: -(-len(ordered) // _RETIMED_CASES)]


def _timed_again(
    launcher: Launcher, run: Run, found: Sequence[Suspect]
) -> Iterator[tuple[tuple[int, str, str | None], float]]:
    """Each case on the unit that first timed it. Yields the times by target, case and kernel."""
    history, wanted = launcher.history, {(s.target.number, t.case) for s in found for t in _sample(s)}
    groups: defaultdict[tuple[int, int, str], list[PlannedCase]] = defaultdict(
        list
    )  # By part, target and unit.
    for result in history.results_of_cases(run, {without_ordinal(case) for _, case in wanted}):
        if (result.target, result.case.id) in wanted:
            number = result.case.number
            key = run.part_of(number).first, result.target, result.unit.id
            groups[key] += history.cases(run, range(number, number + 1))
    workloads = []
    for (first, _, unit), cases in groups.items():
        part = run.part_of(first)
        request = replace(part.request, devices=(unit,), within=(), require={}, spread=Spread.UNIT, repeat=1)
        context = replace(history.context_of(part), data=USUAL)
        workloads.append(Workload(replace(request, sanitize=False), context, FixedCases(cases)))
    with with_scratch_history(launcher) as scratch:
        again = scratch.begin(new_run(workloads[0].request, launcher.address, workloads), workloads)
        if (again := scratch.coordinate(again).run).gaps:
            raise Interrupted(f"the suspects were not timed again: {again.gaps[0]}")
        targets = {part.first: target for part, (_, target, _) in zip(again.parts, groups, strict=True)}
        for result in scratch.history.results(again):
            target = targets[again.part_of(result.case.number).first]
            yield from (((target, result.case.id, t.kernel), t.median_us) for t in result.finding.timings)
