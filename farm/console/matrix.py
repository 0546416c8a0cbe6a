"""The suite-by-device matrix."""

from collections.abc import Sequence
from functools import partial
from itertools import starmap

from rich.text import Text

from farm.console.cells import BAD, DOUBTFUL, GOOD, QUIET, Rows, clipped, columns, text
from farm.model.records import Target
from farm.model.scoreboard import Score, Scoreboard
from farm.model.verdicts import Status
from farm.reports.matrix_cell import matrix_cell

_LONGEST_SUITE = 28


def count_cell(score: Score, total: int, brief: bool = False) -> Text:
    if not total:
        return Text()
    cell = matrix_cell(score, total)
    style = {Status.GREEN: GOOD, Status.RED: BAD}.get(cell.status, QUIET if score.done < total else DOUBTFUL)
    return text(cell.brief if brief else cell.text, style)


def _glyph(score: Score, total: int) -> Text:
    if score.red:
        return Text("✗", BAD)
    if not total:
        return Text(" ")
    if score.done < total:
        return Text("·▁▂▃▄▅▆▇"[-(-7 * score.done // total)], QUIET)
    return Text("✓", GOOD) if score.passed or score.excused else Text("-", DOUBTFUL)


def matrix(board: Scoreboard, width: int, height: int) -> list[Text]:
    """Draw counts if they fit, or else one character for each target. Red rows are dropped last."""
    run, targets = board.run, board.run.targets
    if not targets:
        return []
    suites, heading = list(run.suites), "Suite"
    if len(suites) >= height:

        def urgency(suite: str) -> tuple[bool, bool]:
            scores = scores_of(board, suite, targets)
            done, total = sum(score.done for score, _ in scores), sum(due for _, due in scores)
            return not any(score.red for score, _ in scores), not 0 < done < total

        heading = f"Suite ({height - 1} of {len(suites)})"
        suites = sorted(sorted(suites, key=urgency)[: height - 1])
    names = [clipped(suite, _LONGEST_SUITE) for suite in suites]
    room = width - max([len(heading), *(name.cell_len for name in names)])
    each = room // len(targets) - 2
    most = max(run.suites.values(), default=0)
    widest = matrix_cell(Score(done=most, excused=most), most)
    if each >= len(widest.brief):
        count = partial(count_cell, brief=each < len(widest.text))
        rows: Rows = [[heading, *(clipped(f"{t.number + 1} {t.title}", each) for t in targets)]]
        for suite, name in zip(suites, names, strict=True):
            rows.append([name, *starmap(count, scores_of(board, suite, targets))])
        return columns(rows, "<" * (1 + len(targets)))

    shown, ruler = _fitting(board, targets, room - 2)
    rows = [[heading, ruler]]
    for suite, name in zip(suites, names, strict=True):
        rows.append([name, Text().join(starmap(_glyph, scores_of(board, suite, shown)))])
    return columns(rows, "<<")


def scores_of(board: Scoreboard, suite: str, targets: Sequence[Target]) -> list[tuple[Score, int]]:
    """Return each target's score in the suite, with the number of results that are due."""
    return [(board.cells[suite, t.number], board.run.share(t.number, suite)) for t in targets]


def _fitting(board: Scoreboard, targets: Sequence[Target], room: int) -> tuple[Sequence[Target], str]:
    if len(targets) <= room:
        return targets, "".join(f"{first:<5}" for first in range(1, len(targets) + 1, 5))[:room].rstrip()
    scores = board.targets
    worst = sorted(targets, key=lambda target: (-scores[target.number].red, scores[target.number].done))
    return worst[: max(1, room)], f"the worst {room} of {len(targets)} devices"
