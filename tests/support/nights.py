"""A made-up history of nightly sweeps, in which a little of everything happens."""

import random
import time
from datetime import date, datetime, timedelta

from msgspec.structs import replace

from farm.history import totals
from farm.history.previous_sweeps import PreviousSweeps
from farm.model.run_names import run_id
from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Diagnosis, Element, Pattern
from tests.support import records
from tests.support.histories import store

_GFLOPS = {"Big GPU": 21_000, "Small GPU": 4_200, "Mobile GPU": 610, "Server CPU": 1_300}
_PLATFORMS = dict(zip(_GFLOPS, ("Alpha", "Beta", "Gamma", "Delta"), strict=True))
_TYPES = ("f32", "f16", "bf16", "u8:s8:f32")
_WORST = (Element((0, 31), "1.5273", "0", "2.1e-03"), Element((5, 30), "-0.8125", "0", "1.9e-03"))
_TAIL = Diagnosis(Pattern.AXIS_TAIL, "the last 3 of axis 1", _WORST, ("." * 28 + "+###",) * 6)
WRONG = Finding(Outcome.FAIL, "dst: 24 of 256 elements are out of bounds", "matmul_tiled", diagnosis=_TAIL)


def case_id(number):
    m, k, n = number // 4 % 40 + 1, number // 160 + 16, number % 7 + 29
    return f"benchdnn/current/matmul/{_TYPES[number % 4]}/{m}x{k}:{k}x{n}"


def _expectations(folder, cases, nights):
    def day(ahead):
        return date.today() + timedelta(ahead)

    old = f"how=wrong;since={day(-nights)};until={day(-3)};owner=compiler;bug=https://bugs.example.org/118"
    new = f"how=wrong;since={day(-9)};until={day(30)};owner=runtime;bug=https://bugs.example.org/164"
    folder.mkdir()
    lines = [f"{case},Fail,{new if number % 3 else old}" for number, case in enumerate(cases[2::100])]
    (folder / "gamma-mobile-gpu-fails.txt").write_text("\n".join(lines))
    (folder / "all-flakes.txt").write_text(f"# known: owner=runtime\n^{cases[4]}$\n^{cases[8]}$")


def fill(history, folder, nights, results, broken=3, farm=None):
    """A new driver of the small GPU breaks some cases for the last `broken` nights."""
    cases, chance = [case_id(number) for number in range(results // len(_GFLOPS))], random.Random(3)
    _expectations(folder / "known", cases, nights)
    broken_since = nights - broken

    def findings(name, night):
        speed = (
            _GFLOPS[name] * chance.gauss(1, 0.02) * (1.3 if name == "Big GPU" and night >= nights // 3 else 1)
        )
        passed = Finding(Outcome.PASS, "", "matmul_tiled", 0.1, round(2e6 / speed, 1), 2 * 10**9, source="s")
        found = dict.fromkeys(cases, passed)
        if name == "Mobile GPU":
            found |= dict.fromkeys(cases[2::100], WRONG)
            found |= {
                case: [WRONG, passed]
                for case, rate in ((cases[4], 0.3), (cases[12], 0.05))
                if chance.random() < rate
            }
        if name == "Small GPU" and night >= broken_since:
            found |= dict.fromkeys(cases[1::140], WRONG)
        return found

    for night in range(nights):
        drivers = {"Big GPU": 1 + (night >= nights // 3), "Small GPU": 1 + (night >= broken_since)}
        units = {
            name: records.unit(
                "lab", name=name, platform=_PLATFORMS[name], driver=f"24.{drivers.get(name, 1)}"
            )
            for name in _GFLOPS
        }
        started = time.time() - 86400 * (nights - night - 0.6)
        run = store(
            history,
            {unit: findings(name, night) for name, unit in units.items()},
            expect=folder / "known",
            labels={"commit": f"{chance.getrandbits(28):07x}"},
            id=run_id(datetime.fromtimestamp(started), f"night {night}"),
            schedule="nightly",
            farm=farm,
            started=started,
            finished=started + chance.gauss(2400 - 300 * drivers["Big GPU"], 40),
        )
        if night == broken_since:
            run = history.update(replace(run, changes=PreviousSweeps(history, run).changes()))
        totals.kept_board(run, history)  # As a coordinator does.
