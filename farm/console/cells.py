"""Numbers and names as cells, and cells as aligned lines."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.text import Text

from farm.model.records import Result, Verdict
from farm.model.scoreboard import Scoreboard
from farm.printable import printable
from suites.model.case import Outcome

GOOD, BAD, DOUBTFUL, QUIET, HEADING = "green", "bold red", "yellow", "dim", "bold cyan"

_OUTCOME_STYLES = dict.fromkeys((Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT, Outcome.ERROR), BAD)

TableCell = Text | str


def text(content: str, style: str = "") -> Text:
    return Text(printable(content).replace("\t", " ").replace("\n", " "), style)


def count(number: int, style: str = "") -> Text:
    return text(f"{number:,}", style if number else QUIET)


def figure(value: float) -> str:
    """About three digits, and no exponent."""
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"


def device_time(microseconds: float) -> str:
    unit, size = ("s", 1e6) if microseconds >= 1e6 else ("ms", 1e3) if microseconds >= 1e3 else ("µs", 1)
    return f"{figure(microseconds / size)} {unit}"


def gflops(flops: int, microseconds: float | None) -> str:
    if not (flops and microseconds):
        return "-"
    return figure(speed) if (speed := flops / microseconds / 1000) >= 0.01 else "<0.01"


def clock(seconds: float) -> str:
    minutes, whole = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{whole:02}" if minutes >= 60 else f"{minutes}:{whole:02}"


def tail(content: str, width: int) -> str:
    """The end of a case's id says most about it."""
    return content if len(content) <= width else "…" + content[len(content) - max(0, width - 1) :]


def label(result: Result) -> Text:
    """What to call a red result."""
    return text(result.finding.outcome if result.verdict is Verdict.NEW_FAILURE else result.verdict, BAD)


def outcome_counts(board: Scoreboard) -> Text:
    parts = [
        text(
            f"{number:,} {outcome}",
            GOOD if outcome is Outcome.PASS else _OUTCOME_STYLES.get(outcome, DOUBTFUL),
        )
        for outcome in Outcome
        if (number := board.outcomes[outcome])
    ]
    line = Text(", ").join(parts)
    for verdict in Verdict:
        if verdict not in (Verdict.OK, Verdict.NEW_FAILURE) and (number := board.verdicts[verdict]):
            line += text(f" ({number:,} {verdict})", BAD if verdict.is_red else DOUBTFUL)
    return line


def columns(rows: Sequence[Sequence[TableCell]], alignments: str) -> list[Text]:
    """Lines, of which the first is a heading. `alignments` has < or > for each column."""
    cells = [[text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows]
    widths = [max(row[column].cell_len for row in cells) for column in range(len(alignments))]
    lines = []
    for row in cells:
        padded = [
            Text.assemble(" " * (width - cell.cell_len), cell)
            if alignment == ">"
            else Text.assemble(cell, " " * (width - cell.cell_len))
            for cell, width, alignment in zip(row, widths, alignments, strict=True)
        ]
        lines.append(Text("  ").join(padded))
        lines[-1].rstrip()
    lines[0].stylize(HEADING)
    return lines


def clipped(content: TableCell, width: int) -> Text:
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
