"""`compare`, `history` and `report`, on a machine that has none of the farm's runs."""

import json

import pytest

from tests.support.farm import await_workers
from tests.support.packs import write_pack


@pytest.mark.long
def test_another_machine_compares_and_reports_the_farms_runs(clfarm, machine, server):
    farm = ("--farm", server.address)
    machine("hub").start("serve", *farm)
    clfarm.start("worker", "--name", "w", "--accept-kernels", *farm)
    await_workers(server, "w")
    run = ("--benchdnn", "--matmul 2x16:16x2 2x17:17x2", "--mode", "perf", "--kernels", "pack", *farm)
    write_pack(clfarm.folder / "pack")
    before = clfarm.results(*run)
    write_pack(clfarm.folder / "pack", ("k < K;", "k < K / 16 * 16;"))
    after = clfarm.results(*run, status=1)

    desktop = machine("desktop")
    points = desktop("history", after[1]["case"], "--json", *farm).stdout.splitlines()
    assert [(point["outcome"], point["kernel_changed"]) for point in map(json.loads, points)] == [
        ("pass", None),
        ("fail", "source"),
    ]
    lines = machine("laptop")("compare", before[0]["run"], after[0]["run"], "--json", *farm, status=1).stdout
    first, *_, summary = map(json.loads, lines.splitlines())
    assert (first["kind"], first["case"], first["kernel_changed"]) == (
        "new_failure",
        after[1]["case"],
        "source",
    )
    changed = {speed["kernel"]: speed["kernel_changed"] for speed in summary["devices"][0]["speeds"]}
    assert changed == {"mine": "source", "matmul_general": None, "matmul_tiled": None}
    assert f"{after[1]['case']},Fail," in machine("ci")("report", "--csv", "-", *farm).stdout
