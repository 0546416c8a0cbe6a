"""What the console, the page, triage and notifications say about baselines and blame."""

import json
import re

import pytest
from msgspec.structs import replace

from farm.console.matrix import matrix
from farm.history.previous_sweeps import PreviousSweeps
from farm.history.totals import board_of
from farm.service.notifications import notification_of
from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Diagnosis, Pattern
from tests.support.histories import FAIL, PASS, clfarm, history_in, store
from tests.support.records import unit

CARD, CHIP = unit("a"), unit("b", name="Chip", platform="Other CL", vendor="Other")
UNSUPPORTED = Finding(Outcome.UNSUPPORTED, "no fp16")
STATES = {  # A finding, and whether the baseline lists the case.
    "ok": (PASS, False),
    "fixed": (PASS, True),
    "new_failure": (FAIL, False),
    "expected_failure": (FAIL, True),
}


@pytest.fixture
def history(tmp_path, monkeypatch):
    with history_in(tmp_path, monkeypatch) as history:
        yield history


def sweep(history, finding, is_listed, units=(CARD,)):
    findings = {one: {"gemm/a": finding} for one in units}
    run = store(history, findings, baseline=["gemm/a"] * is_listed, schedule="nightly")
    return history.update(replace(run, changes=PreviousSweeps(history, run).changes()))


@pytest.mark.parametrize(
    ("before", "now", "broken", "fixed"),
    [
        ("expected_failure", "fixed", 0, 1),
        ("expected_failure", "ok", 0, 1),
        ("new_failure", "fixed", 0, 1),
        ("new_failure", "expected_failure", 0, 0),
        ("fixed", "fixed", 0, 0),
        ("fixed", "ok", 0, 0),
        ("ok", "fixed", 0, 0),
        ("fixed", "new_failure", 1, 0),
        ("fixed", "expected_failure", 1, 0),
    ],
)
def test_a_fix_is_announced_once_and_never_as_a_break(history, before, now, broken, fixed):
    sweep(history, *STATES[before])
    body = notification_of(board_of(sweep(history, *STATES[now]), history), [], None, "").body
    assert f"{broken} newly broken, {fixed} fixed" in body
    assert ("The baseline is out of date" in body) == (now == "fixed")


def test_triage_blames_the_baseline_for_cases_that_pass(history):
    sweep(history, PASS, False, (CARD, CHIP))
    sweep(history, FAIL, True, (CARD, CHIP))
    first = sweep(history, replace(PASS, source="mended"), True, (CARD, CHIP))
    run = sweep(history, replace(PASS, source="mended"), True, (CARD, CHIP))
    group = json.loads(clfarm("triage", run, "--json")[1])
    assert (group["pattern"], group["blame"], group["shared"]) == ("fixed", "baseline", None)
    assert (group["first_run"], group["last_good_run"]) == (first.id, None)
    assert group["changes"] == ["kernel source s to mended"]
    assert f"fixed since run {first.id}" in clfarm("triage", run)[1]
    for said in (clfarm("show", run)[1], clfarm("report", run, "--html", "-")[1]):
        assert "The baseline is out of date: it expects a failure for 2 passing results" in said
        assert "the kernel or the reference" not in said


def test_everywhere_means_the_pattern_to_people_and_keeps_its_values_in_json(history):
    run = sweep(history, replace(FAIL, diagnosis=Diagnosis(Pattern.EVERYWHERE, "")), False, (CARD, CHIP))
    for said in (clfarm("triage", run)[1], clfarm("report", run, "--html", "-")[1]):
        assert "blame: every vendor" in said
    group = json.loads(clfarm("triage", run, "--json")[1])
    assert (group["pattern"], group["blame"]) == ("everywhere", "everywhere")


@pytest.mark.parametrize(
    ("findings", "baseline", "cell", "glyph"),
    [
        ((PASS, PASS), (), "✓ 2", "✓"),
        ((FAIL, FAIL), ("s/0", "s/1"), "✓ 2/2 known", "✓"),
        ((PASS, FAIL), ("s/1",), "✓ 1/2 pass", "✓"),
        ((PASS, FAIL), (), "✗ 1/2 red", "✗"),
        ((PASS, None), (), "1/2 done", "▄"),
        ((UNSUPPORTED, UNSUPPORTED), (), "none ran", "-"),
    ],
)
def test_the_console_and_the_page_have_the_same_cells(history, findings, baseline, cell, glyph):
    run = store(history, {CARD: {f"s/{n}": found for n, found in enumerate(findings)}}, baseline=baseline)
    rows = [matrix(board_of(run, history), width, 10)[1].plain.split(maxsplit=1)[1] for width in (80, 16, 10)]
    assert rows == [cell, cell.replace("/2", ""), glyph]
    page = clfarm("report", run, "--html", "-")[1]
    assert re.search(r"data-suite[^>]*>([^<]*)", page)[1].strip() == cell
