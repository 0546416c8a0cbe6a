"""One frame of the live console, drawn to fit any terminal."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich.text import Text

from farm.console import cells
from farm.console.cells import BAD, DOUBTFUL, GOOD, HEADING, QUIET, Rows, clipped, columns, count, text
from farm.console.matrix import matrix
from farm.model.scoreboard import Score, Scoreboard
from farm.model.targets import unit_titles
from farm.printable import clock, device_time, figure
from farm.reports.descriptions import red_noun
from workers.protocol import Heartbeat, Unit, UnitState

_STATE_STYLES = {UnitState.BUSY: GOOD, UnitState.IDLE: QUIET, UnitState.STARTING: DOUBTFUL}
_LONG_CASE_SECONDS = 5
_MOST_SLOWEST = 8


class LiveState(NamedTuple):
    """What the live console shows beside the scoreboard."""

    elapsed: float
    members: Sequence[tuple[Unit, Heartbeat]]
    rates: Mapping[str, float]  # Results a second, of late, by unit.
    seconds_left: float | None
    trouble: str = ""


def frame(board: Scoreboard, live: LiveState, width: int, height: int) -> list[Text]:
    lines = _progress(board, live, width)
    failures, slowest = len(board.newest_failures), min(len(board.slowest), _MOST_SLOWEST)
    wants = [1 + len(live.members), 1 + len(board.run.suites)]
    wants += [1 + 2 * failures if failures else 0, 1 + slowest if slowest else 0]
    heights, spacious = _share(wants, height - len(lines))
    sections = (
        _devices(board, live, width, heights[0]),
        matrix(board, width, heights[1]) if heights[1] else [],
        _failures(board, width, heights[2]),
        slowest_cases(board, heights[3] - 1, width) if heights[3] else [],
    )
    for section, lines_given in zip(sections, heights, strict=True):
        if lines_given:
            lines += [Text(), *section[:lines_given]] if spacious else section[:lines_given]
    return [clipped(line, width) for line in lines[:height]]


def _share(wants: Sequence[int], room: int) -> tuple[list[int], bool]:
    """Share the lines among the sections. Also return whether there is room for gaps between them."""
    spacious = room >= min(30, sum(min(want, 7) + 1 for want in wants if want))
    room -= sum(map(bool, wants)) if spacious else 0
    heights = [0] * len(wants)
    while room > 0 and heights != list(wants):
        for section in (0, 2, 1, 3, 0, 2, 1):
            step = 1 if heights[section] else 2  # A heading is no use alone.
            if heights[section] < wants[section] and room >= step:
                heights[section] += step
                room -= step
        if room == 1 and all(given in (0, want) for given, want in zip(heights, wants, strict=True)):
            break
    return heights, spacious


def _progress(board: Scoreboard, live: LiveState, width: int) -> list[Text]:
    run, total = board.run, board.total
    elapsed = clock(live.elapsed)
    name = text(f"clfarm {run.id}  ", "bold")
    sources = cells.tail(run.request.subject, width - name.cell_len - len(elapsed) - 2)
    title = Text.assemble(name, text(sources))
    title = Text.assemble(title, " " * max(2, width - title.cell_len - len(elapsed)), elapsed)

    left = "" if live.seconds_left is None else f"  {clock(live.seconds_left)} left"
    share = total.done / max(1, run.expected)
    rate = figure(sum(live.rates.values()))
    figures = f"  {total.done:,}/{run.expected:,}  {int(100 * share)}%  {rate}/s{left}"
    length = max(10, width - len(figures))
    done = int(length * share)
    red = min(done, -(-length * total.red // max(1, run.expected)))
    bar = Text.assemble(("━" * (done - red), GOOD), ("━" * red, BAD), ("─" * (length - done), QUIET), figures)
    return [title, bar, text(live.trouble, BAD) if live.trouble else cells.outcome_counts(board)]


def _devices(board: Scoreboard, live: LiveState, width: int, height: int) -> list[Text]:
    members = list(live.members)
    titles = unit_titles([unit for unit, _ in members])
    scores = {unit: board.units.get(unit, Score()) for unit, _ in members}
    hidden: list[tuple[Unit, Heartbeat]] = []
    if len(members) >= height:
        # Those that need a look come first: unhealthy, red, or long on one case.
        members.sort(key=lambda m: (m[1].is_healthy, -scores[m[0]].red, not _is_long(m[1])))
        members, hidden = members[: max(0, height - 2)], members[max(0, height - 2) :]

    alignments = "><<>>>>>" if width >= 100 else "><<>>>"
    rows: Rows = [["", "Device", "state", "pass", "red", "cases/s", "other", "GFLOP/s"]]
    for unit, heartbeat in members:
        score = scores[unit]
        column = next((target.number + 1 for target in board.run.targets if target.takes(unit)), "")
        state = text(f"{heartbeat.phase or heartbeat.state:<5}", _STATE_STYLES.get(heartbeat.state, BAD))
        rate = figure(live.rates.get(unit.id, 0.0))
        rows.append([text(str(column), QUIET), clipped(titles[unit], width // 4 + 2), state])
        rows[-1] += [count(score.passed, GOOD), count(score.red, BAD), rate]
        rows[-1] += [count(score.other, DOUBTFUL), cells.gflops(score.flops, score.time_us)]
    rows = [row[: len(alignments)] for row in rows]
    room = width - columns(rows, alignments)[0].cell_len - 2
    rows[0].append("case")
    for row, (_, heartbeat) in zip(rows[1:], members, strict=True):
        row.append(_doing(heartbeat, room))
    lines = columns(rows, alignments + "<")
    if hidden:
        states = Counter(heartbeat.state.value for _, heartbeat in hidden)
        states["with red results"] = sum(scores[unit].red > 0 for unit, _ in hidden)
        parts = ", ".join(f"{number} {state}" for state, number in states.items() if number)
        lines.append(text(f"and {len(hidden)} more: {parts}", QUIET))
    return lines


def _is_long(heartbeat: Heartbeat) -> bool:
    return heartbeat.state is UnitState.BUSY and heartbeat.seconds >= _LONG_CASE_SECONDS


def _doing(heartbeat: Heartbeat, width: int) -> Text:
    if heartbeat.problem:
        return text(heartbeat.problem, BAD)
    age = f"{clock(heartbeat.seconds)} " if _is_long(heartbeat) else ""
    return Text.assemble((age, DOUBTFUL), text(cells.tail(heartbeat.case, width - len(age)), QUIET))


def _failures(board: Scoreboard, width: int, height: int) -> list[Text]:
    lines = [text(f"Newest {red_noun(board)} ({board.total.red:,} in all)", HEADING)]
    for result in list(board.newest_failures)[: height // 2]:
        where = clipped(board.run.targets[result.target].title, width // 4)
        start = Text.assemble(text(result.label, BAD), " ", where, " ")
        lines.append(start + text(cells.tail(result.case.id, width - start.cell_len)))
        lines.append(text(f"  {result.finding.message[:width]}", QUIET))
    return lines


def slowest_cases(board: Scoreboard, number: int, width: int) -> list[Text]:
    total = board.total
    spent, speed = device_time(total.time_us), cells.gflops(total.flops, total.time_us)
    rows: Rows = [["Slowest", "GFLOP/s", "", f"(all cases: {spent} of device time, {speed} GFLOP/s)"]]
    for result in board.slowest[:number]:
        time_us = result.finding.time_us or 0.0
        speed, column = cells.gflops(result.finding.flops, time_us), text(str(result.target + 1), QUIET)
        rows.append([device_time(time_us), speed, column, text(cells.tail(result.case.id, width - 24))])
    return columns(rows, ">>><")
