import pytest

from farm.config.expectations import read_expectations
from farm.model.records import Verdict
from farm.model.scoreboard import Score
from farm.model.verdicts import as_expected
from farm.triage.baselines import write_baselines
from kernels.errors import InputError
from suites.model.case import Outcome
from suites.model.expectations import Expected, scopes_of
from tests.support.records import facts, result, unit

PASS, FAIL, CRASH = Outcome.PASS, Outcome.FAIL, Outcome.CRASH
_, MODEL, DRIVER = scopes_of(facts())


def expected_of(folder, **files):
    for name, text in files.items():
        (folder / f"{name.replace('_', '-')}.txt").write_text(text)
    return Expected(read_expectations(folder), facts())


def status_of(expected, case):
    return (line := expected.failure(case)) and line.status


@pytest.mark.parametrize(
    ("outcomes", "listed", "is_flaky", "verdict"),
    [
        ([PASS], None, True, "ok"),
        ([FAIL], None, False, "new_failure"),
        ([FAIL, FAIL], "Fail", False, "expected_failure"),
        ([Outcome.ERROR], "Fail", False, "expected_failure"),
        ([Outcome.UNIMPLEMENTED], "Fail", False, "expected_failure"),
        ([Outcome.UNIMPLEMENTED], None, True, "new_failure"),
        ([CRASH], "Fail", False, "changed_failure"),
        ([FAIL, CRASH], "Fail", False, "changed_failure"),
        ([Outcome.UNSUPPORTED], "Crash", False, "changed_failure"),
        ([Outcome.SKIPPED], "Crash", False, "ok"),
        ([PASS], "Timeout", False, "fixed"),
        ([FAIL, PASS], "Fail", False, "flaky"),
        ([FAIL, PASS], None, True, "known_flake"),
        ([PASS], "Fail", True, "known_flake"),
    ],
)
def test_verdicts(tmp_path, outcomes, listed, is_flaky, verdict):
    fails, flakes = f"benchdnn/x,{listed}" if listed else "", "dnn/x$" * is_flaky
    judged = as_expected(
        result(*outcomes, case="benchdnn/x#2"), expected_of(tmp_path, all_fails=fails, all_flakes=flakes)
    )
    assert judged.verdict == verdict
    score = Score()
    score.add(judged)
    assert score == Score.of({(judged.finding.outcome, judged.verdict): 1})
    assert (score.other >= 0, score.red) == (True, verdict not in ("ok", "expected_failure", "known_flake"))


def test_the_most_particular_baseline_wins(tmp_path):
    (tmp_path / f"{MODEL}-fails.txt").write_text("a,Crash\nb,Crash")
    (tmp_path / f"{DRIVER}-fails.txt").write_text("a,Pass")
    expected = expected_of(tmp_path, all_fails="a,Fail\nb,Fail\nc,Fail,0.1", other_fails="d,Fail")
    assert [status_of(expected, name) for name in "abcd"] == [None, "Crash", "Fail", None]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", " \n\n"])
def test_files_as_people_save_them(tmp_path, encoding, end):
    (tmp_path / "all-fails.txt").write_bytes(f"a,Fail{end}# é{end}b, Crash".encode(encoding))
    (tmp_path / "all-skips.txt").write_bytes(f"more.txt{end}".encode(encoding))
    (tmp_path / "more.txt").write_bytes(f"^c${end}".encode(encoding))
    expected = expected_of(tmp_path)
    assert (status_of(expected, "a"), status_of(expected, "b")) == ("Fail", "Crash")
    assert (expected.skipped_at("c"), expected.skipped_at("cc")) == (f"{tmp_path}/more.txt:1", None)


@pytest.mark.parametrize(
    "line",
    ['"a#2","Crash"', '"a#2" , "crash" ,"0.1"', "'a#2','Crash'", "a#2,CRASH", "a#2,Crash  # bug 7, again"],
)
def test_baselines_as_people_write_them_are_read_and_updated(tmp_path, line):
    assert status_of(expected_of(tmp_path, all_fails=line), "a#2") == "Crash"
    (tmp_path / "all-fails.txt").unlink()
    (path := tmp_path / f"{MODEL}-fails.txt").write_text(line.replace("#2", ""))
    assert not write_baselines([result(CRASH, case="a")], tmp_path, False)[0]
    write_baselines([result(PASS, case="a")], tmp_path, False)
    assert path.read_text() == ""


def test_a_pattern_may_have_a_reason(tmp_path):
    (tmp_path / "more.txt").write_text("^b$\t# racy")
    expected = expected_of(tmp_path, all_skips="^a$  # slow (why?", all_flakes="more.txt # shared")
    assert (expected.skipped_at("a"), expected.flake("b").text) == (f"{tmp_path}/all-skips.txt:1", "^b$")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"all_fails": "a"}, "all-fails.txt:1: a line reads CASE,STATUS"),
        ({"all_fails": "a,Fail\na,Crash"}, ":2: a is listed twice"),
        ({"all_skips": "a,Fail"}, "a line of a baseline"),
        ({"all_flakes": "a("}, "not a regular expression"),
        ({"all_skips": "all-skips.txt"}, "includes itself"),
    ],
)
def test_mistakes_are_named(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        expected_of(tmp_path, **files)


def test_a_baseline_keeps_what_the_run_does_not_speak_of(tmp_path):
    (tmp_path / "all-fails.txt").write_text("general,Fail\n")
    (tmp_path / f"{MODEL}-fails.txt").write_text(
        "# bug 7\nold,Fail\nmended,Fail\nworse,Fail\nskipped,Crash\n"
    )
    outcomes = {"mended": [PASS], "worse": [CRASH], "skipped": [Outcome.SKIPPED], "general": [PASS]}
    outcomes |= {"a+b": [FAIL, PASS], "split": [FAIL]}
    results = [result(*some, case=case) for case, some in outcomes.items()]
    results.append(result(PASS, case="split", on=unit("twin")))
    changes, warnings = write_baselines(results, tmp_path, False)
    assert len(changes) == 2
    assert (tmp_path / f"{MODEL}-fails.txt").read_text().splitlines() == [
        *("# bug 7", "old,Fail", "skipped,Crash", "general,Pass", "worse,Crash")
    ]
    assert [warning.split()[0] for warning in warnings] == ["split"]
    again = [as_expected(result, expected_of(tmp_path)) for result in results]
    assert [result.case.id for result in again if result.verdict.is_red] == ["split"]
    assert again[4].verdict is Verdict.KNOWN_FLAKE
    assert not write_baselines(again, tmp_path, False)[0]


def test_two_drivers_of_a_model_get_a_file_each(tmp_path):
    results = [result(FAIL), result(PASS, on=unit(driver="2.0"))]
    assert not write_baselines(results, tmp_path, False)[1]
    known = read_expectations(tmp_path)
    statuses = [status_of(Expected(known, result.unit.facts), "benchdnn/x") for result in results]
    assert statuses == ["Fail", None]
