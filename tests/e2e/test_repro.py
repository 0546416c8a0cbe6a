"""Reproducers and experiments, through the real command."""

import json
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tests.support.farm import await_workers
from tests.support.oclgrind import OCLGRIND, needs_oclgrind
from tests.support.packs import SOURCE, STORE, races, write_pack

FAULTS = {
    "tail": (("k < K;", "k < K / 16 * 16;"), "dst: 120 of 120 elements wrong"),
    "stray": ((STORE, f"{STORE} dst[M * N] = 0;"), "the first at byte 480 of 480"),
    "crash": ((STORE, "((__global float *)((ulong)K << 40))[n] = sum;"), "FAULT"),
    "hang": ((STORE, "while (K) *(volatile __global float *)dst = sum;"), "it hangs"),
    "refusal": (("__kernel", "__kernel __attribute__((reqd_work_group_size(2, 1, 1)))"), "WORK_GROUP_SIZE"),
    "typo": ((STORE, "dst[m * N + n] = summ;"), "summ"),
}


def case_of(rows):
    return f"benchdnn/current/matmul/f32/{rows}x17:17x24"


def replay(folder, *arguments):
    """-S leaves out the .pth files, through which clfarm would be found."""
    places = [str(Path(find_spec(name).origin).parents[1]) for name in ("pyopencl", "numpy")]
    environment = {"PYTHONPATH": ":".join(places), "PATH": "/usr/bin:/bin", "HOME": str(folder.parent)}
    absent = subprocess.run(
        [sys.executable, "-SP", "-c", "import kernels"], env=environment, capture_output=True
    )
    assert absent.returncode
    command = [sys.executable, "-S", folder / "repro.py", *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=200)


@pytest.mark.parametrize(
    "kinds", ["tail typo", pytest.param("stray crash hang refusal typo", marks=pytest.mark.long)]
)
def test_a_reproducer_fails_for_each_kind_of_fault_until_it_is_mended(clfarm, server, kinds):
    farm = ("--farm", server.address)
    clfarm.start("worker", "--name", "one", "--accept-kernels", *farm)
    await_workers(server, "one")
    for name in kinds.split():
        change, words = FAULTS[name]
        pack, out = write_pack(clfarm.folder / name, change), clfarm.folder / f"{name}-repro"
        clfarm("repro", case_of(5), "--kernels", pack, "--timeout", "0.3", "--out", out, *farm)
        ended = replay(out)
        assert (ended.returncode, words in ended.stdout) == (1, True), ended.stdout + ended.stderr
        assert (out / "kernel0.bin").exists() != (name == "typo")
        assert (out / "evidence.txt").exists() == (name == "hang") or name == "crash"
        assert not np.isnan(np.load(out / "data.npz")["dst.low"]).any()
        if name in ("tail", "hang"):
            (out / "kernel0.cl").write_text(SOURCE)
            assert replay(out, "--timeout", "60").returncode == 0
    assert "summ" in (out / "kernel0.log").read_text()
    assert replay(out, "--device", "abacus").returncode == 2
    assert "nothing is overwritten" in clfarm("repro", case_of(5), "--out", out, status=2).stderr
    assert "in 500 runs" in clfarm("repro", case_of(5), "--out", "none", *farm, status=3).stderr


def test_a_reproducer_catches_one_run_in_fifty(clfarm, location):
    if location.facts.kind != "cpu":
        pytest.skip("the planted fault reads the CPU's cycle counter")
    pack = write_pack(clfarm.folder / "pack", races(50))
    clfarm("repro", case_of(5), "--kernels", pack, "--out", "out")
    ended = replay(clfarm.folder / "out", "--runs", "2000")
    assert (ended.returncode, "1 of 120 elements wrong" in ended.stdout) == (1, True)


@pytest.mark.long
def test_a_reproducer_singles_out_one_operation_of_a_model(clfarm):
    clfarm.plant("builtin/steps/functions.cl", "case EXP: return exp(", "case EXP: return exp2(")
    (failed, *_) = clfarm.results("smoke", "--match", "classifier", status=1)
    assert "+" in failed["kernel"]
    clfarm("repro", failed["case"], "--out", "out")
    record = json.loads((clfarm.folder / "out/launches.json").read_text())
    assert {launch["entry"] for launch in record["launches"]} == {
        "fold",
        "combine",
        "apply",
        "store",
    }  # The softmax.
    assert any("exp2(" in path.read_text() for path in (clfarm.folder / "out").glob("kernel*.cl"))
    assert replay(clfarm.folder / "out").returncode == 1


def test_experiments_say_what_each_change_did(clfarm, location):
    if location.facts.stack != "pocl":
        pytest.skip("the planted fault needs a compiler whose __OPTIMIZE__ follows -cl-opt-disable")
    fault = (STORE, f"\n#ifdef __OPTIMIZE__\nsum += 1;\n#endif\n{STORE}")
    lines = clfarm("experiment", case_of(5), "--kernels", write_pack(clfarm.folder / "pack", fault), "--json")
    found = {
        experiment["experiment"]: experiment for experiment in map(json.loads, lines.stdout.splitlines())
    }
    assert {name: experiment["effect"] for name, experiment in found.items()} == {
        "unchanged": "fails",
        "opt-disable": "passes",
        "cold-cache": "fails",
        "general-kernel": "passes",
        "twin": "not_run",
        "oclgrind": "not_run",
    }
    assert found["general-kernel"]["kernel"] == "matmul_general"


@needs_oclgrind
def test_oclgrind_sees_loads_and_races_that_give_right_numbers(clfarm):
    clfarm.environment["OCL_ICD_VENDORS"] = OCLGRIND
    faults = {
        "load": (STORE, f"volatile float unused = src[M * K]; {STORE}"),
        "race": (STORE, f"if (m + n == 0) dst[1] = 5; {STORE}"),
    }
    packs = []
    for rows, (name, change) in enumerate(faults.items(), 5):
        packs += [
            "--kernels",
            write_pack(clfarm.folder / name, change, name=f'"{name}"', when=f'"M == {rows}"'),
        ]
    cases = [word for rows in (5, 6, 7) for word in ("--case", case_of(rows))]
    load, race, sound = clfarm.results(*cases, *packs, "--device", "oclgrind", "--retries", "0", status=1)
    assert ("Invalid read" in load["message"], "data race" in race["message"]) == (True, True)
    assert "At line 8 (column" in race["message"]
    assert "sum +=" not in race["message"]  # That is line 7.
    assert sound["outcome"] == "pass"
