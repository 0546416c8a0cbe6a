"""`clfarm tune`, through the real command."""

import json

import pytest

from farm.remote.presence import list_peers
from tests.support.command import read_json, wait_for
from tests.support.packs import write_pack
from workers.transport.roster import Roster

CASE = "benchdnn/current/matmul/f32/32x512:512x32"
# The two quickest are wrong: one drops nearly all terms, and one only the last.
WAYS = """
#if WAY == 3
    for (;;) *(volatile __global float *)dst = 0;
#elif WAY == 4
    this does not build
#endif
    if (WAY == 0 || WAY == 5)
        for (volatile int idle = 0; idle < (WAY == 0 ? 40000 : 2000); idle++);
    for (int k = 0; k < (WAY == 1 ? 1 : WAY == 2 ? K - 1 : K); k++)
"""


@pytest.fixture
def ways(clfarm, location, tmp_path_factory):
    """Writes the pack with some of them, and gives the options for it."""
    if location.facts.kind != "cpu":
        pytest.skip("an endless kernel can wedge a GPU")
    clfarm.environment["TMPDIR"] = str(tmp_path_factory.mktemp("t"))  # So no timing waits for other tests.

    def options(*listed):
        change = ("    for (int k = 0; k < K; k++)\n", WAYS)
        return "--kernels", write_pack(clfarm.folder / "pack", change, tune=f"{{ WAY = {list(listed)} }}")

    return options


def test_a_wrong_but_fast_candidate_never_wins_and_the_winner_runs(clfarm, ways):
    pack = ways(1, 0, 2, 3, 4, 5)
    done = clfarm("tune", "--case", CASE, *pack, "--kernel", "mine", "--timeout", "1", "--json")
    [found] = map(json.loads, done.stdout.splitlines())
    assert (found["case"], found["kernel"], found["tunables"]) == (CASE, "mine", {"WAY": 5})
    outcomes = {candidate["tunables"]["WAY"]: candidate["outcome"] for candidate in found["candidates"]}
    assert outcomes == {0: "pass", 1: "fail", 2: "fail", 3: "timeout", 4: "error", 5: "pass"}

    [tuned] = clfarm.results("--case", CASE, *pack)
    [untuned] = clfarm.results("--case", CASE, *pack, "--untuned", "--retries", "0", status=1)
    assert (tuned["kernel"], tuned["outcome"], untuned["outcome"]) == ("mine", "pass", "fail")
    shown = clfarm("explain", CASE, *pack).stdout
    assert "a tuning decided: mine:WAY=5 took" in shown
    assert "untuned, the pick is mine:WAY=1" in shown
    assert "mine:WAY=5" in clfarm("tunings", "--match", "mine", "--forget").stdout
    assert (clfarm.folder / "home" / "tunings.jsonl").read_text() == ""


@pytest.mark.long
def test_a_failure_of_a_tuned_kernel_keeps_its_tuning_as_it_shrinks(clfarm, ways):
    """Only the tuned setting is wrong, and only with that build option."""
    loop = "    for (int k = 0; k < K; k++)\n"
    slow = f"    for (volatile int idle = 0; idle < 40000 * (1 - WAY); idle++);\n{loop}"
    change = (loop, f"#if WAY == 1 && defined SICK\n    sum = 9;\n#endif\n{slow}")
    pack = "--kernels", write_pack(clfarm.folder / "pack", change, tune="{ WAY = [0, 1] }")
    assert "mine:WAY=1 wins" in clfarm("tune", "--case", CASE, *pack, "--kernel", "mine").stdout
    sick = (*pack, "--kernel", "mine", "--build-options", "-DSICK")
    smallest = json.loads(clfarm("shrink", CASE, *sick, "--json").stdout)
    assert smallest["sizes"] == {"M": 1, "N": 1, "K": 1}

    clfarm("run", "--case", CASE, *sick, status=1)
    clfarm("repro", smallest["case"], "--out", "bug")
    assert "WAY=1" in (clfarm.folder / "bug" / "launches.json").read_text()


@pytest.mark.long
def test_a_farms_tunings_reach_its_sweeps(clfarm, machine, server, ways):
    farm, pack = ("--farm", server.address), ways(1, 5)
    clfarm.start("worker", "--accept-kernels", *farm)
    wait_for(Roster(server).members, "the worker")
    tuner = machine("tuner")
    shown = tuner("tune", "--case", CASE, *pack, "--kernel", "mine", *farm).stdout
    assert "mine:WAY=5 wins" in shown
    assert "the untuned pick is not right" in shown

    clfarm.start("serve", *farm)
    wait_for(lambda: any(peer.run is None for peer in list_peers(server)), "`clfarm serve`")
    plan = clfarm.write("plan.toml", f'case = ["{CASE}"]\nkernels = ["pack"]\n')
    clfarm("schedule", "add", "nightly", plan, "--cron", "0 0 29 2 *", *farm)
    clfarm("schedule", "run", "nightly", *farm)
    clfarm("watch", "nightly", "--json", "sweep.json", *farm)
    assert [(result["kernel"], result["outcome"]) for result in read_json(clfarm.folder / "sweep.json")] == [
        ("mine", "pass")
    ]
