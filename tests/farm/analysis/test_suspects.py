import random

import pytest

from farm.analysis import noise
from farm.analysis.suspects import suspects
from tests.support import records
from tests.support.histories import history_in, store, timed


@pytest.fixture
def suspects_after(tmp_path, monkeypatch):
    """Each night has a factor for the times of the kernel `slow`. All times have 2% of noise."""
    chance = random.Random(0)

    def night(factor):
        times = {
            f"s/{kernel}{n}": {kernel: 100 * n * chance.gauss(1, 0.02)}
            for kernel in "ab"
            for n in range(1, 9)
        }
        times |= {f"s/slow{n}": {"slow": 100 * n * factor * chance.gauss(1, 0.02)} for n in range(1, 9)}
        return {records.unit(): {case: timed(**own) for case, own in times.items()}}

    def found(factors):
        last, *earlier = reversed([store(history, night(each), schedule="nightly") for each in factors])
        noises = noise.measure(history, noise.calibration_runs(earlier, earlier[0], last))
        return [
            (each.change.kernels.after, each.is_drift) for each in suspects(history, last, earlier, noises)
        ]

    with history_in(tmp_path, monkeypatch) as history:
        yield found


@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([1] * 20, []),
        ([1] * 10 + [3], [("slow", False)]),
        ([1] * 10 + [3, 1], []),
        ([1.01**night for night in range(60)], [("slow", True)]),
    ],
)
def test_a_step_and_a_slow_drift_are_noticed_and_noise_is_not(suspects_after, factors, expected):
    assert suspects_after(factors) == expected
