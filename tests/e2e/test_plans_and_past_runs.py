"""Plans, and `cancel`, `watch`, `resume` and `rerun` on one machine."""

from tests.support.command import read_json, wait_for
from tests.support.farm import many_cases, stored
from tests.support.packs import write_pack

PLAN = """
config = "worker.toml"

[[run]]
benchdnn = "--matmul 1x3:3x5 2x3:3x5"

[[run]]
benchdnn = "--matmul 1x3:3x5 2x3:3x5"
kernels = "pack"
"""


def test_a_plan_is_one_run_and_only_its_failures_are_rerun(clfarm):
    plan = clfarm.write("plans/plan.toml", PLAN)
    clfarm.write("plans/worker.toml", 'name = "mine"\nbuild-options = "-DBROKEN=2"')
    write_pack(plan.parent / "pack", ("k < K;", "k < K - (M == BROKEN);"))
    results = clfarm.results(plan, status=1)
    assert [result["case"] for result in results] == clfarm("list", plan).stdout.split()
    assert [(result["outcome"], result["worker"]) for result in results] == [("pass", "mine")] * 3 + [
        ("fail", "mine")
    ]

    write_pack(plan.parent / "pack")
    clfarm("rerun", "--json", "again.json")
    [again] = read_json(clfarm.folder / "again.json")
    assert (again["case"], again["outcome"]) == (results[3]["case"], "pass")
    assert "has no failures" in clfarm("rerun", status=3).stderr


def test_a_local_run_is_watched_and_cancelled_from_another_terminal(clfarm):
    run = clfarm.start("run", clfarm.write("test_matmul", many_cases(20_000)))
    wait_for(lambda: stored(clfarm), "the first results")
    watching = clfarm.start("watch")
    assert "still running" in clfarm("resume", status=2).stderr
    clfarm("cancel", stored(clfarm, lambda _, run: run.id))
    summary = clfarm.finish(run, status=3).stdout
    assert "it was cancelled" in summary
    assert clfarm.finish(watching, status=3).stdout == summary
