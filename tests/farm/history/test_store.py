import sqlite3

import pytest

from farm.history import History, schema
from kernels.errors import FarmError, InputError
from suites.model.case import Outcome
from suites.model.context import Context
from tests.support import records


def test_results_come_back_whole_and_in_order(tmp_path):
    results = [
        records.result(Outcome.PASS, number=0, time_us=1.5, notes=("a note",)),
        records.result(Outcome.FAIL, Outcome.PASS, number=1, message="wrong", bound_used=3.0),
    ]
    with History(tmp_path / "h") as history:
        run = history.begin(records.run(), [(Context(), [result.case for result in results])])
        history.add(run, results[::-1])
    with History(tmp_path / "h") as history:
        assert history.find(None) == history.find("run") == run
        assert list(history.results(run)) == results
        assert list(history.results(run, red_only=True)) == results[1:]


def test_more_rows_than_go_in_a_statement_come_back_whole(tmp_path):
    results = [records.result(Outcome.PASS, number=n, case=f"c{n}", flops=n) for n in range(250)]
    with History(tmp_path / "h") as history:
        run = history.begin(records.run(), [(Context(), [result.case for result in results])])
        history.add(run, results)
        assert list(history.results(run)) == results
        assert history.db.execute("SELECT DISTINCT payload, evidence FROM cases, attempts").fetchall() == [
            (None, None)
        ]


def test_a_name_must_mean_one_run(tmp_path):
    with History(tmp_path / "h") as history:
        for name in ("a1", "a2"):
            history.begin(records.run(id=name), [(Context(), [])])
        for name, message in (("a", "several runs"), ("%", "no run is named")):
            with pytest.raises(InputError, match=message):
                history.find(name)


def test_a_file_from_a_later_release_is_left_alone(tmp_path):
    sqlite3.connect(tmp_path / "h").execute(f"PRAGMA user_version = {schema.VERSION + 1}").connection.close()
    before = (tmp_path / "h").read_bytes()
    with pytest.raises(FarmError, match="upgrade clfarm"):
        History(tmp_path / "h")
    assert (tmp_path / "h").read_bytes() == before


def test_a_damaged_file_gets_advice(tmp_path):
    (tmp_path / "h").write_text("not a database " * 100)
    with pytest.raises(FarmError, match="move it aside"):
        History(tmp_path / "h")
