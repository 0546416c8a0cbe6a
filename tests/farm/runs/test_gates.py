import pytest

from farm.model.records import Gate
from farm.runs.gates import gate_of
from farm.runs.lookup import RunLookup
from kernels.errors import InputError
from tests.support import records
from tests.support.histories import FAIL, PASS, history_in, store

CARD = records.unit()
WHOLE, PARTIAL, EMPTY = {"a": FAIL, "b": PASS}, {"a": None, "b": PASS}, {"a": None, "b": None}


@pytest.fixture
def history(tmp_path, monkeypatch):
    with history_in(tmp_path, monkeypatch) as history:
        yield history


def against(history, name, **options):
    return gate_of({"against": name, **options}, RunLookup(history, None)).against


@pytest.mark.parametrize(
    ("nights", "taken"), [([WHOLE, WHOLE], 1), ([WHOLE, PARTIAL, EMPTY], 0), ([PARTIAL, PARTIAL, EMPTY], 1)]
)
def test_a_schedule_means_its_latest_sweep_that_has_all_its_results(history, nights, taken):
    sweeps = [store(history, {CARD: findings}, schedule="nightly") for findings in nights]
    store(history, {CARD: WHOLE}, schedule="nightly", finished=None)
    assert against(history, "nightly") == sweeps[taken].id


def test_a_gate_that_is_run_again_does_not_excuse_itself(history):
    sweep = store(history, {CARD: WHOLE}, labels={"commit": "3f2a91"})
    store(history, {CARD: WHOLE}, labels={"commit": "3f2a91"}, gate=Gate(against=sweep.id))
    assert against(history, "commit=3f2a") == sweep.id


def test_a_run_that_cannot_serve_is_refused_at_once(history):
    checked, empty = store(history, {CARD: WHOLE}), store(history, {CARD: EMPTY}, schedule="nightly")
    for name, options, message in (
        ("nightly", {}, "no sweep of that name has ended with results"),
        (empty.id, {}, "has no results"),
        (checked.id, {"fail_on": "slower"}, "was not --mode perf"),
    ):
        with pytest.raises(InputError, match=message):
            against(history, name, **options)
