"""One case through the runs of history, on each device."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from farm.analysis.sources import source_diff
from farm.analysis.speed import KernelPair
from farm.history import History
from farm.model.records import Result, Run


class Point(NamedTuple):
    run: Run
    result: Result
    driver_changed: bool = False  # Both changes are relative to the point before.
    kernel_changed: str | None = None
    diff: tuple[str, ...] = ()  # Of the kernel's source.

    @property
    def time_us(self) -> float | None:
        return self.result.finding.time_us


class Timeline(NamedTuple):
    title: str
    points: list[Point]  # The oldest first.

    @property
    def ends_in_failure(self) -> bool:
        return self.points[-1].result.has_failed


def timelines(found: Iterable[tuple[Run, Result]], history: History) -> list[Timeline]:
    """Return a timeline for each model. Drivers used side by side, and single units, get their own."""
    ordered = sorted(found, key=lambda pair: pair[0].started)
    drivers: defaultdict[tuple[str, str | None, str], set[str]] = defaultdict(set)
    for run, result in ordered:
        drivers[(*_place(run, result), run.id)].add(result.unit.facts.driver)
    rivalled = {key[:2] for key, some in drivers.items() if len(some) > 1}

    lines: dict[tuple[object, ...], Timeline] = {}
    for run, result in ordered:
        place, facts = _place(run, result), result.unit.facts
        driver = facts.driver if place in rivalled else ""
        title = f"{place[1] or facts.title} {driver}".strip()
        points = lines.setdefault((*place, driver), Timeline(title, [])).points
        last = points[-1].result if points else result
        ran = next((point for point in reversed(points) if point.result.finding.kernel), Point(run, result))
        change = KernelPair.of(ran.result.finding, result.finding).change
        sides = (ran.run, ran.result.case.number), (run, result.case.number)
        diff = (
            source_diff(history, result.case.id, result.finding.kernel, *sides) if change == "source" else ()
        )
        points.append(Point(run, result, not last.unit.facts.has_driver_of(facts), change, diff))
    return sorted(lines.values(), key=lambda line: line.title)


def _place(run: Run, result: Result) -> tuple[str, str | None]:
    return result.unit.facts.model, run.targets[result.target].unit


def comparable_times(points: Sequence[Point]) -> list[float | None]:
    """Return the times to draw. The cold times of check runs are drawn only if there are no perf runs."""
    has_medians = any(point.result.finding.timings for point in points)
    return [point.time_us if point.result.finding.timings or not has_medians else None for point in points]


def events(points: Sequence[Point]) -> Iterator[tuple[Point, str]]:
    """Describe the first point, and each that differs from the one before."""
    for last, point in zip([None, *points], points, strict=False):
        finding, facts = point.result.finding, point.result.unit.facts
        if not last:
            kernel = f" with {finding.kernel}" if finding.kernel else ""
            yield point, f"{finding.outcome}{kernel}, driver {facts.driver}"
            continue
        was, before = last.result.finding.outcome, last.result.unit.facts
        happened = {
            f"{was} → {finding.outcome}": was is not finding.outcome,
            f"driver {before.driver_beside(facts)} → {facts.driver_beside(before)}": point.driver_changed,
            f"the kernel is now {finding.kernel}": point.kernel_changed == "pick",
            f"the code of {finding.kernel or 'the program'} changed": point.kernel_changed == "source",
        }
        if any(happened.values()):
            yield point, ", ".join(event for event, did in happened.items() if did)
