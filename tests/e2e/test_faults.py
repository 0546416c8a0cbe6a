"""Kernels that hang or crash, and processes that are killed."""

import os
import signal
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest

from farm.history import History
from tests.support.command import read_json, wait_for
from workers.protocol import UnitState
from workers.transport.address import Address
from workers.transport.roster import Roster
from workers.transport.server import Server

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")

ANCHOR = "const float z = PREACTIVATION(1, 1, 0);"
HANG = "if (hidden == 3) for (;;) ((volatile __global float *)h)[state] = 0.0f;"
SEGFAULT = "if (hidden == 6) h[(long)hidden << 44] = 1.0f;"
TEN_CASES = "--rnn " + " ".join(f"sic{width}" for width in range(1, 11))


@pytest.fixture
def faulty(clfarm, location):
    if location.facts.kind != "cpu":
        pytest.skip("an endless kernel can wedge a GPU, and a wild store there is no segfault")
    clfarm.plant("builtin/rnn/forward.cl", ANCHOR, f"{HANG} {SEGFAULT} {ANCHOR}")
    with tempfile.TemporaryDirectory() as folder:  # Short enough for a socket.
        clfarm.environment["TMPDIR"] = folder
        yield clfarm


def is_hanging(roster):
    return any(p.case.endswith("sic3") and p.phase == "run" and p.seconds > 1 for _, p in roster.members())


def test_a_hang_and_a_segfault_cost_one_result_each(faulty):
    results = faulty.results("--benchdnn", TEN_CASES, "--timeout", "3", status=1)
    assert Counter(result["outcome"] for result in results) == {"pass": 8, "timeout": 1, "crash": 1}
    hang, crash = results[2], results[5]
    assert (hang["outcome"], hang["kernel"], hang["evidence"]["phase"]) == ("timeout", "rnn_f32", "run")
    assert (crash["evidence"]["signal"], crash["evidence"]["phase"]) == ("SIGSEGV", "run")
    assert all("in execute" in result["evidence"]["backtrace"] for result in (hang, crash))
    assert faulty.processes() == []


def test_killing_a_worker_during_a_hang_leaves_no_process(faulty, server):
    worker = faulty.start("worker", "--farm", server.address)
    wait_for(Roster(server).members, "the worker")
    run = faulty.start("run", "--benchdnn", TEN_CASES, "--farm", server.address)
    wait_for(lambda: is_hanging(Roster(server)), "the hang")
    assert faulty.processes("workers.executor")
    worker.kill()
    wait_for(lambda: faulty.processes() == [run.pid], "the worker's processes to end", 10)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_local_run_that_is_stopped_leaves_nothing_and_keeps_its_results(faulty, how):
    def kept():
        with History(faulty.folder / "home/history.sqlite") as history:
            return {r.case.id[-1] for run in history.runs(1) for r in history.results(run)}

    temporary = Path(faulty.environment["TMPDIR"])
    run = faulty.start("run", "--benchdnn", "--rnn sic1 sic2 sic3 sic4")
    wait_for(lambda: list(temporary.glob("clfarm-*/socket")), "the local farm")
    roster = Roster(Server(Address(socket=str(next(temporary.glob("clfarm-*/socket"))))))
    wait_for(lambda: is_hanging(roster), "the hang")
    wait_for(lambda: kept() >= {"1", "2"}, "the results before the hang")
    assert faulty.processes("-server")
    run.send_signal(how)
    faulty.finish(run, -how if how is signal.SIGKILL else 3)
    wait_for(lambda: not faulty.processes() and not list(temporary.glob("clfarm-*")), "all to be gone", 10)
    assert kept() - {"4"} == {"1", "2"}  # Another executor may have taken the last case.
    assert f"{4 - len(kept())} of 4 results are missing" in faulty("show", status=3).stdout


def test_with_one_of_two_workers_killed_every_case_has_exactly_one_result(clfarm, server):
    roster, farm = Roster(server), ("--farm", server.address)
    workers = {name: clfarm.start("worker", "--name", name, *farm) for name in ("doomed", "twin")}
    wait_for(lambda: sum(heartbeat.is_healthy for _, heartbeat in roster.members()) == 2, "both workers")
    batch = clfarm.write("many", f"--t=1,2,3,4,5 --mb={','.join(map(str, range(1, 101)))} sic17 sic18")
    run = clfarm.start("run", batch, *farm, "--json", "out.json")

    def doomed_has_results():
        with History(clfarm.folder / "home/history.sqlite") as history:
            return any(r.unit.worker == "doomed" for run in history.runs(1) for r in history.results(run))

    wait_for(doomed_has_results, "results of the first worker")
    wait_for(
        lambda: roster.members()[0].heartbeat.state is UnitState.BUSY, "the first worker to hold a batch"
    )
    os.kill(workers["doomed"].pid, signal.SIGKILL)
    clfarm.finish(run)
    results = read_json(clfarm.folder / "out.json")
    assert [result["case"] for result in results] == clfarm("list", batch).stdout.split()
    assert {(result["outcome"], result["attempts"]) for result in results} == {("pass", 1)}
    assert {result["worker"] for result in results} == {"doomed", "twin"}


def test_twins_share_a_model_unless_spread_by_unit_and_a_name_is_taken_once(clfarm, server):
    farm = ("--farm", server.address)
    for name in ("a", "b"):
        clfarm.start("worker", "--name", name, "--tag", f"tag-{name}", *farm)
    wait_for(lambda: len(Roster(server).members()) == 2, "both workers")
    case = ("--benchdnn", "--rnn sic2", *farm)
    assert len(clfarm.results(*case)) == 1
    assert [result["worker"] for result in clfarm.results(*case, "--spread", "unit")] == ["a", "b"]
    assert [result["worker"] for result in clfarm.results(*case, "--device", "tag:tag-b")] == ["b"]
    assert "running already" in clfarm("worker", "--name", "a", *farm, status=2).stderr
