"""Python tests of kernels through the real commands, on this machine and on a farm."""

import json
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.command import read_json, wait_for
from tests.support.farm import await_workers, stored
from tests.support.kernel_tests import EXAMPLES, write_test

# It drops the terms after the last whole block of 16.
TOTAL = """
    __kernel void total(__global const float *x, ulong offset, __global float *y, int n)
    {
        float sum = 0;
        for (int i = 0; i < LIMIT; i++)
            sum += x[offset / 4 + i];
        *y = sum;
    }
"""
WRONG, RIGHT = TOTAL.replace("LIMIT", "(n > 40 ? n / 16 * 16 : n)"), TOTAL.replace("LIMIT", "n")
TEST = """
    def test_total(t, n=Size(least=10, most=200, step=6)):
        x, y = t.input(n, view=4), t.output(1)
        t.kernel("k.cl:total")((1,), None, x, x.offset, y, n)
        t.expect(y, x.sum())
        t.work(flops=n)
"""
CASE = "python/test_k.py/test_total/n={}".format


def objects(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.mark.long
def test_the_examples_pass(clfarm):
    results = clfarm.results(EXAMPLES, "--fraction", "4")
    assert {result["outcome"] for result in results} == {"pass"}
    assert len({result["suite"] for result in results}) == 8
    assert max(result["bound_used"] for result in results) < 0.5


@pytest.mark.long
def test_a_failure_is_triaged_shrunk_reproduced_accepted_and_mended(clfarm):
    file = write_test(clfarm.folder / "mine", WRONG, TEST)
    results = clfarm.results("mine", "--junit", "out.xml", "--retries", "0", status=1)
    failed = [result["case"] for result in results if result["outcome"] == "fail"]
    assert len(ElementTree.parse(clfarm.folder / "out.xml").findall(".//failure")) == len(failed) > 3
    [group] = objects(clfarm("triage", "--json"))
    assert (group["kernel"], group["cases"]) == ("total", failed)
    assert group["shared"].startswith("n >= ")
    assert f"clfarm run {file} --case {failed[0]}" in clfarm("triage").stdout

    # The run keeps its files, and the smallest case is one that it did not have.
    (clfarm.folder / "mine/k.cl").write_text(RIGHT)
    [smallest] = objects(clfarm("shrink", failed[-1], "--json"))
    assert smallest["sizes"]["n"] % 6 == 0 < 40 < smallest["sizes"]["n"] <= 54
    assert smallest["neighbour"]["sizes"]["n"] in (36, 48)
    clfarm("repro", smallest["case"], "--out", "repro")
    script = [sys.executable, "-I", clfarm.folder / "repro/repro.py"]
    assert subprocess.run(script, capture_output=True).returncode == 1
    (clfarm.folder / "repro/kernel0.cl").write_text(RIGHT)
    assert subprocess.run([*script, "--runs", "2"], capture_output=True).returncode == 0
    assert "does not fail" in clfarm("shrink", failed[-1], file, status=3).stderr

    red = stored(clfarm, lambda _, run: run.id)
    clfarm("baseline", "--out", "expected")
    assert f"{len(failed)} pass" in clfarm("rerun").stdout
    assert (
        f"{len(failed)} fixed"
        in clfarm("compare", red, stored(clfarm, lambda _, run: run.id), status=3).stdout
    )
    [named] = clfarm.results("--case", failed[0], "--expect", "expected", "--mode", "perf", status=1)
    assert (named["verdict"], named["timings"][0]["gflops"] > 0 < named["timings"][0]["gbps"]) == (
        "fixed",
        True,
    )


def test_experiments_run_on_a_test(clfarm):
    file = write_test(clfarm.folder / "mine", WRONG, TEST)
    effects = {
        line["experiment"]: line["effect"] for line in objects(clfarm("experiment", CASE(42), file, "--json"))
    }
    assert [effects[name] for name in ("unchanged", "opt-disable", "cold-cache")] == ["fails"] * 3


def test_a_test_that_loops_exits_or_meddles_costs_only_its_own_cases(clfarm):
    test = """
        import os
        def test_k(t, does=["loop", "exit", "meddle", "nothing"]):
            while does == "loop": pass
            if does == "exit":
                os._exit(0)
            if does == "meddle":
                import suites.execution.problem
                suites.execution.problem.Problem.run = None
            y = t.output(1)
            t.kernel("k.cl:k")((1,), None, y)
            t.expect(y, 1)
    """
    file = write_test(clfarm.folder, "__kernel void k(__global float *y) { *y = 1; }", test)
    (clfarm.folder / "test_broken.py").write_text("import clfarm\ndef test_k(t:\n")
    clfarm.write("worker.toml", "executors = 1")
    options = "--timeout", "1", "--retries", "0", "--config", "worker.toml", "--match", "python|2x3"
    results = clfarm.results(file.parent, "--benchdnn", "--matmul 2x3:3x5", *options, status=1)
    assert [result["outcome"] for result in results] == ["error", "timeout", "crash", "pass", "pass", "pass"]
    assert results[0]["message"].startswith("test_broken.py:2: SyntaxError")
    assert results[1]["message"].endswith("while running the test's Python code")
    assert results[1]["evidence"]["backtrace"] == 'File "test_k.py", line 5 in test_k'


TUNED = """
    __kernel void k(__global float *y)
    {
        float sum = 0;
        for (int i = 0; i < STEPS; i++)
            sum = sin(sum * y[0]);
        y[0] = STEPS == 0 ? 0 : 2 * y[0] + sum;
    }
"""
TUNED_TEST = """
    def test_k(t, steps=Tunable(20_000, 0, 1, 7, -1)):
        if steps == 7:
            t.skip("not this one")
        y = t.inout(1)
        t.kernel("k.cl:k", f"-DSTEPS={steps}")((1,), None, y)
        t.expect(y, 2 * y)
"""


@pytest.mark.long
def test_tune_finds_a_correct_setting_that_later_runs_use_until_the_kernel_changes(clfarm):
    file = write_test(clfarm.folder / "mine", TUNED, TUNED_TEST)
    [tuned] = objects(clfarm("tune", file, "--json"))
    outcomes = {candidate["tunables"]["steps"]: candidate["outcome"] for candidate in tuned["candidates"]}
    assert outcomes == {20_000: "pass", 0: "fail", 1: "pass", 7: "unsupported", -1: "pass"}
    assert tuned["time_us"] == min(each["time_us"] for each in tuned["candidates"] if each["time_us"])
    [result] = clfarm.results(file)
    assert result["kernel"] == f"test_k:steps={tuned['tunables']['steps']}"
    [forced] = clfarm.results(file, "--kernel", "test_k:steps=0", "--retries", "0", status=1)
    assert forced["kernel"] == "test_k:steps=0"
    (file.parent / "k.cl").write_text(TUNED + "// Changed.")
    assert clfarm.results(file)[0]["kernel"] == "test_k:steps=20000"


@pytest.mark.long
def test_a_started_test_is_red_until_it_is_filled_in(clfarm):
    clfarm.write("src/common.cl", "#define LIMIT n\n")
    clfarm.write("src/total.cl", TOTAL)
    assert "clfarm init" in clfarm("run", "src/total.cl", status=2).stderr
    clfarm("init", "src/total.cl", "--prefix", "src/common.cl", "--out", "tests/test_total.py")
    clfarm("init", "src/total.cl")
    assert "nothing is overwritten" in clfarm("init", "src/total.cl", status=2).stderr
    assert "it has no `__kernel" in clfarm("init", "src/common.cl", status=2).stderr
    [result] = clfarm.results("tests", "--match", "n=5$", status=1)
    assert "test_total.py:" in result["message"]
    assert "the test is not finished" in result["message"]

    file = clfarm.folder / "tests/test_total.py"
    head, *pieces = file.read_text().partition("\ndef ")[2].split("...")
    filled = "".join(map(str.__add__, ["n", "1", "1", "0", "np.sum(x)"], pieces))
    file.write_text(file.read_text().partition("\ndef ")[0] + f"\ndef {head}{filled}")
    assert [result["outcome"] for result in clfarm.results("tests", "--match", "n=5$")] == ["pass"]


def test_build_says_which_file_is_refused_and_why(clfarm):
    clfarm.write("include/limit.h", "#define LIMIT n\n")
    clfarm.write("good.cl", f"#include <limit.h>\n{TOTAL}")
    clfarm.write("bad.cl", TOTAL)
    good, bad = objects(
        clfarm("build", "good.cl", "bad.cl", "--build-options", "-Iinclude", "--json", status=1)
    )
    assert (good["file"], good["outcome"], good["kernels"]) == ("good.cl", "pass", ["total"])
    assert (bad["outcome"], "bad.cl:5:" in bad["message"], "LIMIT" in bad["message"]) == ("error", True, True)
    assert "1 build: none refused" in clfarm("build", "bad.cl", "--prefix", "include/limit.h").stdout
    assert "no such file" in clfarm("build", "absent.cl", status=2).stderr


def test_only_a_worker_that_accepts_tests_runs_them_and_serve_never_does(machine, server):
    url = {"CLFARM_URL": str(server.address)}
    laptop, lab, hub = (machine(name, **url) for name in ("laptop", "lab", "hub"))
    marks = laptop.folder / "imported"
    noting = f"import sys; open({str(marks)!r}, 'a').write(sys.argv[0] + chr(10))"
    file = write_test(laptop.folder / "mine", RIGHT, f"    {noting}{TEST}")
    lab.start("worker", "--name", "strict", "--accept-kernels")
    await_workers(server, "strict")
    assert "--accept-tests" in laptop("run", file, status=3).stderr
    assert laptop("list", file).stdout.startswith(CASE(12))
    assert not marks.exists()

    lab.start("worker", "--name", "open", "--accept-tests")
    hub.start("serve")
    await_workers(server, "open")
    laptop(
        "schedule", "add", "nightly", laptop.write("plan.toml", 'sources = ["mine"]'), "--cron", "0 0 29 2 *"
    )
    laptop("schedule", "run", "nightly")
    wait_for(lambda: stored(hub, lambda _, run: run.finished), "the sweep")
    laptop("show", "nightly", "--json", "out.json", status=3)
    assert {(r["worker"], r["outcome"]) for r in read_json(laptop.folder / "out.json")} == {("open", "pass")}
    assert all(line.endswith("executor/__main__.py") for line in marks.read_text().splitlines())
