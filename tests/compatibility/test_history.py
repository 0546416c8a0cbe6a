"""The release's history opens whole: every command reads from it what the release did, and its runs go on."""

from xml.etree import ElementTree

import pytest

from tests.compatibility.stored import (
    HISTORY,
    RECORDING,
    RELEASE,
    RUNS,
    fields,
    moved_history,
    objects,
    outcomes,
    printed,
    restore_history,
    without_additions,
)

FAILING_CASE = RECORDING["failing_case"]


@pytest.fixture
def history(clfarm):
    restore_history(clfarm, HISTORY)


@pytest.fixture
def own_history(clfarm, cpu):
    """Of this machine's device. The packs' folders are gone, so only the history has their kernels."""
    restore_history(clfarm, moved_history(clfarm.folder, cpu).replace('"desk"', f'"{cpu["worker"]}"'))


@pytest.mark.parametrize("name", RECORDING["outputs"])
def test_a_command_prints_what_the_release_printed(clfarm, history, name):
    command = RECORDING["outputs"][name]
    today = objects(clfarm(*command["arguments"], status=command["status"]).stdout)
    assert without_additions(today, printed(name)) == printed(name)


def test_every_run_is_listed_with_its_status_and_counts(clfarm, history):
    def rows(text):
        # The time of day is left out, since it depends on the time zone.
        lines = (line.split() for line in text.splitlines())
        return [(words[0], *words[3:7]) for words in lines if words and words[0] in RUNS.values()]

    listed = clfarm("runs").stdout
    assert rows(listed) == rows((RELEASE / "printed/runs.txt").read_text())
    assert "commit=def" in listed


def test_the_reports_of_a_run_are_the_same(clfarm, history):
    def cases(xml):
        found = ElementTree.fromstring(xml).iter("testcase")
        return [(case.get("classname"), case.get("name"), [part.tag for part in case]) for case in found]

    csv = clfarm("report", RUNS["failing"], "--csv", "-").stdout
    assert csv == (RELEASE / "printed/failing.csv").read_text()
    xml = clfarm("show", RUNS["failing"], "--junit", "-", status=1).stdout
    assert cases(xml) == cases((RELEASE / "printed/failing.xml").read_text())


def test_a_run_gives_the_same_baseline(clfarm, history):
    clfarm("baseline", RUNS["failing"], "--out", "baseline")
    today, then = (  # But for the third field, which says how each case fails.
        {
            file.name: [line.split(",")[:2] for line in file.read_text().splitlines()]
            for file in (folder / "baseline").iterdir()
        }
        for folder in (clfarm.folder, RELEASE)
    )
    assert today == then


def test_a_stopped_run_resumes_with_its_stored_specs_and_pack(clfarm, own_history):
    results = objects(clfarm("resume", RUNS["unfinished"], "--json", "-").stdout)
    before = outcomes(printed("show-unfinished.jsonl"))
    assert outcomes(results[: len(before)]) == before
    assert outcomes(results[len(before) :]) == [
        ("nnapi/GeneratedTests.classifier", "pass", "ok"),
        ("nnapi/GeneratedTests.squared_difference_1d_quant8", "pass", "ok"),
        ("selector/lstm_elt/f32/b2h5/cell", "pass", "ok"),
    ]
    assert results[-1]["kernel"] == "plain_cell"


def test_a_runs_failures_run_again_with_its_stored_pack(clfarm, own_history):
    results = objects(clfarm("rerun", RUNS["failing"], "--json", "-", status=1).stdout)
    failures = [result for result in printed("show-failing.jsonl") if result["outcome"] == "fail"]
    assert outcomes(results) == outcomes(failures)
    assert {result["kernel"] for result in results} == {"faulty"}


def test_a_stored_failure_shrinks_as_it_did(clfarm, own_history):
    today = objects(clfarm("shrink", FAILING_CASE, "--run", RUNS["failing"], "--json").stdout)
    then = printed("shrink.jsonl")
    assert fields(today) >= fields(then)
    assert (today[0]["case"], today[0]["sizes"]) == (then[0]["case"], then[0]["sizes"])


def test_a_stored_failure_gets_the_same_experiments(clfarm, own_history):
    today = objects(clfarm("experiment", FAILING_CASE, "--run", RUNS["failing"], "--json").stdout)
    then = printed("experiment.jsonl")
    assert fields(today) >= fields(then)
    assert {row["experiment"] for row in today} >= {row["experiment"] for row in then}
    assert (today[0]["experiment"], today[0]["effect"]) == ("unchanged", "fails")
