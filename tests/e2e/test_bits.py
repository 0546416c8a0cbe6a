"""Digests from run to run, `compare --bits`, twins that differ, and `soak`."""

import json

import pytest

from tests.support.command import wait_for
from tests.support.farm import await_workers
from tests.support.packs import STORE, write_pack

TICK = "(uint)((ulong)__builtin_readcyclecounter() * 2654435761ul >> 20)"
FLIPS = f"dst[m * N + n] = as_float(as_uint(sum) ^ (m + n == 0 && {TICK} % 3 == 0));"
MINE = ("--kernels", "pack", "--kernel", "mine", "--data", "usual")


def problems(*rows):
    return "--benchdnn", "--matmul " + " ".join(f"{count}x37:37x5" for count in rows)


def checked(results):
    return [result["checked"] for result in results]


def test_a_repeated_run_needs_no_reference_and_other_bits_are_listed(clfarm):
    write_pack(clfarm.folder / "pack")
    run = (*problems(101, 102), *MINE)
    first, second = clfarm.results(*run), clfarm.results(*run)
    assert checked(first) + checked(second) == ["reference"] * 2 + ["digest"] * 2
    assert checked(clfarm.results(*run, "--recheck")) == ["reference"] * 2
    assert [(r["digest"], r["data_version"]) for r in first] == [(r["digest"], 2) for r in second]

    write_pack(clfarm.folder / "pack", (STORE, "dst[m * N + n] = as_float(as_uint(sum) ^ (m == 101));"))
    third = clfarm.results(*run)
    assert checked(third) == ["digest", "reference"]
    runs = first[0]["run"], third[0]["run"]
    change, summary = map(json.loads, clfarm("compare", "--bits", "--json", *runs).stdout.splitlines())
    assert (change["kind"], change["case"], summary["status"]) == ("changed_bits", third[1]["case"], "green")
    assert "changed_bits" not in clfarm("compare", *runs).stdout


def test_an_old_baseline_is_judged_on_the_old_data_and_a_new_one_says_its_own(clfarm):
    write_pack(clfarm.folder / "pack", ("k < K;", "k < K - 1;"))
    run = (*problems(900, 901), *MINE)
    first = clfarm.results(*run, status=1)
    clfarm("baseline", "--out", "expected")
    [path] = (clfarm.folder / "expected").iterdir()
    lines = [line.partition(";")[0] for line in path.read_text().splitlines()]
    assert lines == [f"{result['case']},Fail,data=2" for result in first]

    path.write_text(path.read_text().replace("data=2;", "", 1))
    old, new = clfarm.results(*run, "--expect", "expected")
    assert (old["data_version"], new["data_version"]) == (1, 2)
    assert old["digest"] != first[0]["digest"] and new["digest"] == first[1]["digest"]
    path.write_text(path.read_text().replace("data=2", "data=3"))
    assert ":2: it was written for data 3" in clfarm("run", *run, "--expect", "expected", status=2).stderr


def test_a_driver_that_crashes_in_the_generator_leaves_the_data_to_the_host(clfarm):
    clfarm.plant("runtime/generator.cl", "    EXPECT_CONTENT;", "    __builtin_trap(); EXPECT_CONTENT;")
    [result] = clfarm.results("--benchdnn", "--matmul 200x190:190x7", "--retries", "0")
    assert (result["outcome"], result["attempts"]) == ("pass", 1)


@pytest.mark.long
def test_of_three_twins_the_one_that_changes_a_last_bit_is_named(clfarm, machine, server):
    farm = ("--farm", server.address)
    for name in ("first", "second", "third"):
        worker = machine(name)
        worker.write("w.toml", f'executors = 1\nbuild_options = "-DWORKER_{name}"')
        worker.start("worker", "--name", name, "--accept-kernels", "--config", "w.toml", *farm)
    await_workers(server, "first", "second", "third")
    write_pack(clfarm.folder / "pack", (STORE, f"\n#ifdef WORKER_second\n{FLIPS}\n#else\n{STORE}\n#endif"))
    cases = (*problems(*range(2, 12)), "--kernels", "pack", "--kernel", "mine", *farm)

    summary = clfarm("run", *cases, "--spread", "unit", "--repeat", "4", "--data", "usual").stdout
    [remark] = [line for line in summary.splitlines() if "differs from its twins" in line]
    assert remark.startswith("second:")
    # What one unit has verified holds for the others, and for another machine's runs.
    assert (
        checked(
            machine("ci").results(
                *cases[:2], "--kernels", clfarm.folder / "pack", *MINE[2:], "--device", "third", *farm
            )
        ).count("digest")
        >= 9
    )

    soaked = clfarm("soak", *cases, "--for", "4s", "--json", status=1).stdout.splitlines()
    rates = {line["worker"]: line["rate"] for line in map(json.loads, soaked)}
    assert rates["first"] == rates["third"] == 0 < rates["second"] < 0.6

    # The order of a sum with atomics may differ on every unit.
    write_pack(clfarm.folder / "pack", (STORE, f"if (K < 0) atomic_inc((__global int *)dst); {FLIPS}"))
    summary = clfarm("soak", *cases, "--for", "3s").stdout
    assert "the bits of mine vary" in summary and "differs from" not in summary


def test_a_soak_gives_way_to_a_sweep(clfarm, server):
    clfarm.environment["CLFARM_URL"] = str(server.address)
    clfarm.start("worker", "--name", "w")
    await_workers(server, "w")
    with server.client() as client:
        [unit] = wait_for(lambda: client.hkeys("farm:units"), "the unit")
        client.set(b"farm:swept:" + unit, 1)
        assert "nothing could be compared" in clfarm("soak", *problems(2), "--for", "1s", status=3).stdout
        assert not client.keys("farm:reserved:*")
        assert clfarm.results(*problems(2))[0]["outcome"] == "pass"
