"""A comparison, and a case's history as a sparkline."""

import math
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.text import Text

from farm.analysis.changes import ChangeKind, word_for
from farm.analysis.comparison import RunComparison, TargetPair
from farm.analysis.speed import KernelPair, SpeedChange
from farm.analysis.timeline import Point, Timeline, comparable_times, events
from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, GOOD, HEADING, QUIET, Rows, columns, text
from farm.printable import counted, device_time, figure
from suites.model.case import Outcome
from workers.protocol import FAILURES

_ON_A_TERMINAL = 10  # Changes of each kind, on each device.
_LEAST_RANGE = math.log(1.5)  # Of a sparkline, so that steady times look steady.


def print_comparison(comparison: RunComparison) -> None:
    console = Console()
    cells.print_lines(comparison_lines(comparison, _ON_A_TERMINAL if console.is_terminal else None), console)


def comparison_lines(comparison: RunComparison, most: int | None) -> Iterator[Text]:
    for pair in comparison.pairs:
        yield Text.assemble(text(pair.title, HEADING), f": {pair.compared:,} results compared")
        for section in (_changes(comparison, pair, most), _kernel_changes(pair), _speeds(pair)):
            yield from (Text("  ") + line for line in section)
        yield Text()
    yield from (text(remark, QUIET) for remark in comparison.remarks)
    yield from (text(f"incomplete: {gap}", DOUBTFUL) for gap in comparison.gaps)
    status, counts = comparison.status, comparison.counts
    first, second = comparison.before.run.id, comparison.after.run.id
    parts = [text(f"{counts[kind]:,} {kind}", _style(kind)) for kind in ChangeKind if counts[kind]]
    yield Text.assemble(
        f"The comparison {f'within {first}' if first == second else f'of {first} with {second}'} is ",
        cells.status(status),
        ": ",
        Text(", ").join(parts) or "no change was found",
    )


def _style(kind: ChangeKind | None) -> str:
    return "" if kind is None else BAD if kind.is_worse else GOOD if kind.is_better else DOUBTFUL


def _also(kernels: KernelPair) -> Text:
    if kernels.change == "pick":
        return text(f" (the kernel changed too: it was {kernels.before})", DOUBTFUL)
    return text(" (its code changed too)" if kernels.change else "", DOUBTFUL)


def _changes(comparison: RunComparison, pair: TargetPair, most: int | None) -> Iterator[Text]:
    counts = pair.counts
    for kind in filter(counts.__contains__, ChangeKind):
        label = text(f"{kind} ", _style(kind))
        for change in comparison.changes(pair, kind, most):
            outcomes = f"{word_for(change.before)} → {word_for(change.after)}"
            what = text(f"{change.case}{cells.with_kernel(change.kernels.after)}: {outcomes}")
            yield Text.assemble(label, what, _also(change.kernels))
            if kind.is_worse and change.message:
                yield text(f"  {change.message.splitlines()[0]}", QUIET)
        shifts = [shift for shift in pair.speeds.shifts if shift.kind is kind]
        shifts.sort(key=lambda shift: (not shift.is_whole, -abs(math.log(shift.ratio))))
        yield from (Text.assemble(label, _shift(shift), _also(shift.kernels)) for shift in shifts[:most])
        if most and counts[kind] > most:
            yield text(f"and {counts[kind] - most:,} more {kind}; `| less` or --json has all", QUIET)


def _shift(shift: SpeedChange) -> Text:
    ratio, first = f"{figure(shift.ratio)}x the time", shift.time_pairs[0]
    if len(shift.time_pairs) > 1:
        return text(f"{shift.kernels.after}: {ratio}, over {len(shift.time_pairs):,} cases")
    times = f"{device_time(first.before_us)} → {device_time(first.after_us)}"
    return text(f"{first.case} with {shift.kernels.after}: {times}, {ratio}")


def _name(kernels: KernelPair) -> str:
    if kernels.change == "pick":
        return f"{kernels.before} → {kernels.after}"
    if not kernels.after:
        return "the program"
    return f"{kernels.after} (new source)" if kernels.source_differs else kernels.after


def _kernel_changes(pair: TargetPair) -> Iterator[Text]:
    sample = f", of a sample of one in {pair.stride}" if pair.stride > 1 else ""
    for kernels, count in pair.kernels.most_common():
        yield text(f"kernel changed: {_name(kernels)}, in {counted(count, 'case')}{sample}", DOUBTFUL)
        yield from (Text("  ") + line for line in cells.diff_lines(pair.diffs.get(kernels, ())))


def _speeds(pair: TargetPair) -> Iterator[Text]:
    speeds, noise = pair.speeds, pair.speeds.noise
    if not speeds.geomean:
        return
    rows: Rows = [["Kernel", "cases", "time, after/before", "noise explains"]]
    for shift in sorted((shift for shift in speeds.shifts if shift.is_whole), key=lambda shift: -shift.ratio):
        ratio = text(f"{figure(shift.ratio)}x", _style(shift.kind))
        span = f"{shift.floor:.2f}x to {figure(shift.limit)}x"
        rows.append([_name(shift.kernels), f"{len(shift.time_pairs):,}", ratio, text(span, QUIET)])
    yield from columns(rows, "<>>>")
    yield text(f"Geometric mean of the picks: {figure(speeds.geomean)}x the time")
    if noise.is_measured:
        size = f"{math.expm1(noise.whole.typical):.0%}"
        yield text(
            f"Noise: in {noise.pairs} pairs of like runs, 9 times in 10 differed by under {size}", QUIET
        )
    else:
        yield text("Noise: assumed, since history has too few like perf runs of this device", DOUBTFUL)


def timeline_lines(case_id: str, timelines: Iterable[Timeline]) -> Iterator[Text]:
    yield text(case_id, "bold")
    for title, points in timelines:
        times = comparable_times(points)
        known = [time for time in times if time]
        ends = dict.fromkeys(map(device_time, (min(known), max(known)) if known else ()))
        about = f"  {' to '.join(ends)}".rstrip()
        yield text(title, HEADING)
        yield Text.assemble("  ", sparkline(points, times), text(about, QUIET))
        yield from (Text("  ") + event for event in _events(points))
    yield text(
        "The oldest is first, and higher is slower. ✗ failed, ✓ passed, · did not run, │ new driver", QUIET
    )


def sparkline(points: Sequence[Point], times: Sequence[float | None]) -> Text:
    known = [time for time in times if time] or [1.0]
    low, line = min(known), Text()
    extent = max(_LEAST_RANGE, math.log(max(known) / low))
    for point, time in zip(points, times, strict=True):
        outcome = point.result.finding.outcome
        line.append("│" if point.driver_changed else "", DOUBTFUL)
        if outcome in FAILURES:
            line.append("✗", BAD)
        elif outcome is not Outcome.PASS:
            line.append("·", QUIET)
        else:
            line.append(cells.bar(time, low, extent) if time else "✓", GOOD)
    return line


def _events(points: Sequence[Point]) -> Iterator[Text]:
    for point, event in events(points):
        when = f"{cells.date(point.run.started)}  {point.run.id}  "
        yield Text.assemble(text(when, QUIET), text(event), cells.labels(point.run))
        yield from (Text("  ") + line for line in cells.diff_lines(point.diff))
