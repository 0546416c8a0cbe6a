"""A tuning that the release stored still decides which kernel runs, and with which tunables."""

import json
from operator import itemgetter

import pytest

from tests.compatibility.stored import RELEASE, fields, objects, printed, without_additions

pytestmark = pytest.mark.usefixtures("inputs")

STORED = objects((RELEASE / "tunings.jsonl").read_text())
CASES = list(dict.fromkeys(tuning["case"] for tuning in STORED))
PACK_CASE = "benchdnn/current/matmul/f32/3x24:24x32"


def store(clfarm, device, tunings):
    """As if the release had tuned them on this device."""
    lines = (
        json.dumps(tuning | {"model": device["model"], "driver": device["driver"]}) for tuning in tunings
    )
    clfarm.write("home/tunings.jsonl", "".join(f"{line}\n" for line in lines))


def explain(clfarm, case, *options):
    done = clfarm("explain", case, "--kernels", "pack", "--json", *options)
    assert "warning" not in done.stderr
    return objects(done.stdout)


def usable(tunings, device):
    has_subgroups = "intel-subgroups" in device["capabilities"]
    return [tuning for tuning in tunings if has_subgroups or tuning["kernel"] != "lstm_gemv_subgroup"]


def test_every_tuning_is_listed_whole(clfarm):
    clfarm.write("home/tunings.jsonl", (RELEASE / "tunings.jsonl").read_text())
    done = clfarm("tunings", "--json")
    assert done.stderr == ""
    today, then = objects(done.stdout), printed("tunings.jsonl")
    assert fields(today) >= fields(then)
    # A later format may derive its keys in another way, and a kernel may have been merged into another.
    facts = itemgetter("case", "model", "driver", "tunables", "time_us", "made")
    assert list(map(facts, today)) == list(map(facts, then))


def test_forgetting_some_tunings_keeps_the_others(clfarm):
    clfarm.write("home/tunings.jsonl", (RELEASE / "tunings.jsonl").read_text())
    clfarm("tunings", "--match", "/conv/", "--forget")
    kept = [tuning["time_us"] for tuning in objects(clfarm("tunings", "--json").stdout)]
    assert sorted(kept) == sorted(tuning["time_us"] for tuning in STORED if "/conv/" not in tuning["case"])


@pytest.mark.parametrize("case", CASES)
def test_every_kernel_of_a_case_has_its_tuning(clfarm, cpu, case):
    store(clfarm, cpu, STORED)
    # A tuning is known by its time, which a new name for its kernel does not change.
    rows = {row["tuning"]["time_us"]: row for row in explain(clfarm, case) if row["tuning"]}
    wanted = usable([tuning for tuning in STORED if tuning["case"] == case], cpu)
    assert [tuning["kernel"] for tuning in wanted if tuning["time_us"] not in rows] == []
    for tuning in wanted:
        row = rows[tuning["time_us"]]
        assert (row["stale"], row["reason"]) == (False, None)
        assert without_additions(row["tunables"], tuning["tunables"]) == tuning["tunables"]


@pytest.mark.parametrize("order", [1, -1], ids=["as stored", "slowest first"])
def test_a_run_takes_the_kernel_with_the_best_stored_time(clfarm, cpu, order):
    """In one of the two orders, that is not the kernel that would run untuned."""
    tunings = [tuning | {"time_us": tuning["time_us"] ** order} for tuning in usable(STORED, cpu)]
    store(clfarm, cpu, tunings)
    results = clfarm.results("tuned.toml")
    best = [
        min((tuning for tuning in tunings if tuning["case"] == result["case"]), key=itemgetter("time_us"))
        for result in results
    ]
    # Forcing each by its old name says what it is called today.
    plan = '[[run]]\ncase = "{case}"\nkernel = "{kernel}"\nkernels = ["pack"]\n'
    forced = clfarm.results(clfarm.write("forced.toml", "".join(map(plan.format_map, best))))
    assert [(result["case"], result["kernel"], result["outcome"]) for result in results] == [
        (result["case"], result["kernel"], "pass") for result in forced
    ]


def test_a_tuning_of_a_changed_pack_is_stale(clfarm, cpu):
    store(clfarm, cpu, STORED)
    source = clfarm.folder / "pack/matmul.cl"
    source.write_text(source.read_text().replace("FIRST_SUM;", "FIRST_SUM * 1.0f;"))
    stale = [(row["kernel"], row["tuning"]) for row in explain(clfarm, PACK_CASE) if row["stale"]]
    assert stale == [("strided_matmul", None)]


def test_a_tuning_of_another_source_of_a_built_in_kernel_is_not_used(clfarm, cpu):
    store(clfarm, cpu, [tuning | {"source": "0123456789abcdef"} for tuning in STORED])
    rows = explain(clfarm, PACK_CASE)
    assert [row["kernel"] for row in rows if row["tuning"]] == []
    assert any(row["stale"] for row in rows)


def test_explain_and_tune_print_the_releases_fields(clfarm, cpu):
    store(clfarm, cpu, STORED)
    assert fields(explain(clfarm, CASES[0])) >= fields(printed("explain.jsonl"))
    tuned = clfarm("tune", "--case", CASES[0], "--kernel", "matmul_tiled", "--most", "1", "--json")
    assert fields(objects(tuned.stdout)) >= fields(printed("tune.jsonl"))
