"""Reads what the pages show, and remembers what would take long to work out again."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from farm.history import History, totals
from farm.model.records import Run
from farm.model.run_names import find_run
from farm.model.scoreboard import Score, Scoreboard
from farm.remote.farm_history import FarmHistory
from farm.runs.lookup import RunLookup
from farm.triage.groups import Group, KnownGroup, known_groups
from farm.triage.origins import traced_groups
from kernels.errors import ClfarmError
from workers.transport.server import Server, ServerError

_SEARCHED = 2000  # Runs.
_KEPT_BOARDS, _KEPT_TRIAGES = 1000, 8
_TRIAGE_PAUSE = 10  # A running run is sorted anew after so many times as long as that last took.
_OUTAGE_SECONDS = 10.0  # For so long after a failure the server is not asked, since that may take long.

T = TypeVar("T")


class Triage(NamedTuple):
    groups: list[Group]
    known: list[KnownGroup]
    state: tuple[object, ...]  # Of the run, when it was sorted.
    fresh_until: float


class Reader:
    """It is for one thread. With `farm_only` it leaves out the runs that this machine made by itself."""

    def __init__(self, history: History, server: Server | None, farm_only: bool) -> None:
        self.history, self._server, self._farm_only = history, server, farm_only
        self._boards: dict[str, Scoreboard] = {}
        self._triages: dict[str, Triage] = {}
        self._outage = "", 0.0

    @property
    def trouble(self) -> str:
        problem, when = self._outage
        return problem if time.monotonic() - when < _OUTAGE_SECONDS else ""

    @property
    def server(self) -> Server | None:
        return None if self.trouble else self._server

    def note_outage(self, error: ServerError) -> None:
        self._outage = str(error), time.monotonic()

    def runs(self, limit: int = _SEARCHED, prefix: str = "", schedule: str | None = None) -> list[Run]:
        """The newest first."""
        stored = self.history.runs(max(limit, _SEARCHED), prefix, schedule)
        runs = [run for run in stored if run.farm or not self._farm_only][:limit]
        if self.server and not all(run.finished for run in runs):
            try:
                return FarmHistory(self.server, self.history).as_seen(runs)
            except ServerError as error:
                self.note_outage(error)
        return runs

    def find(self, name: str) -> Run:
        return find_run(name, self.runs)

    def board(self, run: Run) -> Scoreboard:
        board = self._boards.pop(run.id, None)
        if board and (board.run.epoch, board.run.parts) == (run.epoch, run.parts):
            board.run = run
            board.add_all(self.history.results_after(run, board.total.done))
        else:
            board = totals.kept_board(run, self.history)
        return _kept(self._boards, run.id, board, _KEPT_BOARDS)

    def score(self, run: Run) -> Score:
        needs_board = run.id in self._boards or not run.finished
        return self.board(run).total if needs_board else totals.score_of(run, self.history)

    def scored(self, runs: Sequence[Run]) -> list[tuple[Run, Score]]:
        return [(run, self.score(run)) for run in runs]

    def triage(self, run: Run) -> Triage:
        started, state = time.monotonic(), (run.epoch, run.finished, self.history.done(run))
        triage = self._triages.pop(run.id, None)
        if not triage or (triage.state != state and (run.finished or started > triage.fresh_until)):
            groups, known = traced_groups(run, RunLookup(self.history, None)), known_groups(run, self.history)
            triage = Triage(groups, known, state, started + _TRIAGE_PAUSE * (time.monotonic() - started))
        return _kept(self._triages, run.id, triage, _KEPT_TRIAGES)


def _kept(cache: dict[str, T], key: str, value: T, most: int) -> T:
    """What was used longest ago goes."""
    cache[key] = value
    if len(cache) > most:
        del cache[next(iter(cache))]
    return value


def sum_up_sweeps() -> None:
    """Store the totals of the sweeps that lack them, as those of an earlier release do."""
    with suppress(ClfarmError), History() as history:
        for run in history.runs(_SEARCHED):
            if run.schedule and run.finished:
                totals.kept_board(run, history)
