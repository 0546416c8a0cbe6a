"""Units that break, are mended, change their drivers, or only seem to be alive."""

import json
import os
import sys
import threading

import pytest

from tests.support import records
from tests.support.command import read_json, wait_for
from tests.support.farm import await_workers, states
from workers.protocol import Heartbeat, UnitState
from workers.transport.roster import Roster

CASES = ("--benchdnn", "--matmul " + " ".join(f"{m}x3:3x5" for m in range(1, 13)))
EXECUTE = "    def execute("


def plant_sickness(clfarm):
    """While the file that SICK names exists, every launch on that worker kills its executor."""
    sick = """    def execute(self, *arguments):
        import os
        if os.path.exists(os.environ.get("SICK", "")):
            os.abort()
        return self._really_execute(*arguments)

    def _really_execute("""
    clfarm.plant("runtime/device.py", EXECUTE, sick)


def test_a_sick_unit_is_quarantined_its_crash_is_void_and_recover_brings_it_back(clfarm, server):
    plant_sickness(clfarm)
    clfarm.environment["CLFARM_URL"], sick = str(server.address), clfarm.folder / "sick"
    script = 'echo "$0" > asked; until [ -e allowed ]; do sleep 0.1; done; rm sick'
    config = (
        f'name = "ill"\nenv = {{ SICK = "{sick}" }}\nrecover = {json.dumps(["sh", "-c", script, "{index}"])}'
    )
    clfarm.start("worker", "--config", clfarm.write("worker.toml", config))
    clfarm.start("worker", "--name", "twin")
    await_workers(server, "ill", "twin")
    sick.touch()

    summary = clfarm("run", *CASES, "--json", "out.json").stdout
    results = read_json(clfarm.folder / "out.json")
    assert {(result["verdict"], result["worker"], result["attempts"]) for result in results} == {
        ("ok", "twin", 1)
    }
    [voided] = [reason for result in results for reason in result["voided"]]
    assert voided.startswith("ill:") and "failed its probe: the executor died of SIGABRT" in voided
    assert "was absent: it is quarantined" in summary
    assert "quarantined (the executor died of SIGABRT" in clfarm("devices").stdout
    assert wait_for((clfarm.folder / "asked").read_text, "the command").strip().isdigit()

    (clfarm.folder / "allowed").touch()
    await_workers(server, "ill")
    assert {result["outcome"] for result in clfarm.results(*CASES, "--device", "ill")} == {"pass"}


def test_a_case_that_gets_its_executor_killed_each_time_is_capped(clfarm):
    planted = """    def execute(self, plan, buffers):
        if len(plan.launches) > 1:
            __import__("os").kill(0, 9)
        return self._really_execute(plan, buffers)

    def _really_execute("""
    clfarm.plant("runtime/device.py", EXECUTE, planted)
    [result] = clfarm.results("--benchdnn", "--rnn t2sic2", status=1)
    assert (result["outcome"], len(result["voided"])) == ("crash", 2)
    assert "it went so in 3 tries" in result["message"]


@pytest.mark.long
def test_a_new_driver_is_noticed_and_results_name_the_one_that_ran(clfarm, server, location):
    version, icd = clfarm.write("version", "1.0"), clfarm.write("vendors/one.icd", location.driver.library)
    clfarm.plant("runtime/platforms.py", "device.driver_version.strip()", f"open('{version}').read()")
    clfarm.environment |= {"CLFARM_URL": str(server.address), "OCL_ICD_VENDORS": str(icd.parent)}
    clfarm.start("worker", "--name", "w")

    def await_driver(driver):
        members = Roster(server).members
        wait_for(lambda: any(u.facts.driver == driver and p.is_healthy for u, p in members()), driver)

    await_driver("1.0")
    version.write_text("2.0")
    os.utime(icd, (0, 0))
    await_driver("2.0")
    assert {result["driver"] for result in clfarm.results(*CASES)} == {"2.0"}

    if sys.platform == "linux":  # Now no file tells of it, and only the next executor finds out.
        version.write_text("3.0")
        for executor in clfarm.processes("workers.executor"):  # One that lives on still has the old driver.
            os.kill(executor, 9)
        summary = clfarm("run", *CASES, "--patience", "1", status=3).stdout
        assert "12 cases did not run" in summary
        await_driver("3.0")


@pytest.mark.long
def test_a_unit_that_heartbeats_but_takes_nothing_ends_the_run(clfarm, server):
    done = threading.Event()

    def heartbeat():
        while not done.wait(0.2):
            Roster(server).send_heartbeat(records.unit(), Heartbeat(UnitState.IDLE, 60.0), 60)

    threading.Thread(target=heartbeat, daemon=True).start()
    try:
        summary = clfarm("run", *CASES, "--farm", server.address, "--patience", "1", status=3).stdout
    finally:
        done.set()
    assert "12 cases did not run on Card" in summary
    assert "does not take its batches" in summary


def test_drain_restore_and_retire_and_a_worker_of_another_protocol(clfarm, server):
    clfarm.environment["CLFARM_URL"] = str(server.address)
    for name in ("lab1", "lab10"):
        clfarm.start("worker", "--name", name)
    await_workers(server, "lab1", "lab10")
    clfarm("drain", "lab1", "--reason", "new fan")
    summary = clfarm("run", *CASES, "--spread", "unit", "--json", "out.json").stdout
    assert {result["worker"] for result in read_json(clfarm.folder / "out.json")} == {"lab10"}
    assert "was absent: it is drained: new fan" in summary
    clfarm("retire", "lab10")
    assert {name: heartbeat.state for name, heartbeat in states(server).items()} == {
        "lab1": UnitState.DRAINED
    }
    clfarm("restore", "lab")
    await_workers(server, "lab1", "lab10")

    with server.client() as client:
        client.set("farm:protocol", "99 9.0")
    assert "the farm runs clfarm 9.0, which speaks protocol 99" in clfarm("worker", status=2).stderr
