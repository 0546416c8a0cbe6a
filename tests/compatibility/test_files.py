"""The plan, packs, worker's configuration, baseline and reproducer of the release."""

import subprocess
import sys

from tests.compatibility.stored import RECORDING, RELEASE, fields, objects, outcomes, printed


def test_a_plan_runs_as_it_did_with_its_packs_baseline_and_configuration(clfarm, cpu, inputs):
    [baseline] = (RELEASE / "baseline").iterdir()
    name = baseline.name.replace(RECORDING["device"]["model"], cpu["model"])
    clfarm.write(f"baseline/{name}", baseline.read_text())
    plan = clfarm.folder / "plan.toml"
    plan.write_text(plan.read_text().replace("../baseline", "baseline"))

    today, then = clfarm.results(plan, "--config", "worker.toml"), printed("plan.jsonl")
    assert outcomes(today) == outcomes(then)
    for field in ("kernel", "program", "worker", "attempts", "suite"):
        assert [result[field] for result in today] == [result[field] for result in then]
    assert fields(today) >= fields(then)
    assert "commit=abc" in clfarm("runs").stdout


def test_a_perf_run_has_the_releases_fields(clfarm, inputs):
    today = clfarm.results("--benchdnn", "--matmul 32x16:16x32", "--kernels", "pack", "--mode", "perf")
    assert fields(today) >= fields(printed("show-perf.jsonl"))


def test_the_devices_have_the_releases_fields(clfarm):
    assert fields(objects(clfarm("devices", "--json").stdout)) >= fields(RECORDING["device"])


def test_a_reproducer_still_shows_its_fault(clfarm, cpu):
    command = [sys.executable, RELEASE / "reproducer/repro.py", "--device", cpu["platform"]]
    done = subprocess.run(command, capture_output=True, text=True, env=clfarm.environment)
    assert done.returncode == 1, done.stderr
    # What it got depends on the device's rounding.
    fault = (RELEASE / "printed/repro.txt").read_text().splitlines()[-1].partition(", got")[0]
    assert fault in done.stdout


def test_a_new_reproducer_has_the_releases_files(clfarm, inputs):
    clfarm("repro", RECORDING["failing_case"], "--kernels", "faulty", "--out", "bug")
    today, then = (
        {f.name for f in path.iterdir()} for path in (clfarm.folder / "bug", RELEASE / "reproducer")
    )
    assert today >= then
