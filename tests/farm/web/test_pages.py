"""The dashboard of a made-up history: in a real browser, and as JSON."""

import time

import pytest

from farm.history import History
from farm.web import links
from kernels.errors import InputError
from suites.model.case import Finding, Outcome
from tests.support import histories, nights, records
from tests.support.command import Clfarm, wait_for
from tests.support.dashboard import Dashboard
from tests.support.histories import PASS, store, timed

MARKUP = "</script><img/src=x/onerror=document.title=1><a/href=//elsewhere>'\"><!--{{7*7}}&amp;"
BROKEN = nights.case_id(1)


def history_of(clfarm):
    return History(clfarm.folder / "home/history.sqlite")


@pytest.fixture(scope="module")
def dashboard(tmp_path_factory, caches):
    with Clfarm(tmp_path_factory.mktemp("hub"), caches) as clfarm:
        with history_of(clfarm) as history:
            nights.fill(history, clfarm.folder, nights=24, results=800)
        yield Dashboard(clfarm.start("web", "--port", 0))


def test_the_front_page_leads_to_the_command_that_reproduces_a_failure(dashboard, tab):
    tab.open(dashboard.url)
    tab.follow("#sweeps h2 a")
    assert len(tab.texts("#grid .night.red")) >= 6 and len(tab.texts("#grid .new-driver")) == 2
    wait_for(lambda: len(tab.texts(".chart .scatterlayer .trace")) == 9, "the charts")
    assert not tab.complaints()
    tab.follow("#grid tr:last-child td:last-child a")
    [command] = tab.texts("#groups .command")
    assert command.startswith(f"clfarm run --case {BROKEN} --device lab:beta-small-gpu:0")
    assert "blame: driver" in tab.texts("#groups summary")[0] and tab.texts("#groups .map .wrong")
    tab.follow("#matrix a.red")
    assert tab.texts("#extent") == ["1 to 2 of 2"]


@pytest.mark.parametrize("width", [360, 1400])
def test_every_page_fits_its_screen_and_loads_nothing_from_elsewhere(dashboard, tab, width):
    tab.resize(width, 800)
    run = links.run("nightly")
    for path in (
        "/",
        "/runs",
        run,
        f"{run}/results",
        links.case(BROKEN),
        "/sweeps/nightly",
        "/known",
        "/flakes",
    ):
        tab.open(dashboard.url + path)
        asked = [event["request"]["url"] for event in tab.heard("Network.requestWillBeSent")]
        assert [url for url in asked if not url.startswith((dashboard.url, "data:"))] == []
        assert (tab.complaints(), tab.value(f"document.documentElement.scrollWidth <= {width}")) == ([], True)


def test_each_page_has_its_data_as_json(dashboard):
    sweeps = dashboard.json("/sweeps/nightly")["sweeps"]
    changes = [
        (n, own["model"]) for n, night in enumerate(sweeps) for own in night["models"] if own["driver_change"]
    ]
    assert changes == [(8, "alpha-big-gpu"), (21, "beta-small-gpu")]
    assert len(dashboard.json("/sweeps/nightly?since=1w")["sweeps"]) == 7
    latest = dashboard.json("/")["schedules"][0]["sweeps"][0]
    run = dashboard.json(links.run(latest["run"]))
    assert latest.items() <= run.items()
    assert (run["groups"][0]["first_run"], run["groups"][0]["blame"]) == (sweeps[21]["run"], "driver")
    assert {group["owner"]: group["expired"] for group in run["known_groups"]}["compiler"]
    history = [each for each in dashboard.json(links.case(BROKEN))["results"] if "small" in each["model"]]
    assert [each["outcome"] for each in history] == ["pass"] * 21 + ["fail"] * 3
    assert dashboard.json("/flakes")["flakes"][0]["case"] == nights.case_id(4)
    assert [each["stable"] for each in dashboard.json("/known")["known"]] == [False, True, None, None]
    assert dashboard.json("/runs?first=20")["runs"][-1]["run"] == sweeps[0]["run"]


@pytest.mark.parametrize(
    ("search", "total"),
    [
        ({}, 800),
        ({"words": "BF16 x16:"}, 160),
        ({"show": "fail", "target": 3}, 2),
        ({"group": 1}, 2),
        ({"suite": "x"}, 0),
    ],
)
def test_results_can_be_searched(dashboard, search, total):
    found = dashboard.json(links.results("nightly~2", **search))
    assert (found["total"], len(found["results"])) == (total, min(total, 100))


@pytest.mark.parametrize(
    ("path", "status", "message"),
    [
        ("/runs/none", 404, "no run is named none"),
        ("/sweeps/weekly", 404, "no sweep of weekly"),
        ("/case?id=x", 404, "has a result for x"),
        ("/case", 400, "id"),
        ("/runs/nightly/results?group=99", 404, "has no group 99"),
        ("/runs/nightly/results?first=-1", 400, "first"),
        ("/flakes?since=long", 400, "length of time"),
        ("/elsewhere", 404, "there is no page"),
    ],
)
def test_an_address_that_leads_nowhere_says_why(dashboard, path, status, message):
    assert message in dashboard.get(path, status)
    assert message in dashboard.json(path, status=status)["error"]


def test_it_only_reads_and_only_under_its_own_names(dashboard):
    dashboard.get("/", 405, "POST")
    dashboard.get("/", Host="localhost:1")
    dashboard.get("/api/runs", 400, Host="rebound.example.org")


def test_a_dashboard_that_others_can_reach_needs_its_token(clfarm):
    options = ("web", "--port", 0, "--host", "localhost", "--web-url")
    assert "without a path" in clfarm(*options, "https://farm.example.org/clfarm", status=2).stderr
    dashboard = Dashboard.behind_a_proxy(clfarm, "farm.example.org")
    token = (path := clfarm.folder / "home/web.token").read_text().strip()
    assert path.stat().st_mode & 0o077 == 0
    for wrong in ({}, {"Authorization": "Bearer guess"}, {"Cookie": f"clfarm={token}"}):
        assert "Sign in" in dashboard.get("/runs?token=guess", 401, **wrong)
    assert dashboard.json("/runs", Authorization=f"Bearer {token}", Host="farm.example.org")["total"] == 0
    dashboard.get(f"/runs?token={token}")
    assert "No run has ended" in dashboard.get("/")


def test_a_weak_token_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("CLFARM_WEB_TOKEN", "1234")
    with histories.history_in(tmp_path, monkeypatch), pytest.raises(InputError, match="at least 16"):
        histories.clfarm("web", "--port", 0)


def test_hostile_names_labels_and_logs_stay_text(clfarm, tab):
    unit, failure = (
        records.unit(MARKUP, name=MARKUP, driver=MARKUP),
        Finding(Outcome.ERROR, f"{MARKUP}\n\x1b[2J", MARKUP),
    )
    known = clfarm.write(
        "known/all-fails.txt", f"s/listed,Fail,owner={MARKUP.replace(';', '')};bug=javascript:1"
    )
    findings = {MARKUP: failure, "s/listed": failure, f"s/{MARKUP}": [failure, PASS], "s/timed": timed(k=1.0)}
    with history_of(clfarm) as history:
        about = {"schedule": "nightly", "labels": {MARKUP: MARKUP}, "started": time.time()}
        run = store(history, {unit: findings}, expect=known.parent, **about)
    dashboard = Dashboard(clfarm.start("web", "--port", 0))
    pages = ("/", "/runs", links.run(run.id), links.results(run.id, words=MARKUP), links.case(MARKUP))
    for path in (*pages, "/known", "/flakes", "/sweeps/nightly"):
        tab.open(dashboard.url + path)
        assert "<img/src=x/onerror" in tab.texts("main")[0]
        assert tab.value("document.querySelectorAll('main img, main script').length") == 0
        assert tab.value("[...document.links].every(link => link.origin == location.origin)")
        assert not tab.complaints()
    wait_for(lambda: tab.value("document.querySelector('.chart .trace') != null"), "the charts")
    assert tab.value("document.querySelectorAll('.chart a').length") == 0
