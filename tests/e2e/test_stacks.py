"""Blame on a farm of several real stacks. CLFARM_TEST_STACKS names their libraries."""

import json
import os

import pytest

from tests.support.farm import await_workers
from tests.support.packs import STORE, races, write_pack

STACKS = os.environ.get("CLFARM_TEST_STACKS", "").split(os.pathsep)
pytestmark = pytest.mark.skipif(
    len(STACKS) != 3, reason="CLFARM_TEST_STACKS must name PoCL 7, PoCL 3 and another vendor's CPU driver"
)


def where(condition, statement):
    return STORE, f"\n#if {condition}\n{statement}\n#endif\n{STORE}"


POCL = "defined POCL_DEVICE_ADDRESS_BITS"
FAULTS = {
    "tail": (("k < K;", "k < K / 16 * 16;"), "everywhere", "everywhere"),
    "lanes": (where("defined SICK", "if (n % 4 == 1) sum += 1000;"), "every_nth_lane", "unit"),
    "edge": (
        where(f"{POCL} && __clang_major__ < 16", "if (n >= N / 16 * 16) sum += 1000;"),
        "axis_tail",
        "driver",
    ),
    "nan": (where(POCL, "if (m == n) sum = NAN;"), "nan_or_inf", "vendor"),
    "race": (races(3), "scattered", "everywhere"),
    "lazy": ((STORE, f"if (n < N - 1) {STORE}"), "never_written", "everywhere"),
}


def test_six_faults_come_out_as_six_groups(clfarm, server):
    farm, libraries = ("--farm", server.address), dict(zip(("new", "old", "other"), STACKS, strict=True))
    clfarm.write("sick.toml", 'build-options = "-DSICK"')
    for name, library in (libraries | {"sick": STACKS[0]}).items():
        config = ("--config", "sick.toml") * (name == "sick")
        environment = clfarm.environment | {"OCL_ICD_VENDORS": library}
        clfarm.start("worker", "--name", name, "--accept-kernels", *config, *farm, env=environment)
    packs = []
    for rows, (name, (change, _, _)) in enumerate(FAULTS.items(), 5):
        packs += [
            "--kernels",
            write_pack(clfarm.folder / name, change, name=f'"{name}"', when=f'"M == {rows}"'),
        ]
    shapes = (
        f"{m}x{k}:{k}x{n}" for m in range(5, 12) for k in (16, 17, 32, 35, 48, 50) for n in (19, 24, 37, 40)
    )
    await_workers(server, *libraries, "sick")
    run = ("--benchdnn", "--matmul " + " ".join(shapes), *packs, "--spread", "unit", "--repeat", "2", *farm)
    assert sum(result["verdict"] != "ok" for result in clfarm.results(*run, status=1)) > 300

    groups = [json.loads(line) for line in clfarm("triage", "--json").stdout.splitlines()]
    assert sorted(
        (group["kernel"], group["pattern"], group["blame"], group["intermittent"]) for group in groups
    ) == sorted((name, pattern, blame, name == "race") for name, (_, pattern, blame) in FAULTS.items())
    case = next(group["cases"][0] for group in groups if group["kernel"] == "lanes")
    effects = {
        experiment["experiment"]: experiment["effect"]
        for experiment in map(json.loads, clfarm("experiment", case, "--json").stdout.splitlines())
    }
    assert (effects["cold-cache"], effects["twin"]) == ("fails", "passes")
