"""`compare` and `history`, on stored records."""

import json
import random

import pytest
from msgspec.structs import replace

from farm.model.request import Spread
from kernels.errors import InputError
from suites.model.case import Finding, Outcome
from tests.support import records
from tests.support.histories import FAIL, PASS, clfarm, history_in, store, timed

CARD, NEWER = records.unit(), records.unit(driver="2.0")
CPU = records.unit(name="Chip", kind="cpu")
CRASH, UNSUPPORTED, SKIPPED = map(Finding, (Outcome.CRASH, Outcome.UNSUPPORTED, Outcome.SKIPPED))


@pytest.fixture
def history(tmp_path, monkeypatch):
    with history_in(tmp_path, monkeypatch) as history:
        yield history


def compare(before, after):
    status, output = clfarm("compare", before, after, "--json")
    *changes, summary = map(json.loads, output.splitlines())
    return status, changes, summary


@pytest.mark.parametrize(
    ("before", "after", "kind", "status"),
    [
        (PASS, FAIL, "new_failure", 1),
        (PASS, [FAIL, PASS], "new_failure", 1),
        (UNSUPPORTED, CRASH, "new_failure", 1),
        (FAIL, CRASH, "worse_failure", 1),
        ([FAIL, PASS], FAIL, "worse_failure", 1),
        (PASS, UNSUPPORTED, "lost_support", 1),
        (CRASH, FAIL, "changed_failure", 0),
        (FAIL, UNSUPPORTED, "changed_failure", 0),
        (FAIL, SKIPPED, "skipped", 0),
        (FAIL, PASS, "fixed", 0),
        (UNSUPPORTED, PASS, "gained_support", 0),
        (FAIL, FAIL, None, 0),
    ],
)
def test_what_a_change_of_outcome_means(history, before, after, kind, status):
    first = store(history, {CARD: {"steady": PASS, "case": before}})
    second = store(history, {NEWER: {"case": after, "steady": PASS}})
    got, changes, _ = compare(first, second)
    assert got == status
    assert [
        (change["kind"], change["case"], change["driver_before"], change["driver"]) for change in changes
    ] == ([(kind, "case", "1.0", "2.0")] if kind else [])


def test_it_says_where_the_kernel_changed_too(history):
    later = {"same": FAIL, "pick": replace(FAIL, kernel="new"), "source": replace(FAIL, source="t")}
    later |= {"unrecorded": replace(FAIL, source=None), "passes": replace(PASS, kernel="new")}
    runs = store(history, {CARD: dict.fromkeys(later, PASS)}), store(history, {CARD: later})
    changed = {change["case"]: change["kernel_changed"] for change in compare(*runs)[1]}
    assert changed == {"same": None, "pick": "pick", "source": "source", "unrecorded": None}
    output = clfarm("compare", *runs)[1]
    assert "pick with new: pass → fail (the kernel changed too: it was k)" in output
    assert "kernel changed: k → new, in 2 cases" in output


@pytest.mark.parametrize(
    ("after", "more", "reason"),
    [
        ({CARD: {"a": PASS, "b": None}, CPU: {"a": PASS, "b": PASS}}, {}, "lacks 1 of 2 results"),
        ({CARD: {"a": PASS}, CPU: {"a": PASS}}, {}, "have no later one"),
        ({CARD: {"a": PASS, "b": PASS}}, {}, "has no counterpart"),
        ({u: {"a": PASS, "b": PASS, "c": FAIL} for u in (CARD, CPU)}, {}, "1 of those are red"),
        ({u: {"a": PASS, "b": PASS} for u in (CARD, CPU)}, {"finished": None}, "has not finished"),
        ({u: {"a": PASS, "b": PASS} for u in (CARD, CPU)}, {"gaps": ("gpu=8 is not met",)}, "gpu=8"),
        ({u: {"a": SKIPPED, "b": SKIPPED} for u in (CARD, CPU)}, {}, "no case ran"),
        ({records.unit(name=name): {"a": PASS, "b": PASS} for name in "XY"}, {}, "no device in common"),
    ],
)
def test_an_incomplete_or_empty_comparison_is_not_green(history, after, more, reason):
    before = store(history, {unit: {"a": PASS, "b": PASS} for unit in (CARD, CPU)})
    status, _, summary = compare(before, store(history, after, **more))
    assert status == 3
    assert reason in " ".join(summary["gaps"])


def test_a_selector_sets_two_drivers_or_devices_of_one_run_side_by_side(history):
    run = store(history, {CARD: {"a": PASS}, NEWER: {"a": FAIL}, CPU: {"a": None}})
    assert compare(f"{run.id}@vendor-cl 1.0", f"{run.id}@2.0")[0] == 1
    assert [change["kind"] for change in compare("@2.0", "@1.0")[1]] == ["fixed"]
    assert compare("@2.0", "@chip")[0] == 3
    for side, message in (
        ("@nvidia", "matches no device"),
        ("000@", "should read"),
        ("9", "no run is named"),
    ):
        with pytest.raises(InputError, match=message):
            compare(side, run)


def test_a_driver_that_has_gone_is_missed(history):
    before = store(history, {CARD: {"a": PASS}, NEWER: {"a": PASS}})
    assert compare(before, store(history, {NEWER: {"a": PASS}}))[0] == 3


def test_two_selectors_never_set_results_beside_themselves(history):
    twin = records.unit(worker="twin")
    store(history, {CARD: {"a": PASS}, twin: {"b": PASS}, NEWER: {"a": FAIL, "b": PASS}})
    assert "--spread unit" in compare("@1.0", "@twin")[2]["gaps"][0]
    status, _, summary = compare("@card", "@2.0")
    assert (status, [device["driver_before"] for device in summary["devices"]]) == (1, ["1.0"])


def test_a_programs_new_build_is_a_change_of_code(history):
    before = store(history, {CARD: {"a": Finding(Outcome.PASS, build="1")}})
    after = store(history, {CARD: {"a": Finding(Outcome.FAIL, build="2")}})
    assert "a: pass → fail (its code changed too)" in clfarm("compare", before, after)[1]


def test_units_are_set_beside_themselves(history):
    twin = records.unit(worker="twin")
    before = store(history, {CARD: {"a": PASS}, twin: {"a": FAIL}}, Spread.UNIT)
    assert compare(before, store(history, {twin: {"a": FAIL}, CARD: {"a": PASS}}, Spread.UNIT))[:2] == (0, [])
    assert compare(f"@{CARD.id}", "@twin")[0] == 1


def test_a_selector_cannot_part_a_run_on_any_device(history):
    run = store(history, {CARD: {"a": PASS}, CPU: {"b": PASS}}, Spread.ANY)
    with pytest.raises(InputError, match="--spread any"):
        compare("@cpu", run)


def perf_run(history, chance, noises, slower=lambda unit, case: 1.0, source="s", cases=12):
    """Each unit's noise is partly the whole run's and partly each case's, far beyond the laps' spread."""
    findings = {}
    for unit, noise in noises.items():
        drift = chance.lognormvariate(0, noise / 3)
        times = [100 * drift * chance.lognormvariate(0, noise) * slower(unit, n) for n in range(cases)]
        findings[unit] = {f"case{n}": timed(source, k=time) for n, time in enumerate(times)}
    return store(history, findings)


def test_like_runs_are_rarely_flagged_and_a_slowed_kernel_is(history):
    chance, noises = random.Random(1), {CARD: 0.01, CPU: 0.12}
    runs = [perf_run(history, chance, noises) for _ in range(40)]
    assert sum(compare(*runs[n : n + 2])[0] for n in range(0, 40, 2)) <= 1
    status, changes, summary = compare(runs[-1], perf_run(history, chance, noises, lambda *_: 1.5, "t"))
    assert (status, [(change["kind"], change["kernel_changed"]) for change in changes]) == (
        1,
        [("slower", "source")] * 2,
    )
    assert summary["geomean"] == pytest.approx(1.5, rel=0.1)


def test_each_device_is_judged_by_its_own_noise(history):
    chance, noises = random.Random(2), {CARD: 0.005, CPU: 0.3}
    before = [perf_run(history, chance, noises) for _ in range(8)][-1]
    changes = compare(before, perf_run(history, chance, noises, lambda *_: 1.1))[1]
    assert [(change["model"], len(change["cases"])) for change in changes] == [(CARD.facts.model, 12)]
    changes = compare(before, perf_run(history, chance, noises, lambda _, case: 1.3 if case == 7 else 1))[1]
    assert [(change["model"], change["case"]) for change in changes] == [(CARD.facts.model, "case7")]


def test_many_cases_do_not_make_false_alarms(history):
    chance = random.Random(3)
    runs = [perf_run(history, chance, {CARD: 0.1}, cases=1000) for _ in range(5)]
    assert compare(*runs[-2:])[:2] == (0, [])


def test_without_history_the_noise_is_assumed_and_that_is_said(history):
    before = store(history, {CARD: {"a": timed(k=100)}})
    after = store(history, {CARD: {"a": timed("t", k=150)}})
    status, output = clfarm("compare", before, after)
    assert status == 1
    assert "100 µs → 150 µs, 1.50x the time (its code changed too)" in output
    assert "Noise: assumed" in output
    assert [change["kind"] for change in compare(after, before)[1]] == ["faster"]
    assert compare(before, store(history, {CARD: {"a": PASS}}))[0] == 3


def test_a_device_that_got_quicker_does_not_hide_slower_code(history):
    def run(source, mine, other):
        timings = timed(source, mine=mine).timings + timed(other=other).timings
        return store(history, {CARD: {f"case{n}": replace(PASS, timings=timings) for n in range(8)}})

    before = run("s", 100, 100)
    assert [change["kernel"] for change in compare(before, run("t", 112, 75))[1] if change["worse"]] == [
        "mine"
    ]
    assert compare(before, run("t", 112, 100))[0] == 0


def test_a_pick_that_is_slower_is_flagged_though_no_kernel_is(history):
    before = store(history, {CARD: {"a": timed(k=100, other=200)}})
    (change,) = compare(before, store(history, {CARD: {"a": timed(other=200, k=100)}}))[1]
    assert (change["kind"], change["kernel_before"], change["kernel"], change["ratio"]) == (
        "slower",
        "k",
        "other",
        2,
    )


def test_a_cases_history_marks_new_drivers(history):
    days = [
        (CARD, timed(k=100)),
        (CARD, timed(k=101)),
        (NEWER, timed(k=200)),
        (NEWER, FAIL),
        (NEWER, SKIPPED),
    ]
    for number, (unit, finding) in enumerate(days):
        store(history, {unit: {f"other{n}": PASS for n in range(number)} | {"a": finding}, CPU: {"a": PASS}})
    output = clfarm("history", "a")[1]
    assert "▁▁│█✗·  100 µs to 200 µs" in output
    assert "002-run  driver 1.0 → 2.0" in output
    assert "✓✓✓✓✓" in output
    points = map(
        json.loads, clfarm("history", "a", "--json", "--device", "gpu", "--limit", "4")[1].splitlines()
    )
    assert [point["driver_changed"] for point in points] == [False, True, False, False]
    with pytest.raises(InputError, match="has a result for b"):
        clfarm("history", "b")


def test_another_binary_of_one_version_is_a_new_driver(history):
    old, new = (records.unit(driver_hash=letter * 64) for letter in "ab")
    for unit, finding in ((old, PASS), (new, FAIL)):
        store(history, {unit: {"a": finding}})
    assert "driver 1.0 (aaaaaaaa) → 1.0 (bbbbbbbb)" in clfarm("history", "a")[1]
    assert "driver 1.0 (aaaaaaaa) to 1.0 (bbbbbbbb)" in clfarm("triage")[1]
    assert "(bbbbbbbb)" in clfarm("compare", "000", "001")[1]


def test_outcomes_only_leaves_a_slowdown_out(history):
    runs = [store(history, {CARD: {f"a{n}": timed(k=time) for n in range(9)}}) for time in (100, 900)]
    assert (clfarm("compare", *runs)[0], clfarm("compare", *runs, "--outcomes-only")[0]) == (1, 0)
