"""The report of `clfarm soak`."""

from typing import TYPE_CHECKING

from rich.console import Console
from rich.text import Text

from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, GOOD, Rows, count, text
from farm.printable import figure

if TYPE_CHECKING:
    from farm.triage.soak import Soak


def print_soak(soak: "Soak", to_stderr: bool) -> None:
    rows: Rows = [["Unit", "results", "mismatches", "failures", "rate"]]
    for each in soak.units:
        rate = text(f"{figure(100 * each.rate)}%" if each.rate else "0", BAD if each.rate else GOOD)
        rows.append(
            [each.unit.id, count(each.results), count(each.mismatches, BAD), count(each.failures, BAD), rate]
        )
    lines = [*cells.columns(rows, "<>>>>"), Text(), *(text(remark, DOUBTFUL) for remark in soak.remarks)]
    lines += [text(f"incomplete: {gap}", DOUBTFUL) for gap in soak.gaps]
    cells.print_lines(
        [*lines, Text.assemble("The soak is ", cells.status(soak.status))], Console(stderr=to_stderr)
    )
