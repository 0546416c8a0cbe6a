"""One case through the runs of history, on each device."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from farm.analysis.speed import KernelPair
from farm.model.records import Result, Run


class Point(NamedTuple):
    run: Run
    result: Result
    driver_changed: bool = False  # Both changes are relative to the point before.
    kernel_changed: str | None = None

    @property
    def time_us(self) -> float | None:
        return self.result.finding.time_us


class Timeline(NamedTuple):
    title: str
    points: list[Point]  # The oldest first.


def timelines(found: Iterable[tuple[Run, Result]]) -> list[Timeline]:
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
        findings = (point.result.finding for point in reversed(points))
        ran = next((finding for finding in findings if finding.kernel), result.finding)
        kernel_changed = KernelPair.of(ran, result.finding).change
        points.append(Point(run, result, last.unit.facts.driver != facts.driver, kernel_changed))
    return sorted(lines.values(), key=lambda line: line.title)


def _place(run: Run, result: Result) -> tuple[str, str | None]:
    return result.unit.facts.model, run.targets[result.target].unit
