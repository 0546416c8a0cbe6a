"""Triage, shrinking and expectations, through the real command."""

import json
import re
import shlex

import pytest

from tests.support.farm import await_workers
from tests.support.packs import STORE, write_pack

DROPS_TAIL = ("k < K;", "k < K / 16 * 16;")


def shapes(rows, depths=(16, 17, 32, 35)):
    return ("--benchdnn", "--matmul " + " ".join(f"{m}x{k}:{k}x24" for m in rows for k in depths))


def verdicts(results):
    return [result["verdict"] for result in results]


def test_failures_come_out_as_one_group_for_each_fault(clfarm, server):
    farm = ("--farm", server.address)
    clfarm.write("sick.toml", 'build-options = "-DSICK"')
    clfarm.start("worker", "--name", "well", "--accept-kernels", *farm)
    clfarm.start("worker", "--name", "sick", "--accept-kernels", "--config", "sick.toml", *farm)
    faults = {
        "tail": DROPS_TAIL,
        "lanes": (STORE, f"\n#ifdef SICK\nif (n % 4 == 1) sum += 1000;\n#endif\n{STORE}"),
        "lazy": (STORE, f"if (n < N - 1) {STORE}"),
    }
    packs = []
    for rows, (name, change) in enumerate(faults.items(), 5):
        packs += [
            "--kernels",
            write_pack(clfarm.folder / name, change, name=f'"{name}"', when=f'"M == {rows}"'),
        ]
    await_workers(server, "well", "sick")
    clfarm("run", *shapes((5, 6, 7, 8)), *packs, "--spread", "unit", "--retries", "0", *farm, status=1)

    groups = {
        group["kernel"]: group for group in map(json.loads, clfarm("triage", "--json").stdout.splitlines())
    }
    assert {
        name: (group["pattern"], group["blame"], len(group["cases"])) for name, group in groups.items()
    } == {
        "tail": ("everywhere", "unknown", 2),
        "lanes": ("every_nth_lane", "unit", 4),
        "lazy": ("never_written", "unknown", 4),
    }
    assert groups["tail"]["shared"] == "K % 16 != 0"
    assert "another vendor would tell" in groups["tail"]["reason"]
    assert "16 red results in 3 groups" in clfarm("triage").stdout

    smallest = json.loads(clfarm("shrink", groups["lanes"]["cases"][0], "--json").stdout)
    assert (smallest["sizes"], smallest["worker"]) == ({"M": 6, "N": 2, "K": 1}, "sick")
    assert "sick" in clfarm("repro", smallest["case"], "--out", "bug").stdout
    assert len(clfarm("runs").stdout.splitlines()) == 2


@pytest.mark.long
def test_a_dropped_tail_shrinks_to_one_element(clfarm):
    pack = ("--kernels", write_pack(clfarm.folder / "pack", DROPS_TAIL))
    case = clfarm("list", "--benchdnn", "--matmul 512x1000:1000x512").stdout.strip()
    smallest = json.loads(clfarm("shrink", case, *pack, "--json").stdout)
    assert (smallest["sizes"], smallest["kernel"]) == ({"M": 1, "N": 1, "K": 1}, "mine")
    assert smallest["neighbour"]["sizes"] == {"M": 1, "N": 1, "K": 16}

    clfarm("repro", case, *pack, "--out", "bug")
    assert (clfarm.folder / "bug/data.npz").stat().st_size > 4 << 20  # More than an event holds.

    command = clfarm("shrink", smallest["case"], *pack).stdout.splitlines()[-1]
    assert "1 of 1 elements wrong" in clfarm(*shlex.split(command)[1:], status=1).stdout
    assert "does not fail" in clfarm("shrink", smallest["neighbour"]["case"], *pack, status=3).stderr
    assert "no sizes" in clfarm("shrink", "nnapi/GeneratedTests.add", status=2).stderr


@pytest.mark.long
def test_the_command_that_shrink_prints_fails_after_the_pack_was_mended(clfarm):
    pack = write_pack(clfarm.folder / "pack", DROPS_TAIL)
    [result] = clfarm.results(*shapes((1,), (3,)), "--kernels", pack, status=1)
    write_pack(pack)
    shrunk = clfarm("shrink", result["case"], "--run", result["run"])
    assert f"{pack} does not hold the pack that run {result['run']} had" in shrunk.stderr
    command = shlex.split(shrunk.stdout.splitlines()[-1])
    assert "1 of 1 elements wrong" in clfarm(*command[1:], status=1).stdout
    assert "does not hold" not in clfarm("repro", command[3], "--out", "bug").stderr


def test_a_baseline_excuses_what_it_lists_until_that_changes(clfarm):
    run = (*shapes((5,), (16, 17, 35)), "--kernels", write_pack(clfarm.folder / "pack", DROPS_TAIL))
    first = clfarm.results(*run, status=1)
    assert first[1]["diagnosis"]["pattern"] == "everywhere"
    assert "no such folder" in clfarm("run", *run, "--expect", "known", status=2).stderr
    assert "2 added" in clfarm("baseline", "--out", "known").stdout
    run += ("--expect", "known")
    assert verdicts(clfarm.results(*run, "--match", "x17|x35")) == ["expected_failure"] * 2

    write_pack(clfarm.folder / "pack", ("k < K;", "k < K % 32;"))
    assert verdicts(clfarm.results(*run, status=1)) == ["ok", "fixed", "expected_failure"]
    assert re.search(r"^fixed \S+ on \S+:0$", clfarm("run", *run, status=1).stderr, re.MULTILINE)
    assert "0 added, 1 removed" in clfarm("baseline", "--out", "known").stdout
    clfarm.write("known/all-skips.txt", "# slow\r\n5x16:\r\n")
    results = clfarm.results(*run)
    assert verdicts(results) == ["ok", "ok", "expected_failure"]
    assert (results[0]["outcome"], results[0]["listed_at"][-15:]) == ("skipped", "all-skips.txt:2")
