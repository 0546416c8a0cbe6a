"""Formats numbers and names as table cells, and lays cells out as lines."""

import math
import time
from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from farm.model.records import Run, Verdict
from farm.model.scoreboard import Score, Scoreboard
from farm.model.verdicts import Status
from farm.printable import figure, printable
from suites.model.case import Outcome
from workers.protocol import FAILURES

GOOD, BAD, DOUBTFUL, QUIET, HEADING = "green", "bold red", "yellow", "dim", "bold cyan"

_STYLES = {Outcome.PASS: GOOD, **dict.fromkeys(FAILURES, BAD)}
_STATUS_STYLES = {Status.GREEN: "bold green", Status.RED: BAD, Status.INCOMPLETE: "bold yellow"}
_BARS = "▁▂▃▄▅▆▇█"

Rows = list[list[Text | str]]  # The first row holds the headings.


def text(content: str, style: str = "") -> Text:
    return Text(printable(content).replace("\t", " ").replace("\n", " "), style)


def count(number: int, style: str = "") -> Text:
    return text(f"{number:,}", style if number else QUIET)


def count_headings(has_known: bool) -> list[str]:
    return ["pass", "red", *["known"] * has_known, "other"]


def counts(score: Score, has_known: bool) -> list[Text]:
    known = [count(score.excused, DOUBTFUL)] * has_known
    return [count(score.passed, GOOD), count(score.red, BAD), *known, count(score.not_run, DOUBTFUL)]


def gflops(flops: int, microseconds: float | None) -> str:
    if not (flops and microseconds):
        return "-"
    return figure(speed) if (speed := flops / microseconds / 1000) >= 0.01 else "<0.01"


def date(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))


def labels(run: Run) -> Text:
    """Each with a space ahead of it."""
    return text("".join(f" {key}={value}" for key, value in run.request.labels.items()), QUIET)


def tail(content: str, width: int) -> str:
    """Shorten text from the left, since the end of a case's id says most about it."""
    return content if len(content) <= width else "…" + content[len(content) - max(0, width - 1) :]


def bar(value: float, low: float, extent: float) -> str:
    """Draw a value on a log scale that starts at `low`. `extent` is the logarithm of the scale's range."""
    return _BARS[round(math.log(value / low) / extent * (len(_BARS) - 1))]


def status(status: Status) -> Text:
    return text(status.name.lower(), _STATUS_STYLES[status])


def with_kernel(name: str | None) -> str:
    return f" with {name}" if name else ""


def diff_lines(diff: Iterable[str]) -> list[Text]:
    return [text(line.expandtabs(4), {"+": GOOD, "-": "red"}.get(line[:1], QUIET)) for line in diff]


def outcome_counts(board: Scoreboard) -> Text:
    found = {outcome: number for outcome in Outcome if (number := board.outcomes[outcome])}
    parts = [text(f"{found[outcome]:,} {outcome}", _STYLES.get(outcome, DOUBTFUL)) for outcome in found]
    line = Text(", ").join(parts)
    for verdict in Verdict:
        if verdict not in (Verdict.OK, Verdict.NEW_FAILURE) and (number := board.verdicts[verdict]):
            line += text(f" ({number:,} {verdict})", BAD if verdict.is_red else DOUBTFUL)
    return line


def columns(rows: Sequence[Sequence[Text | str]], alignments: str) -> list[Text]:
    """Lay rows out as lines. `alignments` has < or > for each column.

    rich's Table is too slow here: the coordinator draws the live console, and perf tables have no limit.
    """
    cells = [[text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(row[column].cell_len for row in cells) for column in range(len(alignments))]
    lines = []
    for row in cells:
        parts: list[Text | str] = []
        for cell, width, alignment in zip(row, widths, alignments, strict=True):
            padding = " " * (width - cell.cell_len)
            parts += (padding, cell, "  ") if alignment == ">" else (cell, padding, "  ")
        lines.append(Text.assemble(*parts))
        lines[-1].rstrip()
    lines[0].stylize(HEADING)
    return lines


def clipped(content: Text | str, width: int) -> Text:
    cell = text(content) if isinstance(content, str) else content.copy()
    cell.truncate(max(1, width), overflow="ellipsis")
    return cell


def print_lines(lines: Iterable[Text], console: Console | None = None) -> None:
    """Lines are never wrapped, so that a command among them can be pasted."""
    console = console or Console()
    for line in lines:
        if console.is_terminal:
            console.print(line, soft_wrap=True)
        else:
            print(line.plain, file=console.file)
