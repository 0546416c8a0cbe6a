"""One case through the runs of history, on each device."""

from collections import defaultdict
from collections.abc import Iterable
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
