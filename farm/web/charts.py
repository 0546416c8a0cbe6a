"""The data of the dashboard's charts. static/charts.js draws them."""

import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypedDict

from farm.analysis.timeline import Timeline, comparable_times
from farm.history.trends import Night, devices_in
from farm.model.records import Run
from farm.model.scoreboard import Score
from farm.printable import printable
from farm.web import links


class Dot(TypedDict):
    when: str
    value: float | None
    link: str
    driver_change: str


class Chart(TypedDict):
    title: str
    unit: str
    is_logarithmic: bool
    series: list[tuple[str, list[Dot]]]


def _dot(run: Run, value: float | None, driver_change: str = "") -> Dot:
    when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(run.started))
    return Dot(when=when, value=value, link=links.run(run.id), driver_change=printable(driver_change))


def _chart(title: str, unit: str, series: Iterable[tuple[str, list[Dot]]]) -> Chart:
    drawn = [
        (printable(name), dots) for name, dots in series if any(dot["value"] is not None for dot in dots)
    ]
    values = [value for _, dots in drawn for dot in dots if (value := dot["value"]) is not None]
    is_logarithmic = bool(values) and 0 < 10 * min(values) < max(values)
    return Chart(title=title, unit=unit, is_logarithmic=is_logarithmic, series=drawn)


def of_sweeps(nights: Sequence[Night]) -> list[Chart]:
    """A sweep that is still running would show as a dip."""
    finished = [night for night in nights if night.run.finished]

    def by_model(measure: Callable[[Score], float | None]) -> Iterable[tuple[str, list[Dot]]]:
        for model, device in devices_in(finished).items():
            pairs = ((night.run, night.models.get(model)) for night in finished)
            yield device, [_dot(run, measure(own.score), own.driver_change) for run, own in pairs if own]

    minutes = [_dot(night.run, (night.seconds or 0) / 60) for night in finished]
    charts = (
        _chart("Pass rate", "%", by_model(lambda score: score.pass_rate and 100 * score.pass_rate)),
        _chart("Speed of all timed cases", "GFLOP/s", by_model(lambda score: score.gflops)),
        _chart("Duration", "minutes", [("The sweep", minutes)]),
    )
    return [chart for chart in charts if chart["series"]]


def of_case(timelines: Iterable[Timeline]) -> Chart:
    def dots(line: Timeline) -> list[Dot]:
        return [
            _dot(point.run, time_us, point.result.unit.facts.driver if point.driver_changed else "")
            for point, time_us in zip(line.points, comparable_times(line.points), strict=True)
        ]

    return _chart("Device time", "µs", ((line.title, dots(line)) for line in timelines))
