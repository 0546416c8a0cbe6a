"""What `show` makes of the runtime suite's figures, and of a loss curve."""

import json
import re

import pytest

from suites.model.case import Curve, Finding, Outcome, Timing
from tests.support import records
from tests.support.histories import clfarm, history_in, store

CARD, UPGRADED = records.unit(), records.unit(driver="2.0")


@pytest.fixture
def history(tmp_path, monkeypatch):
    with history_in(tmp_path, monkeypatch) as history:
        yield history


def timed(flops, nbytes, *times):
    timings = tuple(Timing(f"k{n}", time, 0.01, 50, nbytes, False) for n, time in enumerate(times))
    return Finding(Outcome.PASS, kernel="k0", time_us=times[0], flops=flops, timings=timings)


def peaks(gflops, gbps):
    return {
        "runtime/speed/launch": timed(0, 0, 12.5),
        "runtime/speed/copy": timed(0, gbps * 10**6, 1000.0),
        "runtime/speed/arithmetic": timed(gflops * 10**6, 64, 3000.0, 1000.0),
    }


WORK = {"a/busy": timed(10**6, 1000, 10.0), "a/streaming": timed(1000, 10**5, 10.0)}


def shares(run):
    return re.findall(r"\S+% (?:flops|bytes)", clfarm("show", run)[1])


def test_a_kernel_is_a_share_of_the_nearer_peak(history):
    run = store(history, {CARD: peaks(400, 20) | WORK})
    assert shares(run) == ["25.0% flops", "50.0% bytes"]
    assert re.search(rf"12.5 µs +- +- +20.0 +400 +- +{run.id}", clfarm("show", run)[1])


def test_a_run_without_peaks_takes_the_newest_of_its_model_and_driver(history):
    first = store(history, {CARD: peaks(400, 20) | WORK})
    store(history, {CARD: peaks(1000, 100)})
    assert shares(store(history, {CARD: WORK})) == ["10.0% flops", "10.0% bytes"]
    assert shares(first) == ["25.0% flops", "50.0% bytes"]
    unmeasured = store(history, {UPGRADED: WORK})
    assert shares(unmeasured) == []
    assert "`clfarm run runtime --mode perf` measures" in clfarm("show", unmeasured)[1]


def test_a_curve_is_drawn_beside_the_references_on_one_scale(history, tmp_path):
    stalled = Curve((1, 2, 3), (1.0, 0.1, 0.1), (1.0, 1e-3, 1e-7))
    lone = Curve((1,), (0.0,), (0.0,))
    findings = {
        "training/stalled": Finding(Outcome.FAIL, "diverges", curve=stalled),
        "training/lone": Finding(Outcome.PASS, curve=lone),
    }
    _, shown = clfarm("show", store(history, {CARD: findings}), "--json", tmp_path / "out.json")
    assert re.search(r"stalled +3 +1.0e\+00 +█▇▇ +1.0e-01 +█▅▁ +1.0e-07", shown)
    assert re.search(r"lone +1 +0.0e\+00 +▁ ", shown)
    first = json.loads((tmp_path / "out.json").read_text().splitlines()[0])
    assert first["curve"] == {"epochs": [1, 2, 3], "got": [1.0, 0.1, 0.1], "expected": [1.0, 1e-3, 1e-7]}
