"""Shows a run while it goes on: a live console on a terminal, and plain lines elsewhere."""

import time
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live

from farm.console import cells
from farm.console.dashboard import LiveState, frame
from farm.model.records import Result
from farm.model.scoreboard import Scoreboard
from farm.printable import clock, counted
from workers.protocol import Unit
from workers.transport.roster import Member

_FRAME_SECONDS, _LONGEST_FRAME_SECONDS = 0.25, 0.75
_DRAWING_SHARE = 0.04  # Of the time. A large frame is drawn less often.
_LINE_SECONDS = 10.0
_RATE_SECONDS = 15.0  # Rates look back so far.
_MOST_FAILURE_LINES = 100


class RateMeter:
    def __init__(self, board: Scoreboard) -> None:
        self._board = board
        self._samples: deque[tuple[float, dict[Unit, int]]] = deque([(time.monotonic(), {})])

    def live_state(self, members: Sequence[Member], trouble: str) -> LiveState:
        board, now = self._board, time.monotonic()
        done = {unit: score.done for unit, score in board.units.items()}
        while len(self._samples) > 1 and now - self._samples[1][0] >= _RATE_SECONDS:
            self._samples.popleft()
        then, before = self._samples[0]
        self._samples.append((now, done))
        rates = {unit: (count - before.get(unit, 0)) / max(now - then, 0.1) for unit, count in done.items()}

        # Targets work side by side, so the run takes as long as the slowest.
        run = board.run
        by_id: defaultdict[str, float] = defaultdict(float)
        for unit, rate in rates.items():
            by_id[unit.id] += rate
        speeds = {
            t.number: by_id[t.unit] if t.unit else sum(rate for unit, rate in rates.items() if t.takes(unit))
            for t in run.targets
        }
        rest = {n: left for n in speeds if (left := run.share(n) - board.targets[n].done)}
        waits = [left / speeds[target] for target, left in rest.items() if speeds[target]]
        seconds_left = max(waits, default=0) if len(waits) == len(rest) else None
        return LiveState(time.time() - board.run.started, members, by_id, seconds_left, trouble)


class LiveConsole:
    def __init__(self, board: Scoreboard, live: Live) -> None:
        self._board, self._live, self._rate_meter, self._due = board, live, RateMeter(board), 0.0

    def show(self, results: Sequence[Result], members: Sequence[Member], trouble: str) -> None:
        if (now := time.monotonic()) >= self._due:
            width, height = self._live.console.size
            lines = frame(self._board, self._rate_meter.live_state(members, trouble), width, height - 1)
            self._live.update(Group(*lines), refresh=True)
            pause = (time.monotonic() - now) / _DRAWING_SHARE
            self._due = now + min(max(_FRAME_SECONDS, pause), _LONGEST_FRAME_SECONDS)


class PlainLines:
    def __init__(self, board: Scoreboard, console: Console) -> None:
        self._board, self._console, self._rate_meter = board, console, RateMeter(board)
        self._said, self._failures, self._trouble = time.monotonic(), 0, ""
        cases, titles = sum(board.run.suites.values()), (target.title for target in board.run.targets)
        self._say(f"run {board.run.id}: {counted(cases, 'case')} on {', '.join(titles)}")

    def _say(self, line: str) -> None:
        cells.print_lines([cells.text(line)], self._console)

    def show(self, results: Sequence[Result], members: Sequence[Member], trouble: str) -> None:
        for result in results:
            if result.verdict.is_red and self._failures < _MOST_FAILURE_LINES:
                self._failures += 1
                reason = result.finding.message.partition("\n")[0]
                self._say(f"{result.label} {result.case.id} on {result.unit.id}: {reason}".removesuffix(": "))
        if bool(trouble) != bool(self._trouble):
            self._say(trouble or "the run goes on")
        self._trouble = trouble
        if time.monotonic() - self._said >= _LINE_SECONDS:
            self._said, board = time.monotonic(), self._board
            live_state = self._rate_meter.live_state(members, trouble)
            left = "" if live_state.seconds_left is None else f", {clock(live_state.seconds_left)} left"
            self._say(f"{board.total.done:,}/{board.run.expected:,}{left}: {cells.outcome_counts(board)}")


@contextmanager
def display_for(board: Scoreboard) -> Iterator[LiveConsole | PlainLines]:
    if (console := Console(stderr=True)).is_interactive:
        with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
            yield LiveConsole(board, live)
    else:
        yield PlainLines(board, console)
