"""`report`: the page in a real browser, and deqp-runner's CSV."""

import csv

import pytest
from msgspec.structs import replace

from farm.config.expectations import read_expectations
from farm.model.records import Verdict
from farm.reports.deqp import status
from kernels.errors import InputError
from suites.model.case import Finding, Outcome
from tests.support import records
from tests.support.histories import FAIL, PASS, TAIL, clfarm, history_in, store, timed

CARD, CPU = records.unit(), records.unit(name="Chip", kind="cpu")
MARKUP = '</script><img src=x onerror="document.title=1"><!-- {{ 7*7 }} &amp;'


@pytest.fixture
def history(tmp_path, monkeypatch):
    with history_in(tmp_path, monkeypatch) as history:
        yield history


@pytest.fixture
def page_of(tab, tmp_path):
    def opened(run):
        assert clfarm("report", run, "--html", tmp_path / "page.html")[0] == 0
        tab.open(tmp_path / "page.html")
        return tab

    yield opened
    assert not tab.complaints()
    assert len(tab.heard("Network.requestWillBeSent")) == 1


def test_the_page_leads_from_the_matrix_to_a_mismatch(history, page_of):
    fine = {f"gemm/n{n}": timed(k=10 + n, other=30 + 3 * n) for n in range(500)} | {"pool/a": PASS}
    page = page_of(
        store(history, {CARD: fine | {"gemm/n7": TAIL, "gemm/n9": TAIL}, CPU: fine | {"pool/a": None}})
    )
    assert page.texts("#matrix button") == ["✗ 2/500 red", "✓ 500", "✓ 1", "0/1 done"]
    assert "axis_tail with k" in page.texts("#groups summary")[0]
    assert [len(page.texts(f"#groups .map {kind}")) for kind in ("i", ".wrong", ".partly")] == [32, 4, 4]
    assert "3.00x" in page.texts("#speeds")[0]
    assert (page.texts("#extent"), len(page.texts("#rows tr"))) == (["1 to 100 of 1,001"], 100)
    assert "998 timed results" in page.texts("#pointed")[0]
    pixels = "canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height).data"
    assert page.value(f"{pixels}.some((red, i, all) => i % 4 == 0 && red > all[i + 2] + 99)"), "no orange dot"

    page.click("#next")
    assert page.texts("#extent") == ["101 to 200 of 1,001"]
    page.click("#matrix button.red")
    assert page.texts("#rows .long") == ["gemm/n7", "gemm/n9"]
    page.type("#filter input", "N9")
    page.click("#rows tr")
    assert page.texts("#rows .mismatch td") == ["[0, 7]", "1.5", "0", "1e-06"]
    assert "clfarm run --case gemm/n9" in page.texts("#rows .command")[0]


def test_names_and_logs_stay_text_in_the_page(history, page_of):
    finding = Finding(Outcome.ERROR, f"{MARKUP}\n\x1b[2J\u202e", MARKUP)
    page = page_of(store(history, {records.unit(name=MARKUP, driver=MARKUP): {MARKUP: finding}}))
    page.click("#rows tr")
    assert page.value("[document.images.length, document.scripts.length, document.title]") == [
        0,
        2,
        "clfarm 000-run: red",
    ]
    assert page.texts("#rows .long")[0] == MARKUP
    assert page.texts("#rows pre")[0] == MARKUP + "\n\\x1b[2J\\u202e"
    assert MARKUP in page.texts("#groups summary")[0]


def test_a_page_without_results_says_that_it_is_incomplete(history, page_of):
    page = page_of(store(history, {CARD: {"a": None}}))
    assert (page.texts("h1 .badge"), page.texts("#extent")) == (["incomplete"], ["None"])


def test_the_csv_has_each_name_once_and_can_serve_as_a_baseline(history, tmp_path):
    found = {"c": FAIL, "a": PASS, "b": [FAIL, PASS], "d": None, "e": Finding(Outcome.UNSUPPORTED)}
    store(history, {CARD: found, CPU: dict.fromkeys(found, PASS)})
    clfarm("report", "--csv", tmp_path / "results.csv", "--device", "gpu")
    assert (tmp_path / "results.csv").read_text().split() == [
        *("a,Pass,0.500000", "b,Flake,1.000000", "c,Fail,0.500000", "d,Missing,0.000000", "e,Skip,0.500000")
    ]
    (tmp_path / "results.csv").rename(tmp_path / "all-fails.txt")
    assert len(read_expectations(tmp_path)[0].fails) == 5
    names = [line.split(",")[0] for line in clfarm("report", "--csv", "-")[1].split()]
    assert (len(set(names)), names[0]) == (10, "a@vendor-cl-card-1-0")


def test_names_stay_text_in_a_spreadsheet(history):
    store(history, {CARD: dict.fromkeys(("=1+1", 'a,"b"\r'), PASS)})
    rows = csv.reader(clfarm("report", "--csv", "-")[1].splitlines())
    assert [row[0] for row in rows] == ["'=1+1", 'a,"b"\\r']


@pytest.mark.parametrize(
    ("outcomes", "verdict", "word"),
    [
        (["error"], "new_failure", "Fail"),
        (["timeout"], "new_failure", "Timeout"),
        (["crash"], "expected_failure", "ExpectedFail"),
        (["fail"], "known_flake", "KnownFlake"),
        (["pass"], "fixed", "UnexpectedImprovement(Pass)"),
        (["fail"], "changed_failure", "UnexpectedImprovement(Fail)"),
        (["unsupported"], "changed_failure", "UnexpectedImprovement(Skip)"),
        (["fail", "crash"], "changed_failure", "Crash"),
        (["unsupported"], "lost_support", "Fail"),
    ],
)
def test_statuses_are_deqp_runners(outcomes, verdict, word):
    assert status(replace(records.result(*map(Outcome, outcomes)), verdict=Verdict(verdict))) == word


def test_a_report_needs_a_file_of_its_own(history, tmp_path):
    store(history, {CARD: {"a": PASS}})
    for words, message in (
        ((), "say what to write"),
        (("--html", tmp_path), "is a folder"),
        (("--html", "x", "--csv", "./x"), "would overwrite"),
        (("--html", history.path), "is the history"),
        (("--csv", "-", "--device", "nvidia"), "matches no device"),
    ):
        with pytest.raises(InputError, match=message):
            clfarm("report", *words)
