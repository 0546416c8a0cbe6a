"""--program for benchdnn, with a stand-in that replays result lines."""

import re

from suites.case import without_ordinal
from tests.support.programs import cases_of, stand_in

PASSED = "@:PASSED (1 ms) __REPRO: x\n"


def test_a_replay_that_dies_in_mid_batch_costs_one_case(corpus, clfarm):
    batch = corpus / "benchdnn/current/bnorm/test_bnorm_smoke"
    log = (corpus / "benchdnn/output/test_bnorm_smoke.log").read_text()
    answers = [re.sub(r"(?m)^\d+:", "@:", one) for one in re.findall(r"(?s).*?__REPRO.*?\n", log)]
    words = {"PASSED": "pass", "MISTRUSTED": "skipped", "Invalid case": "invalid", "supported": "unsupported"}
    expected = [next(outcome for word, outcome in words.items() if word in one) for one in answers]
    answers[37], expected[37] = "!segfault", "crash"
    cases = cases_of(batch)
    results = clfarm.results(batch, *stand_in(clfarm, zip(cases, answers, strict=True)), status=1)
    assert [(without_ordinal(one["case"]), one["outcome"]) for one in results] == list(
        zip((case.id for case in cases), expected, strict=True)
    )
    assert results[37]["evidence"]["command"].endswith(f"{cases[37].words[-1]}'")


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
    results = clfarm.results(batch, *program, "--mode", "perf", "--timeout", 1, "--retries", 0, status=1)
    assert [one["outcome"] for one in results] == [outcome for _, outcome in fates]
    timed, _, failed, untimed, *_ = results
    assert (timed["kernel"], timed["time_us"], timed["flops"]) == ("jit:avx2", 250, 2_000_000)
    assert (untimed["time_us"], untimed["notes"]) == (None, ["benchdnn gave no time for it"])
    assert failed["case"] == "benchdnn/current/lrn/ic3ih3/--skip-impl=ref"
    assert failed["message"].endswith("(errors:1 total:9)\noutput:\n[DST][3] exp:1 got:2")
