"""The rules of a search, and the stores."""

import json

import pytest
from msgspec.structs import replace

from farm.history.tuning_store import FileStore, ServerStore
from farm.tuning.rounds import TuningResult
from farm.tuning.search import Search
from kernels.selection.tunings import Tuning
from suites.model.case import Finding, Outcome, Timing
from tests.support.harness import cases_of
from tests.support.packs import read_context, write_pack
from tests.support.records import facts, unit

[MATMUL] = (case.operation() for case in cases_of("--matmul 64x64:64x64"))
ONE = Tuning(
    problem="p",
    model="m",
    driver="1",
    kernel="k",
    source="s",
    tunables={"A": 1},
    time_us=2.0,
    case="c",
    made=3.0,
)


def finished(context, judge, most=200):
    """`judge` is given a variant's text and whether this is a final. It gives a time, or an outcome."""
    search = Search.of_operation(MATMUL, facts(kind="cpu"), context, most)
    while measurements := search.next_measurements():
        for measurement in measurements:
            answers = {
                str(candidate.variant): judge(str(candidate.variant), len(measurement) > 1)
                for candidate in measurement
            }
            timings = tuple(Timing(name, us, 0.0, 7, 1, False) for name, us in answers.items())
            faults = (Finding(what, "", name) for name, what in answers.items() if isinstance(what, Outcome))
            search.record(measurement, next(faults, Finding(Outcome.PASS, timings=timings)))
    return search


@pytest.mark.parametrize(
    ("measured_us", "final"), [(1.0, Outcome.FAIL), (1.0, Outcome.CRASH), (1.0, 9.0), (0.0, 0.0)], ids=str
)
def test_a_lucky_measurement_or_a_time_of_zero_never_wins(tmp_path, measured_us, final):
    def judge(variant, is_final):
        return {"mine:A=2": final if is_final else measured_us, "mine:A=3": 4.0}.get(variant, 5.0)

    search = finished(read_context([write_pack(tmp_path, tune="{ A = [1, 2, 3] }")], None), judge)
    assert (str(search.winner.variant), search.winner.is_confirmed) == ("mine:A=3", True)
    assert min(search.tunings("", 0.0), key=lambda candidate: candidate.time_us).tunables == {"A": 3}


def test_where_no_candidate_is_right_there_is_no_winner(tmp_path):
    context = read_context([write_pack(tmp_path, tune="{ A = [1, 2] }")], "mine")
    search = finished(context, lambda variant, _: Outcome.FAIL if "mine" in variant else 1.0)
    result = TuningResult("case", unit(), search)
    assert (search.winner, result.is_red, result.message) == (None, True, "no candidate was right")
    assert [(tuning.kernel, tuning.time_us) for tuning in search.tunings("", 0.0)] == [("mine", None)]


def test_a_hopeless_built_in_kernel_costs_one_build():
    search = finished(read_context([], None), lambda variant, _: 900.0 if "panels" in variant else 10.0)
    panels = [
        candidate.outcome for candidate in search.candidates if candidate.variant.kernel == "matmul_panels"
    ]
    assert panels[0] == "pass"
    assert set(panels[1:]) == {None}


def test_a_packs_settings_are_tried_though_its_default_does_not_fit(tmp_path):
    keys = {"tune": "{ A = [5, 4, 3, 128] }", "when": '"A != 5"', "local": '["A", 1]'}
    search = finished(read_context([write_pack(tmp_path, **keys)], "mine"), lambda *_: 1.0)
    assert {candidate.variant.tunables["A"]: candidate.outcome for candidate in search.candidates} == {
        4: "pass",
        3: "error",
        128: "error",
    }
    assert str(search.winner.variant) == "mine:A=4"


def test_a_huge_space_is_sampled(tmp_path):
    tune = ", ".join(f"{name} = {list(range(50))}" for name in "PQRST")
    search = finished(
        read_context([write_pack(tmp_path, tune=f"{{ {tune} }}")], "mine"), lambda *_: 1.0, most=20
    )
    assert len(search.candidates) == 20
    assert len({candidate.variant.tunables["P"] for candidate in search.candidates}) > 10


def test_both_stores_replace_by_key(tmp_path, server):
    newer, other = replace(ONE, tunables={"A": 2}), replace(ONE, driver="2")
    for store in (FileStore(tmp_path / "new" / "tunings.jsonl"), ServerStore(server)):
        store.change(add=[other, ONE])
        store.change(add=[newer])
        assert store.tunings() == (newer, other)
        store.change(remove=[newer])
        assert store.tunings() == (other,)


def test_what_cannot_be_read_is_named_and_kept(tmp_path, caplog):
    first = {"problem": "p", "model": "m", "driver": "1", "kernel": "k", "source": "s", "case": "c"}
    first |= {"format": 1, "tunables": {"A": 1}, "time_us": 2.0, "made": 3.0}
    lines = [json.dumps(first), "", json.dumps(first | {"format": 3}), '{"format": 1, "prob']
    (path := tmp_path / "tunings.jsonl").write_text("\r\n".join(lines), "utf-8-sig")
    store = FileStore(path)
    assert store.tunings() == (ONE,)
    assert [problem.split(": ")[0] for problem in caplog.messages] == [f"{path}:3", f"{path}:4"]
    assert "it has format 3, and this clfarm reads formats 1 and 2" in caplog.messages[0]
    store.change(remove=[ONE])
    assert path.read_text().splitlines() == lines[2:]
