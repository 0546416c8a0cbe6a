"""The totals that history keeps of a large run."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from msgspec.structs import replace

from farm.history import History, schema, totals
from farm.history.replication import position_of, read_chunk, write_chunk
from farm.history.retention import prune
from farm.model.scoreboard import Scoreboard
from suites.model.case import Curve, Finding, Outcome
from tests.support import records
from tests.support.histories import FAIL, PASS, TAIL, clfarm, history_in, store, timed

UNIT = records.unit()
VARIED = {
    "s/timed": timed(k=2.0, other=1.0),
    "s/flaky": [FAIL, PASS],
    "s/unsupported": Finding(Outcome.UNSUPPORTED, "no fp16"),
    "t/listed": replace(PASS, listed_at="skips:1", notes=("weak",), build="abc", on_matrix_units=True),
    "t/curve": replace(PASS, curve=Curve((1,), (0.5,), (0.5,))),
    "t/late": None,
}


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.setattr(totals, "_FEWEST", 1)
    with history_in(tmp_path, monkeypatch) as history:
        yield history


def kept(run, history):
    totals.keep(board := totals.board_of(run, history), history)
    return board


def test_kept_totals_and_later_results_make_the_whole_scoreboard(history):
    run = store(history, {UNIT: VARIED})
    kept(run, history)
    history.add(run, [records.result(Outcome.FAIL, number=5, case="t/late", suite="t", time_us=9.0)])
    board, whole = totals.board_of(run, history), Scoreboard(run)
    whole.add_all(history.results(run))
    unused = ("restored", "simulated", "passed_kernels", "reasons")
    assert all(value for name, value in vars(whole).items() if name not in unused)
    assert vars(board) == vars(whole) | {"restored": 5}


def test_show_keeps_them_and_then_says_the_same(history):
    run = store(history, {UNIT: VARIED})
    first = clfarm("show")
    assert totals.board_of(run, history).restored == 5
    assert clfarm("show") == first


def test_a_copy_from_a_later_coordinator_voids_them(history, tmp_path):
    run = store(history, {UNIT: {"a": FAIL, "b": None}})
    stale = kept(run, history)
    with History(tmp_path / "other") as other:
        later = store(other, {UNIT: {"a": PASS, "b": PASS}}, epoch=5)
        write_chunk(history, read_chunk(other, run.id, position_of(history, run.id)))
    totals.keep(stale, history)
    total = totals.board_of(later, history).total
    assert (total.passed, total.red) == (2, 0)


def test_they_are_pruned_with_their_run(history):
    kept(run := store(history, {UNIT: VARIED}), history)
    prune(history, [run])
    assert not history.db.execute("SELECT * FROM totals").fetchall()


def test_a_history_that_cannot_be_written_is_still_shown(history):
    run = store(history, {UNIT: VARIED})
    history.db.execute("PRAGMA query_only = 1")
    assert kept(run, history).total.done == 5
    assert totals.board_of(run, history).restored == 0


def test_a_file_of_format_1_opens_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(totals, "_FEWEST", 1)
    with closing(sqlite3.connect(tmp_path / "history.sqlite")) as old:
        old.executescript(Path(__file__).with_name("history_1.sql").read_text("utf-8"))
        tables = [name for (name,) in old.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        before = {table: old.execute(f"SELECT * FROM {table}").fetchall() for table in tables}
    with history_in(tmp_path, monkeypatch) as history:
        assert history.db.execute("PRAGMA user_version").fetchone() == (schema.VERSION,)
        for table, rows in before.items():
            now = history.db.execute(f"SELECT * FROM {table}").fetchall()
            assert [row[: len(old)] for row, old in zip(now, rows, strict=True)] == rows
        run = history.find(None)
        findings = [[attempt.finding for attempt in result.attempts] for result in history.results(run)]
        assert findings == [[timed(k=2.0)], [FAIL, PASS], [TAIL]]
        kept(run, history)
        assert totals.board_of(run, history).restored == 3
