"""`import clfarm`, as a user's script does it."""

import json
import logging
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import clfarm as library
from farm.config.options import FLAGS
from farm.config.plans import plan_of
from tests.support.command import read_json, wait_for
from tests.support.farm import await_workers, many_cases
from tests.support.packs import write_pack

SCRIPT = """\
import sys
import clfarm

with clfarm.connect(*sys.argv[1:]) as farm:
    run = farm.run(benchdnn="--matmul 2x16:16x2 2x17:17x2 2x33:33x2", kernels="pack")
    for result in run.results():
        print(result.case.split("/")[-1], result.outcome)
    print("status", run.wait())
    for group in run.triage():
        print(group.kernel, len(group.cases), group.shared)
"""
DROPS_THE_TAIL = ("k < K;", "k < K / 16 * 16;")
SMALL = "--matmul 2x16:16x2 2x17:17x2"


@pytest.fixture
def home(clfarm, monkeypatch):
    """Gives this process the command's home and working folder."""
    for name in ("CLFARM_HOME", "CLFARM_TEST_MARK"):
        monkeypatch.setenv(name, clfarm.environment[name])
    monkeypatch.chdir(clfarm.folder)
    return clfarm


def python(command, text, *arguments):
    words = [sys.executable, command.write("script.py", text), *map(str, arguments)]
    return subprocess.run(
        words, cwd=command.folder, env=command.environment, capture_output=True, text=True, timeout=300
    )


@pytest.mark.parametrize("where", ["locally", "on a farm"])
def test_a_script_of_ten_lines_follows_a_run_and_reads_its_groups(clfarm, machine, server, where):
    if where == "on a farm":
        machine("lab").start("worker", "--name", "lab", "--accept-kernels", "--farm", server.address)
        await_workers(server, "lab")
    write_pack(clfarm.folder / "pack", DROPS_THE_TAIL)
    done = python(clfarm, SCRIPT, *([server.address] if where == "on a farm" else []))
    assert (len(SCRIPT.splitlines()), done.returncode, done.stderr) == (10, 0, "")
    *results, status, group = done.stdout.splitlines()
    assert sorted(results) == ["2x16:16x2 pass", "2x17:17x2 fail", "2x33:33x2 fail"]
    assert (status, group) == ("status 1", "mine 2 K % 16 != 0")
    clfarm("show", "--json", "out.json", status=1)
    assert ({result["worker"] for result in read_json(clfarm.folder / "out.json")} == {"lab"}) == (
        where == "on a farm"
    )


def test_records_have_the_fields_of_the_commands(home, capfd):
    def state():
        return dict(os.environ), [signal.getsignal(n) for n in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)]

    def lines(*arguments, status=0):
        return list(map(json.loads, home(*arguments, "--json", status=status).stdout.splitlines()))

    before, config = state(), home.write("worker.toml", 'env = { VENDOR_DEBUG = "1" }')
    with library.connect() as farm:
        good = farm.run(benchdnn=SMALL, label={"commit": "abc"}, config=config, json=Path("good.json"))
        bad = farm.run(benchdnn=[SMALL], kernels=write_pack(home.folder / "pack", DROPS_THE_TAIL), match=None)
        assert (good.wait(), bad.wait()) == (0, 1)
        results = sorted(good.results(), key=lambda result: result.case)
        groups, devices, comparison = farm.show(bad.id).triage(), farm.devices(), farm.compare(good, bad.id)
        assert ([run.id for run in farm.runs()], farm.show().id) == ([bad.id, good.id], bad.id)
    assert (state(), tuple(capfd.readouterr())) == (before, ("", ""))
    assert list(map(vars, results)) == read_json("good.json")
    assert [result.case for result in results] == library.cases(benchdnn=SMALL)
    assert (list(map(vars, groups)), list(map(vars, devices))) == (lines("triage"), lines("devices"))
    *changes, summary = lines("compare", good.id, bad.id, status=1)
    assert vars(comparison) == {**summary, "changes": comparison.changes, "exit_status": 1}
    assert list(map(vars, comparison.changes)) == changes
    for record in (results[0], groups[0], devices[0], comparison):
        assert all(hasattr(record, name) for name in type(record).__annotations__)


@pytest.mark.parametrize("how", ["cancel", "leave the block"])
def test_results_come_while_the_run_goes_on_and_a_stopped_run_keeps_them(home, how):
    with library.connect() as farm:
        run = farm.run(home.write("test_matmul", many_cases(50_000)))
        results = run.results()
        first = next(results)
        if how == "cancel":
            run.cancel()
    cases = [first.case, *(result.case for result in results)]
    assert run.wait() == 3
    assert len(set(cases)) == len(cases) < 50_000
    home("show", run.id, "--json", "out.json", status=3)
    assert sorted(cases) == sorted(result["case"] for result in read_json("out.json"))
    wait_for(lambda: not home.processes("workers."), "the local farm to end")


def test_a_script_that_is_killed_leaves_no_process(clfarm):
    clfarm.write("test_matmul", many_cases(50_000))
    script = "import clfarm, os\nnext(clfarm.connect().run('test_matmul').results())\nos.kill(os.getpid(), 9)"
    assert python(clfarm, script).returncode == -9
    wait_for(lambda: not clfarm.processes(), "the run to end")
    assert "it was stopped" in clfarm("show", status=3).stdout


def test_a_detached_run_outlives_its_script(home, machine, server):
    machine("hub").start("serve", "--farm", server.address)
    machine("lab").start("worker", "--name", "lab", "--farm", server.address)
    await_workers(server, "lab")
    with library.connect(str(server.address)) as farm:
        run = farm.run(benchdnn=SMALL, detach=True)
    assert ([result.outcome for result in run.results()], run.wait()) == (["pass", "pass"], 0)
    assert [(device.worker, device.state is None) for device in farm.devices()] == [("lab", False)]


@pytest.mark.parametrize(
    ("sources", "options", "words"),
    [
        ([], {}, "name a batch file"),
        (["no-such-batch"], {}, "no-such-batch"),
        (["smoke"], {"devices": "cpu"}, "unknown key 'devices'; did you mean device"),
        (["smoke"], {"mode": "fast"}, 'mode takes "check" or "perf"'),
        (["smoke"], {"repeat": 0}, "repeat takes a whole number from 1"),
        (["smoke"], {"device": "no-such-card"}, "matches no device"),
        (["smoke"], {"json": "-"}, "need a file"),
        (["smoke"], {"detach": True}, "needs --farm"),
    ],
)
def test_bad_input_raises_at_once(home, sources, options, words):
    with library.connect() as farm:
        with pytest.raises(library.Error, match=words):
            farm.run(*sources, **options)
        assert not farm.runs()


def test_a_farm_or_a_run_that_is_not_there_is_an_error(home):
    with pytest.raises(library.Error, match="cannot reach"):
        library.connect(f"unix://{home.folder}/no-socket")
    with pytest.raises(library.Error, match="no run is named 99"):
        library.connect().show("99")


def test_warnings_go_to_logging(home, caplog):
    plan = home.write("plan.toml", f'[[run]]\nbenchdnn = "{SMALL}"\n[[run]]\nsources = "smoke"\nmatch = "^$"')
    with library.connect() as farm:
        assert farm.run(plan).wait() == 0
    assert [(r.levelno, r.message) for r in caplog.records] == [(logging.WARNING, "smoke gives no cases")]


def test_importing_it_loads_nothing_heavy(clfarm):
    # Coverage, where it is on, has loaded sqlite3 already.
    script = "import sys\nbefore = set(sys.modules)\nimport clfarm\nprint(*sys.modules.keys() - before)"
    loaded = python(clfarm, script).stdout.split()
    assert "clfarm" in loaded
    assert not {"celery", "msgspec", "numpy", "pyopencl", "redis", "rich", "sqlite3", "typer"} & set(loaded)


def test_the_defaults_that_help_shows_are_those_of_a_request():
    request = plan_of({"sources": ["smoke"]}).whole
    for name, flag in FLAGS.items():
        if flag.default is not None:
            assert getattr(request if hasattr(request, name) else request.selection, name) == flag.default
