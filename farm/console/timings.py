"""The tables of a perf run: kernels side by side, by device and shape."""

import itertools
from collections.abc import Iterable, Iterator

from rich.text import Text

from farm.analysis.peaks import Peaks
from farm.console import cells
from farm.console.cells import DOUBTFUL, GOOD, QUIET, Rows, columns, text
from farm.model.records import Result
from farm.model.scoreboard import Scoreboard
from farm.model.workload import Workload
from farm.printable import device_time, figure
from suites.builtin.runtime.case import SpeedCase
from suites.builtin.runtime.speed import Speed
from suites.model.case import Timing
from suites.onnx.case import title_of

_ROWS_ALIGNED = 200  # Results to a table, so that a long run is never held whole.
_MOST_CALLED = 15  # Cases in the summary of a model.
_LONGEST_BAR = 12
_PEAK_NAMES = {Speed.ARITHMETIC: "flops", Speed.MATRIX: "matrix", Speed.COPY: "bytes"}


def timing_lines(
    board: Scoreboard, results: Iterable[Result], most: int | None, peaks: Peaks
) -> Iterator[Text]:
    timed = itertools.islice((result for result in results if result.finding.timings), most)
    while chunk := list(itertools.islice(timed, _ROWS_ALIGNED)):
        yield from (*_by_shape(board, chunk, peaks), Text())
    total = sum(picks.cases for picks in board.picks.values())
    if most is not None and total > most:
        yield from (text(f"and {total - most:,} more in `clfarm show {board.run.id} | less`", QUIET), Text())
    yield from (*_by_kernel(board), Text(), *_by_device(board, peaks), Text())
    for target in board.run.targets:
        if (workload := board.workloads.get(target.number)) and workload.has_counts:
            yield from (*_by_calls(target.title, workload, most and _MOST_CALLED), Text())


def _by_calls(title: str, workload: Workload, most: int | None) -> list[Text]:
    """With a bar for each case, which is full for the one that takes longest."""
    rows: Rows = [["Share", "in all", "calls", "", f"Weighed by their calls, on {title}"]]
    listed = workload.heaviest[:most]

    def add(time_us: float, calls: int, what: str, bar: str = "") -> None:
        share = f"{time_us / (workload.time_us or 1):.0%}"
        rows.append([share, device_time(time_us), f"{calls:,}", bar, what])

    add(workload.time_us, workload.calls, f"all {workload.cases:,} timed cases")
    for time_us, calls, case_id in listed:
        add(time_us, calls, title_of(case_id), "█" * round(_LONGEST_BAR * time_us / (listed[0][0] or 1)))
    if others := workload.cases - len(listed):
        times, counts, _ = zip(*listed, strict=True)
        add(max(0.0, workload.time_us - sum(times)), workload.calls - sum(counts), f"the other {others:,}")
    return columns(rows, ">>><<")


def _by_shape(board: Scoreboard, results: list[Result], peaks: Peaks) -> Iterator[Text]:
    rows: Rows = [
        ["", "Kernel (* is the pick)", "median", "spread", "GFLOP/s", "GB/s", "of peak", "to fastest", ""]
    ]
    for result in results:
        timings = result.finding.timings
        fastest = min(timing.median_us for timing in timings)
        for timing in timings:
            pick = "  *" if timing is timings[0] else ""
            rows.append([pick, timing.kernel, device_time(timing.median_us)])
            rows[-1] += [f"{timing.spread:.0%}", cells.gflops(result.finding.flops, timing.median_us)]
            rows[-1] += [cells.gflops(timing.nbytes, timing.median_us), _share(peaks, result, timing)]
            rows[-1].append(_ratio(timing.median_us / fastest))
            rows[-1].append(text("host clock" if timing.host_clock else "", DOUBTFUL))
    lines = iter(columns(rows, "<<>>>>>><"))
    yield next(lines)
    for result in results:
        yield text(result.case.id, "bold") + text(f" on {board.run.targets[result.target].title}")
        yield from itertools.islice(lines, len(result.finding.timings))


def _by_kernel(board: Scoreboard) -> list[Text]:
    rows: Rows = [["Device", "kernel", "timed", "fastest in", "mean to fastest", "worst"]]
    for target in board.run.targets:
        speeds = sorted((key[1], speed) for key, speed in board.speeds.items() if key[0] == target.number)
        for kernel, speed in [*speeds, ("the selector's pick", board.picks[target.number])] if speeds else []:
            rows.append([target.title, kernel, f"{speed.cases:,}", f"{speed.wins:,}"])
            rows[-1] += [_ratio(speed.mean_ratio), _ratio(speed.worst_ratio)]
    return columns(rows, "<<>>>>")


def _share(peaks: Peaks, result: Result, timing: Timing) -> str:
    found = peaks.share(result.unit, result.finding.flops, timing)
    if not found or result.case.suite == SpeedCase.suite:
        return "-"
    percent = f"{figure(100 * found.share)}%" if found.share >= 1e-4 else "<0.01%"
    return f"{percent} {_PEAK_NAMES[found.of]}"


def _by_device(board: Scoreboard, peaks: Peaks) -> list[Text]:
    rows: Rows = [["Peaks", "launch", "up GB/s", "down GB/s", "copy GB/s", "GFLOP/s", "matrix", "from run"]]
    for unit in {unit.twin_key: unit for unit in board.units}.values():
        if found := peaks.of(unit):
            figures = {speed: cells.gflops(peak.work, peak.time_us) for speed, peak in found.items()}
            if Speed.LAUNCH in found:
                figures[Speed.LAUNCH] = device_time(found[Speed.LAUNCH].time_us)
            runs = ", ".join(sorted({peak.run for peak in found.values()}))
            rows.append([unit.facts.title, *(figures.get(speed, "-") for speed in Speed), text(runs, QUIET)])
    if len(rows) == 1:
        return [text("`clfarm run runtime --mode perf` measures the peaks of these devices", QUIET)]
    return columns(rows, "<>>>>>><")


def _ratio(value: float) -> Text:
    return text(f"{figure(value)}x", GOOD if value == 1 else "")
