"""Keeps a large run's scoreboard, so that showing it need not read every result again."""

from contextlib import suppress

import msgspec

from farm.history.database import HistoryError
from farm.history.store import History
from farm.model.records import Run
from farm.model.scoreboard import TOTALS_FORMAT, Score, Scoreboard, Totals

_FEWEST = 10_000  # Results. Fewer are read in a blink.


def board_of(run: Run, history: History) -> Scoreboard:
    """Build a run's scoreboard from its stored totals, if any, and the results that came after them."""
    query = "SELECT totals.record FROM totals JOIN runs ON run = key WHERE id = ? AND format = ?"
    board = Scoreboard(run)
    with history.guard():
        if row := history.db.execute(query, [run.id, TOTALS_FORMAT]).fetchone():
            board.restore(msgspec.msgpack.decode(row[0], type=Totals))
    board.add_all(history.results_after(run, board.total.done) if row else history.results(run))
    return board


def kept_board(run: Run, history: History) -> Scoreboard:
    with history.snapshot():
        board = board_of(run, history)
    keep(board, history)
    return board


def score_of(run: Run, history: History) -> Score:
    query = "SELECT 1 FROM totals JOIN runs ON run = key WHERE id = ? AND format = ?"
    has_totals = run.finished and history.value(query, run.id, TOTALS_FORMAT)
    return board_of(run, history).total if has_totals else Score.of(history.counts(run))


def keep(board: Scoreboard, history: History) -> None:
    """Store the totals of a large run or a sweep. This only saves time, so a failure is no error."""
    if board.total.done - board.restored < (1 if board.run.schedule and board.run.finished else _FEWEST):
        return
    # In another epoch, a copy may have replaced the results that the board was made of.
    query = "INSERT OR REPLACE INTO totals SELECT key, ?, ? FROM runs WHERE id = ? AND epoch = ?"
    values = [TOTALS_FORMAT, msgspec.msgpack.encode(board.totals()), board.run.id, board.run.epoch]
    with suppress(HistoryError), history.impatient(), history.writing():
        history.db.execute(query, values)
