"""`--icd`, `--build` and `--env`: a run that brings the build under test."""

import hashlib
from pathlib import Path

import pytest

from tests.support.command import read_json, wait_for
from tests.support.farm import await_workers, many_cases, states, stored
from tests.support.oclgrind import OCLGRIND, needs_oclgrind
from tests.support.programs import table

CASES = ("--benchdnn", "--matmul 2x3:3x5 4x3:3x5", "--data", "usual")


def sha256(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def drivers(results):
    return {(result["outcome"], result["driver"], result["driver_hash"]) for result in results}


@needs_oclgrind
@pytest.mark.long
def test_a_brought_driver_serves_its_own_run_alone_and_only_where_builds_are_accepted(hub, machine, location):
    server, client, other = hub.server(), machine("client", **hub.login()), machine("other", **hub.login())
    workers = {name: machine(name, **hub.login("worker")) for name in ("open", "closed")}
    for name, flags in (("open", ["--accept-builds"]), ("closed", [])):
        (workers[name].folder / "home/cache").unlink()
        workers[name].start("worker", "--name", name, *flags)
    await_workers(server, *workers)
    other.write("test_matmul", many_cases(50_000))
    beside = other.start("run", "test_matmul", "--device", "open", "--json", "out.json")
    wait_for(lambda: (other.folder / "home/history.sqlite").exists() and stored(other), "the other run")

    brought = client.results(*CASES, "--icd", OCLGRIND)
    [(outcome, driver, library)] = drivers(brought)
    assert (outcome, driver.split()[0]) == ("pass", "Oclgrind")
    assert sha256(OCLGRIND).startswith(library)
    assert {result["worker"] for result in brought} == {"open"}
    assert (
        "--accept-builds" in client("run", *CASES, "--icd", OCLGRIND, "--device", "closed", status=3).stderr
    )
    assert not list(workers["closed"].folder.glob("home/cache/builds/*/*"))

    (client.folder / "cut.so").write_bytes(Path(OCLGRIND).read_bytes()[:20_000])
    broken = client.results(*CASES, "--icd", "cut.so", status=1)
    assert {(each["outcome"], each["driver"]) for each in broken} == {("error", "unusable")}
    assert "the build lists no device" in broken[0]["message"]
    assert all(heartbeat.is_healthy for heartbeat in states(server).values())

    assert beside.poll() is None
    beside.terminate()
    other.finish(beside, status=3)
    own = ("pass", location.facts.driver, location.facts.driver_hash)
    assert drivers(read_json(other.folder / "out.json")) == {own}


def test_a_program_runs_from_the_build_and_with_the_variables_that_the_run_brings(server, machine):
    client, worker = machine("client", CLFARM_URL=str(server.address)), machine("worker")
    worker.write("check", "#!/bin/sh\necho old; false").chmod(0o755)
    client.write("build/bin/check", '#!/bin/sh\necho new; test "$MODE" = fast').chmod(0o755)
    config = worker.write("w.toml", table("check", "command", "./check"))
    worker.start("worker", "--farm", server.address, "--name", "w", "--accept-builds", "--config", config)
    await_workers(server, "w")

    run = ("--program", "check", "--retries", 0)
    [passed] = client.results(*run, "--build", "build", "--env", "MODE=fast")
    assert passed["build"] == sha256(client.folder / "build/bin/check")
    assert "new" in client.results(*run, "--build", "build", status=1)[0]["message"]
    assert "old" in client.results(*run, status=1)[0]["message"]
