"""`baseline` with a reason, and `known`, `flakes` and `trend`."""

import json
import time
from datetime import date

import pytest
from msgspec.structs import replace

from farm.config.expectations import read_expectations
from kernels.errors import InputError
from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Diagnosis, Pattern
from tests.support import nights, records
from tests.support.command import read_json
from tests.support.histories import FAIL, PASS, TAIL, clfarm, history_in, store, timed

CARD = records.unit()
NAN = replace(TAIL, diagnosis=Diagnosis(Pattern.NAN_OR_INF))
BUG, OWNER = "https://bugs.example.org/?id=7,8;x=%20#c3", "the 'core' team, room #2"
FOUND = {"s/a": TAIL, "s/b": TAIL, "s/crash": Finding(Outcome.CRASH), "s/racy": [FAIL, PASS], "s/fine": PASS}


@pytest.fixture
def history(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with history_in(tmp_path, monkeypatch) as history:
        yield history


@pytest.fixture
def folder(history, tmp_path):
    """The largest group of a run's failures is accepted there, with a reason."""
    store(history, {CARD: FOUND}, started=time.time() - 3 * 86400)
    clfarm(
        "baseline", "--out", "known", "--group", 1, "--bug", BUG, "--owner", OWNER, "--until", "2020-01-31"
    )
    return tmp_path / "known"


def objects(*arguments):
    return [json.loads(line) for line in clfarm(*arguments, "--json")[1].splitlines()]


def run_with(history, folder, findings):
    return store(history, {CARD: findings}, expect=folder, started=time.time())


def test_a_group_is_accepted_in_lines_that_deqp_runner_reads(folder):
    [path] = folder.iterdir()
    assert [line.split(",")[:2] for line in path.read_text().splitlines()] == [
        ["s/a", "Fail"],
        ["s/b", "Fail"],
    ]
    assert path.read_text().count(",") == 4
    known = read_expectations(folder)[0].fails[0].known
    assert (known.bug, known.owner, known.how) == (BUG, OWNER, "wrong")


def test_the_reason_shows_in_every_report(history, folder, tmp_path):
    run = run_with(history, folder, FOUND)
    reason = f"{BUG}, owner {OWNER}, expired on 2020-01-31"
    summary = clfarm("show", "--json", "out.json", "--junit", "out.xml")[1]
    assert f"Known, in 2 results: {reason}" in summary and "pass  red  known  other" in summary
    assert f"3. known: 2 results, such as s/a\n   {reason}" in clfarm("triage")[1]
    first, *_, fine = read_json(tmp_path / "out.json")
    assert (first["known"]["owner"], first["known"]["expired"], fine["known"]) == (OWNER, True, None)
    assert (tmp_path / "out.xml").read_text().count(f"known: {reason}") == 2
    assert "expired 2020-01-31" in clfarm("report", run, "--html", "-")[1]
    assert [(each["case"], each["age_days"], each["expired"]) for each in objects("known")] == [
        ("s/a", 3, True),
        ("s/b", 3, True),
    ]


def test_wrong_sums_that_turn_into_nan_are_a_changed_failure_that_keeps_its_reason(history, folder):
    run = run_with(history, folder, {"s/a": NAN, "s/b": FAIL})
    assert [result.verdict for result in history.results(run)] == ["changed_failure", "expected_failure"]
    assert "the baseline expects `wrong`, and not `nan_or_inf`" in clfarm("show")[1]
    assert "1 changed" in clfarm("baseline")[1]
    assert {
        each["case"]: (each["how"], each["bug"], each["age_days"])
        for each in objects("known", "--expect", folder)
    } == {
        "s/a": ("nan_or_inf", BUG, 3),
        "s/b": ("wrong", BUG, 3),
    }


def test_a_known_group_can_be_given_more_time_and_a_flake_an_owner(history, folder):
    run_with(history, folder, FOUND)
    clfarm("baseline", "--group", 3, "--until", "2999-01-01")
    for owner in ("first", "second"):
        clfarm("baseline", "--group", 2, "--owner", owner)
    listed = {each["case"]: (each["owner"], each["expired"]) for each in objects("known", "--expect", folder)}
    assert listed == {"s/a": (OWNER, False), "s/b": (OWNER, False), "^s/racy$": ("second", False)}
    [flakes] = folder.glob("*-flakes.txt")
    assert flakes.read_text() == f"# known: since={date.today()};owner=second\n^s/racy$\n"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--out", "known", "--group", 4), "shows 3 groups"),
        (("--out", "known", "--until", "soon"), "must be a date"),
        (("--group", 1), "give --out DIR"),
    ],
)
def test_mistakes_are_named(folder, words, message):
    with pytest.raises(InputError, match=message):
        clfarm("baseline", *words)


def test_trend_flakes_and_known_look_across_the_nights(history, tmp_path):
    nights.fill(history, tmp_path, nights=24, results=80)
    assert [night["red"] > 0 for night in objects("trend", "nightly", "--since", "3d")] == [True] * 3
    assert "Small GPU (beta): driver 24.1 → 24.2; 1 newly broken" in clfarm("trend", "nightly")[1]
    [flake] = objects("flakes", "--limit", 1, "--schedule", "nightly", "--since", "8w")
    flaked = sum(len(list(history.results_with(run, ["known_flake"]))) for run in history.runs())
    assert (flake["case"], flake["flaked"], flake["runs"], flake["known"]) == (
        nights.case_id(4),
        flaked,
        24,
        True,
    )
    assert nights.case_id(4) in clfarm("flakes")[1]
    assert "stable for 24 runs" in clfarm("known", "--schedule", "nightly")[1]
    assert len(objects("runs", "--schedule", "nightly", "--since", "2d")) == 2
    assert len(objects("history", nights.case_id(0), "--schedule", "nightly", "--limit", 2)) == 8


def test_a_perf_summary_leads_with_its_failures(history):
    store(history, {CARD: {"s/a": timed(k=1.0), "s/b": TAIL}})
    assert clfarm("show")[1].startswith("Failures, each with a command")


def test_a_fix_raises_the_pass_rate_before_the_baseline_is_updated(history, folder):
    for findings in ({"s/a": TAIL, "s/fine": PASS}, {"s/a": PASS, "s/fine": PASS}):
        store(history, {CARD: findings}, expect=folder, schedule="nightly", started=time.time())
    assert [night["pass_rate"] for night in objects("trend", "nightly")] == [0.5, 1]
