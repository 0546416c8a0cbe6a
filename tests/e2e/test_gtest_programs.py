"""A real gtest binary, on a farm and on this machine."""

import hashlib
import signal
import subprocess
from collections import Counter

import pytest

from tests.support.command import read_json, wait_for
from tests.support.farm import await_workers
from tests.support.programs import gtest_binary, table


@pytest.fixture(scope="session")
def binary(caches):
    return gtest_binary(caches)


def by_name(results):
    return {result["case"].split("/", 2)[2]: result for result in results}


def test_two_workers_share_200_tests_and_each_fault_is_blamed_on_its_test(binary, server, machine):
    url = str(server.address)
    client, workers = machine("client", CLFARM_URL=url), {name: machine(name) for name in ("a", "b")}
    builds = {}
    for name, worker in workers.items():
        own = worker.folder / "nn_tests"
        own.write_bytes(binary.read_bytes() + name.encode())
        own.chmod(0o755)
        builds[name] = hashlib.sha256(own.read_bytes()).hexdigest()
        config = table("nn", "gtest", "nn_tests", "--gtest_filter=Net*") + table("gone", "gtest", "./gone")
        worker.start("worker", "--farm", url, "--name", name, "--config", worker.write("w.toml", config))
    await_workers(server, *workers)

    summary = client("run", "--program", "nn", "--timeout", 2, "--json", "out.json", status=1).stdout
    results = read_json(client.folder / "out.json")
    named = by_name(results)
    assert len(results) == len(named) == 200
    assert {name: result["outcome"] for name, result in named.items() if result["outcome"] != "pass"} == {
        "NetPool.Fails": "fail",
        "NetPool.Segfaults": "crash",
        "NetPool.Hangs": "timeout",
        "NetPool.Skips": "skipped",
    }
    assert Counter(result["verdict"] for result in results) == {"ok": 197, "new_failure": 3}
    assert {(result["worker"], result["build"]) for result in results} == set(builds.items())
    assert "twins ran different builds of nn" in summary
    assert not any(worker.processes("nn_tests") for worker in workers.values())

    failure, crash = named["NetPool.Fails"], named["NetPool.Segfaults"]
    assert failure["message"].count("2 + 2") == 1
    assert failure["message"].endswith("output:\nthe window was 3 wide")
    assert crash["evidence"]["signal"] == "SIGSEGV"
    assert crash["evidence"]["stderr"].endswith("about to fall")
    assert named["NetPool.Skips"]["message"] == "it skipped itself: no fp16"
    again = subprocess.run(failure["evidence"]["command"], shell=True, capture_output=True, text=True)
    assert (again.returncode, again.stdout.count("[ RUN      ] NetPool.Fails")) == (1, 1)

    assert "gone is missing" in client("run", "--program", "gone", status=3).stderr


def test_no_test_passes_by_what_it_prints_or_by_not_running(binary, clfarm):
    config = table("odd", "gtest", binary, "--gtest_filter=Odd*:NetPool.*", ORDINAL="{index}; $(echo)")
    clfarm.write("w.toml", config + table("idle", "gtest", binary, SKIP_ALL=1))
    clfarm.write("nn.skip", "NetPool.Hangs:NetPool.S*\n")
    parts = [
        'program = "odd"\nmatch = "Odd|Hangs|Segf"\nskip = "nn.skip"',
        'program = "odd"\ncase = ["gtest/odd/Odd.Absent", "gtest/odd/Odd.Passes"]',
        'program = "idle"\nmatch = "First"',
    ]
    clfarm.write("plan.toml", 'config = "w.toml"\nretries = 0\n' + "".join(f"[[run]]\n{p}\n" for p in parts))
    clfarm.environment |= {"GTEST_TOTAL_SHARDS": "9", "GTEST_SHARD_INDEX": "0", "CLFARM_PASSWORD": "secret"}
    named = by_name(clfarm.results("plan.toml", status=1))
    assert {name: result["outcome"] for name, result in named.items()} == {
        "Odd.Passes": "pass",
        "Odd.Passes#2": "pass",
        "Odd.DISABLED_Later": "skipped",
        "Odd.ForgesItsPass": "fail",
        "Odd.ForgesAFailure": "pass",
        "Odd.ForgesAndExits": "crash",
        "Odd.Framed": "pass",
        "Odd.Floods": "fail",
        "Odd.LeavesADaemon": "pass",
        "Odd.CrashesAtExit": "crash",
        "Odd.KnowsItsUnit": "pass",
        "Odd.Absent": "unimplemented",
        "OddFixture.NeverRuns": "fail",
        "OddName.shape=%281%2C%202%29:f-32%231": "pass",
        "NetPool.Hangs": "skipped",
        "NetPool.Segfaults": "skipped",
        "NetPool.First": "skipped",
    }
    flood = named["Odd.Floods"]["message"]
    assert len(flood) < 10_000
    assert all(part in flood for part in ("drowned", "line 0 of", "bytes left out", "line 49999 of"))
    assert "no device" in named["OddFixture.NeverRuns"]["message"]
    assert named["NetPool.Hangs"]["listed_at"].endswith("nn.skip:1")
    assert not clfarm.processes("nn_tests")


def test_a_killed_run_leaves_neither_its_program_nor_a_daemon_of_that(binary, clfarm):
    clfarm.write("w.toml", table("nn", "gtest", binary))
    options = ["--program", "nn", "--config", "w.toml"]
    run = clfarm.start("run", *options, "--case", "gtest/nn/NetPool.Hangs")
    wait_for(lambda: len(clfarm.processes("--gtest_filter")) == 2, "the test and its daemon")
    run.send_signal(signal.SIGKILL)
    wait_for(lambda: not clfarm.processes(), "all to end")
