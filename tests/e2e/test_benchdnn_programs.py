"""--program for benchdnn, with a stand-in that replays result lines."""

import json
import re
import subprocess

import pytest

from suites.model.ordinals import without_ordinal
from tests.support.programs import cases_of, stand_in

PASSED = "@:PASSED (1 ms) __REPRO: x\n"


def test_a_replay_that_dies_in_mid_batch_costs_one_case(corpus, clfarm):
    batch = corpus / "benchdnn/current/bnorm/test_bnorm_smoke"
    log = (corpus / "benchdnn/output/test_bnorm_smoke.log").read_text()
    answers = [re.sub(r"(?m)^\d+:", "@:", answer) for answer in re.findall(r"(?s).*?__REPRO.*?\n", log)]
    words = {"PASSED": "pass", "MISTRUSTED": "skipped", "Invalid case": "invalid", "supported": "unsupported"}
    expected = [next(outcome for word, outcome in words.items() if word in answer) for answer in answers]
    answers[37], expected[37] = "!segfault", "crash"
    cases = cases_of(batch)
    results = clfarm.results(batch, *stand_in(clfarm, zip(cases, answers, strict=True)), status=1)
    assert [(without_ordinal(result["case"]), result["outcome"]) for result in results] == list(
        zip((case.id for case in cases), expected, strict=True)
    )
    assert results[37]["evidence"]["command"].endswith(f"{cases[37].words[-1]}'")


@pytest.mark.long
def test_a_driver_without_kernels_runs_and_each_mishap_stays_with_its_case(clfarm, tmp_path_factory):
    fates = [
        (PASSED + "perf,cpu,jit:avx2,,--lrn ic1,0.002,0.1,0.25,8,0.5,4\n", "pass"),
        ("", "error"),
        ("[DST][3] exp:1 got:2\n@:FAILED (errors:1 total:9) (1 ms) __REPRO: x\n", "fail"),
        (PASSED, "pass"),
        ("!0", "crash"),
        (PASSED + "@:FAILED (1 ms) __REPRO: y\n", "fail"),
        ("!hang", "timeout"),
        ("unknown option\n!2", "error"),
        (PASSED + "!segfault", "crash"),
        (PASSED, "pass"),
    ]
    batch = clfarm.write(
        "test_lrn", "--skip-impl=ref " + " ".join(f"ic{n + 1}ih3" for n in range(len(fates)))
    )
    program = stand_in(clfarm, zip(cases_of(batch), (answer for answer, _ in fates), strict=True))
    clfarm.environment["TMPDIR"] = str(tmp_path_factory.mktemp("locks"))  # Not to wait for other tests.
    results = clfarm.results(batch, *program, "--mode", "perf", "--timeout", 2, "--retries", 0, status=1)
    assert [result["outcome"] for result in results] == [outcome for _, outcome in fates]
    timed, _, failed, untimed, *_ = results
    assert (timed["kernel"], timed["time_us"], timed["flops"]) == ("jit:avx2", 250, 2_000_000)
    assert (untimed["time_us"], untimed["notes"]) == (None, ["benchdnn gave no time for it"])
    assert failed["case"] == "benchdnn/current/lrn/ic3ih3/--skip-impl=ref"
    assert failed["message"].endswith("(errors:1 total:9)\noutput:\n[DST][3] exp:1 got:2")


def test_failures_are_grouped_by_message_shrunk_and_reproduced(clfarm):
    def answer(channels):
        return PASSED if channels < 5 else f"@:FAILED (errors:{channels} total:99) __REPRO: x\n"

    every = cases_of(clfarm.write("all_lrn", " ".join(f"ic{n}" for n in range(1, 80))))
    program = stand_in(clfarm, ((case, answer(case.sizes()["ic"])) for case in every))
    clfarm("run", "--benchdnn", "--lrn ic2 ic4 ic7 ic9", *program, "--retries", 0, status=1)
    group = json.loads(clfarm("triage", "--json").stdout)
    assert group["cases"] == ["benchdnn/current/lrn/ic7", "benchdnn/current/lrn/ic9"]
    assert group["shared"]
    assert json.loads(clfarm("shrink", group["cases"][1], "--json").stdout)["sizes"] == {"ic": 5}
    clfarm("repro", group["cases"][0], "--out", "repro")
    [script] = (clfarm.folder / "repro").glob("*.sh")
    again = subprocess.run(["sh", script], capture_output=True, text=True)
    assert (again.returncode, "0:FAILED (errors:7 " in again.stdout) == (1, True)


def test_exec_needs_no_configuration_and_its_failure_is_found_again_behind_later_runs(clfarm):
    options = "--exec", "sh -c 'echo wrong sum; exit 1'", "--kind", "command", "--retries", 0
    assert [result["case"] for result in clfarm.results(*options, status=1)] == ["command/sh/sh"]
    refusal = clfarm(
        "run",
        "--exec",
        "sh -c 'echo Error: bad engine; exit 1'",
        "--kind",
        "benchdnn",
        "--benchdnn",
        "--lrn ic1 ic2 ic3",
        status=3,
    )
    assert (
        "even with no case to run: Error: bad engine" in refusal.stdout + refusal.stderr
        and "crash" not in refusal.stdout
    )
    said = clfarm("repro", "command/sh/sh", "--out", "repro")
    assert "and so with the program sh" in said.stderr and "echo wrong sum" in said.stdout
    assert "cannot be detached" in clfarm("run", *options, "--detach", status=2).stderr
