"""Prints the summary of a run."""

import itertools
import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.text import Text

from farm.analysis.peaks import peaks_for
from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, HEADING, QUIET, Rows, text
from farm.console.curves import curve_lines
from farm.console.dashboard import slowest_cases
from farm.console.matrix import matrix
from farm.console.timings import timing_lines
from farm.history import History
from farm.model.records import Result, Run
from farm.model.scoreboard import Scoreboard, is_running
from farm.model.verdicts import Status
from farm.printable import clock, device_time
from farm.reports.descriptions import (
    baseline_lines,
    change_lines,
    details,
    gate_lines,
    known_lines,
    race_lines,
    red_noun,
    rerun_command,
    shortfalls,
    slowdown_lines,
)
from suites.model.case import Outcome

_FAILURES_ON_A_TERMINAL = 10
_DETAILS_ON_A_TERMINAL = 12
_TIMINGS_ON_A_TERMINAL = 24
_EXCUSES = 5
_UNBOUNDED = 400


def status_word(run: Run, status: Status) -> Text:
    return text("running", DOUBTFUL) if is_running(run) else cells.status(status)


def print_summary(board: Scoreboard, history: History, to_stderr: bool) -> None:
    console = Console(stderr=to_stderr)
    cells.print_lines(summary_lines(board, history, console.width if console.is_terminal else 0), console)


def summary_lines(board: Scoreboard, history: History, terminal_width: int = 0) -> Iterator[Text]:
    run, brief = board.run, bool(terminal_width)
    failures = _failures(board, history.results(run, red_only=True), brief)
    if board.speeds and board.total.red:  # A wrong result matters more than any time.
        yield from (*failures, Text())
    if board.speeds:
        most = _TIMINGS_ON_A_TERMINAL if brief else None
        yield from timing_lines(board, history.results(run), most, peaks_for(history, run))
    if board.curves:
        yield from curve_lines(board.curves, terminal_width or _UNBOUNDED)
    yield from _overview(board, terminal_width or _UNBOUNDED, brief)
    if board.total.red and not board.speeds:
        yield Text()
        yield from failures


def _overview(board: Scoreboard, width: int, brief: bool) -> Iterator[Text]:
    run, has_known = board.run, bool(board.total.excused)
    rows: Rows = [["", "Device", *cells.count_headings(has_known), "device time", "GFLOP/s", "bound used"]]
    for target in run.targets:
        score = board.targets[target.number]
        rows.append(
            [
                text(str(target.number + 1), QUIET),
                cells.clipped(target.title, max(20, width - 58 - 7 * has_known)),
            ]
        )
        rows[-1] += cells.counts(score, has_known)
        used = f"{score.bound_used:.0%}"
        measured = [device_time(score.time_us), cells.gflops(score.flops, score.time_us), used]
        rows[-1] += measured if score.time_us else ["-"] * len(measured)
    sections = (
        [cells.columns(rows, "><".ljust(len(rows[0]), ">")), matrix(board, width, _UNBOUNDED)]
        if run.targets
        else []
    )
    for section in sections + ([slowest_cases(board, 3, width)] if board.slowest else []):
        yield from (*section, Text())

    for (number, outcome, message), times in board.excuses.most_common(_EXCUSES):
        yield text(f"{times:,} {outcome} on {run.targets[number].title}: {message}", QUIET)
    needless = [
        f"{result.finding.listed_at}: {result.case.id} now passes on {run.targets[result.target].title}"
        for result in board.needless_skips
    ]
    for remarks in (run.remarks, needless):
        shown = remarks[:_FAILURES_ON_A_TERMINAL] if brief else remarks
        yield from (text(remark, DOUBTFUL) for remark in shown)
        if len(shown) < len(remarks):
            yield text(f"and {len(remarks) - len(shown):,} more in `clfarm show {run.id} | less`", QUIET)
    for kernel in () if run.request.kernel else sorted(set(run.brought) - board.kernels):
        yield text(f"{kernel} ran on no case; `clfarm explain` says why, and --kernel forces it", DOUBTFUL)
    yield from (text(line, DOUBTFUL) for line in race_lines(board))
    for unit, reason in run.absent.items():
        yield text(f"{unit} was absent: {reason}", DOUBTFUL)
    if board.on_matrix_units:
        yield text(f"Results from matrix units: {board.on_matrix_units:,} of {board.total.done:,}", QUIET)
    if board.noted:
        yield text(f"Passes with a note, in --json, on what they do not prove: {board.noted:,}", QUIET)
    yield from map(text, (*known_lines(board), *gate_lines(board), *change_lines(run)))
    yield from (text(line, BAD if run.gate.fails_on_slower else DOUBTFUL) for line in slowdown_lines(run))
    yield from (text(line, DOUBTFUL) for line in baseline_lines(board))
    for reason in shortfalls(board):
        yield text(f"incomplete: {reason}", DOUBTFUL)
    seconds = (run.finished or time.time()) - run.started
    took = f" in {seconds:.1f} s" if seconds < 60 else f" in {clock(seconds)}"
    counts = cells.outcome_counts(board) or text("no results")
    counts += text(f", {len(run.slowdowns):,} slower", BAD) if run.slowdowns else Text()
    ending = took if run.finished or is_running(run) else ""
    yield Text.assemble(f"Run {run.id} is ", status_word(run, board.status), ": ", counts, ending)


def _failures(board: Scoreboard, failures: Iterable[Result], brief: bool) -> Iterator[Text]:
    noun = red_noun(board)
    if brief and board.total.red > _FAILURES_ON_A_TERMINAL:
        failures = itertools.islice(failures, _FAILURES_ON_A_TERMINAL)
        rest = f"`clfarm show {board.run.id} | less` has all"
        yield text(f"The first {_FAILURES_ON_A_TERMINAL} of {board.total.red:,} {noun}; {rest}", HEADING)
    else:
        yield text(f"{noun.capitalize()}, each with a command that reruns it", HEADING)
    errors: set[str] = set()
    for result in failures:
        kernel = cells.with_kernel(result.finding.kernel)
        yield Text.assemble(text(result.label, BAD), text(f" {result.case.id}{kernel} on {result.unit.id}"))
        lines = list(details(result))
        if result.finding.outcome is Outcome.ERROR:  # One mistake or one build log may serve many cases.
            lines = [f"{lines[0]} (as above)"] if "\n".join(lines) in errors and lines[1:] else lines
            errors.add("\n".join(lines))
        shown = lines[:_DETAILS_ON_A_TERMINAL] if brief else lines
        yield from (text(f"  {line}") for line in shown)
        if len(shown) < len(lines):
            yield text(
                f"  and {len(lines) - len(shown)} more lines in `clfarm show {board.run.id} | less`", QUIET
            )
        yield text(f"  {rerun_command(board.run, result)}", "bold")
