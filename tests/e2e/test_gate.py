"""A gate for a pull request: `--against`, `--budget`, `--max-fail` and `--markdown`."""

import json
from collections import Counter

import pytest

from farm.remote.presence import list_peers
from tests.support.command import wait_for
from tests.support.farm import await_workers, many_cases
from tests.support.oclgrind import OCLGRIND, needs_oclgrind
from tests.support.packs import STORE, write_pack

WRONG_FOR_3 = "dst[m * N + n] = M == 3 ? sum + 1 : sum;"
WRONG_FOR_3_AND_4 = "dst[m * N + n] = M == 3 || M == 4 ? sum + 1 : sum;"


def verdicts(results):
    return Counter(result["verdict"] for result in results)


def test_a_fresh_runner_is_excused_only_the_failures_that_the_nightly_has(server, machine):
    url = str(server.address)
    hub, runner = machine("hub", CLFARM_URL=url), machine("runner", CLFARM_URL=url)
    hub.start("worker", "--name", "w", "--accept-kernels")
    hub.start("serve")
    write_pack(hub.folder / "pack", (STORE, WRONG_FOR_3))
    plan = hub.write("plan.toml", 'benchdnn = "--matmul 2x3:3x5 3x3:3x5 4x3:3x5"\nkernels = "pack"')
    await_workers(server, "w")
    wait_for(lambda: list_peers(server), "`clfarm serve`")
    hub("schedule", "add", "nightly", plan, "--cron", "0 0 29 2 *")
    nightly = hub("schedule", "run", "nightly", "--label", "commit=3f2a91").stdout.strip()
    hub("watch", "commit=3f2a", status=1)

    def gate(store, *options, status):
        write_pack(runner.folder / "pack", (STORE, store))
        cases = ("--benchdnn", "--matmul 2x3:3x5 3x3:3x5 4x3:3x5", "--kernels", "pack")
        return runner.results(*cases, "--against", "nightly", *options, status=status)

    worse = gate(WRONG_FOR_3_AND_4, "--markdown", "pr.md", "--label", "pr=7", status=1)
    assert [result["verdict"] for result in worse] == ["ok", "expected_failure", "new_failure"]
    assert all(result["labels"] == {"pr": "7"} and result["finished_at"] for result in worse)
    summary = (runner.folder / "pr.md").read_text()
    assert summary.startswith("## ❌ clfarm is red") and f"+    {WRONG_FOR_3_AND_4}" in summary
    assert json.loads(runner("triage", "--json").stdout)["last_good_run"] == nightly
    assert verdicts(gate(STORE, status=0)) == {"ok": 3}
    assert verdicts(gate("dst[m * N + n] = M == 3 ? NAN : sum;", status=1)) == {"ok": 2, "new_failure": 1}
    [listed] = runner("runs", "--json", "--label", "pr=7", "--status", "red").stdout.splitlines()
    assert json.loads(listed)["against"] == nightly


def test_max_fail_ends_a_run_early(clfarm):
    write_pack(clfarm.folder / "pack", (STORE, "dst[m * N + n] = sum + 1;"))
    clfarm.write("test_matmul", many_cases(20_000))
    summary = clfarm("run", "test_matmul", "--kernels", "pack", "--max-fail", 2, status=1).stdout
    assert "--max-fail stopped it after" in summary and "results are missing" in summary


def test_a_budget_takes_a_changed_kernel_first_and_then_what_failed(clfarm):
    clfarm.write("test_matmul", many_cases(58))
    write_pack(clfarm.folder / "old", (STORE, "dst[m * N + n] = sum + 1;"), name='"old"', when='"M == 20"')
    run = ("test_matmul", "--kernels", "old", "--kernels", "rare")
    write_pack(clfarm.folder / "rare", name='"rare"', when='"M == 29 and K == 2"')
    clfarm("run", *run, "--label", "night=1", status=1)
    write_pack(
        clfarm.folder / "rare", (STORE, f"{STORE} // Edited."), name='"rare"', when='"M == 29 and K == 2"'
    )
    results = clfarm.results(*run, "--against", "night=1", "--budget", "1h")
    assert [result["kernel"] for result in results[:3]] == ["rare", "old", "old"]
    assert verdicts(results) == {"ok": 56, "expected_failure": 2}


@needs_oclgrind
@pytest.mark.long
def test_a_sweep_brings_the_build_that_its_command_fetches(server, machine):
    hub = machine("hub", CLFARM_URL=str(server.address))
    (hub.folder / "builds").mkdir()
    hub.write("fetch", f"#!/bin/sh\ncp {OCLGRIND} builds/tonight.so && echo commit=3f2a").chmod(0o755)
    hub.start("worker", "--name", "w", "--accept-builds")
    hub.start("serve", "--allow-builds", "builds", "--allow-command", "./fetch")
    await_workers(server, "w")
    wait_for(lambda: list_peers(server), "`clfarm serve`")
    plan = 'benchdnn = "--matmul 2x3:3x5"\nprepare = ["./fetch"]\nicd = "builds/tonight.so"'
    hub("schedule", "add", "nightly", hub.write("plan.toml", plan), "--cron", "0 0 29 2 *")
    hub("schedule", "run", "nightly")
    assert "The driver under test: Oclgrind" in hub("watch", "commit=3f2a").stdout


def test_a_slowdown_can_fail_only_a_perf_run(clfarm):
    assert "perf" in clfarm("run", "smoke", "--fail-on", "slower", status=2).stderr
