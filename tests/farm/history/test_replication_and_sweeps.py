"""One history to another, and one sweep to the next."""

import pytest
from msgspec.structs import replace

from farm.history import History, replication
from farm.history.previous_sweeps import PreviousSweeps
from farm.history.replication import position_of, read_chunk, write_chunk
from farm.history.retention import prunable, prune, was_pruned
from farm.history.store import Superseded
from farm.model.records import PlannedCase, Target
from farm.model.verdicts import judge
from farm.remote.farm_history import FarmHistory
from farm.remote.queries import inbox
from farm.remote.query_server import AlreadyCoordinated, serve_queries
from farm.scheduler.work_queue import queues_of
from suites.model.case import Outcome
from suites.model.context import Context, Mode
from tests.support import records


@pytest.fixture
def history(tmp_path):
    with History(tmp_path / "first") as history:
        yield history


@pytest.fixture
def other(tmp_path):
    with History(tmp_path / "second") as history:
        yield history


def store(history, outcomes, **more):
    """A dash is a case without a result."""
    words = outcomes.split()
    results = [
        records.result(Outcome(w.replace("-", "pass")), number=n, case=f"c{n}") for n, w in enumerate(words)
    ]
    run = history.begin(records.run(**more), [(Context(), [result.case for result in results])])
    history.add(run, [result for result, word in zip(results, words, strict=True) if word != "-"])
    return run


def copy(source, copy, run):
    while True:
        write_chunk(copy, chunk := read_chunk(source, run.id, position_of(copy, run.id)))
        yield copy.get(run.id)
        if chunk.is_last:
            return


def test_a_copy_is_finished_only_when_it_is_whole(history, other, monkeypatch):
    monkeypatch.setattr(replication, "_CHUNK_BYTES", 1)
    run = store(history, "pass fail pass", finished=1.0)
    assert [state.finished for state in copy(history, other, run)] == [None] * 4 + [1.0]
    assert list(other.results(run)) == list(history.results(run))


def test_the_copy_of_the_later_coordinator_wins_and_fences_the_earlier_out(history, other):
    run = store(history, "pass - -")
    list(copy(history, other, run))
    history.add(run, [records.result(Outcome.PASS, number=1, case="c1")])
    resumed = other.update(replace(run, epoch=5))
    other.add(resumed, [records.result(Outcome.PASS, number=2, case="c2")])
    assert read_chunk(history, run.id, position_of(other, run.id)) is None
    list(copy(other, history, run))
    assert [result.case.id for result in history.results(run)] == ["c0", "c2"]
    with pytest.raises(Superseded):
        history.add(run, [records.result(Outcome.PASS, number=1)])


@pytest.mark.parametrize("second_epoch", [4, 5, 6])
def test_only_the_first_takes_a_run_over(history, second_epoch):
    run = store(history, "pass -")
    first = history.take_over(replace(run, epoch=5, pid=1), run.epoch)
    with pytest.raises(Superseded):
        history.take_over(replace(run, epoch=second_epoch, pid=2), run.epoch)
    assert history.get(run.id) == first


def test_a_resumed_run_has_only_what_is_left_and_remembers_a_first_failure(history):
    run, failure = store(history, "pass - pass -"), records.result(Outcome.FAIL).attempt
    history.add(run, [], {(3, 0): [failure]})
    [queue] = queues_of(run, history)
    assert [(job.case.id, job.attempts) for job in queue.backlog.take("u", 9)] == [
        ("c1", []),
        ("c3", [failure]),
    ]


@pytest.mark.parametrize("data", [None, b"graph"])
def test_each_target_gets_all_of_a_parts_cases_however_it_takes_them(history, data):
    run = records.run(targets=(Target(0, "A"), Target(1, "B")))
    run = replace(run, parts=(replace(run.parts[0], targets=(0, 1)),) * 2)
    cases = [PlannedCase(n, f"c{n}", "s", data=data if n == 70 else None) for n in range(150)]
    run = history.begin(run, [(Context(), cases[:45]), (Context(), cases[45:])])
    for queue, step in zip(queues_of(run, history), (1, 32, 7, 64), strict=True):
        taken = []
        while jobs := queue.backlog.take("u", step):
            taken += [job.case for job in jobs]
        assert taken == (cases[45:] if queue.part.first else cases[:45])


@pytest.mark.parametrize(
    ("asked", "on_a_cpu", "on_a_gpu"),
    [({}, 4, 4), ({"timeout": 2.0}, 1, 4), ({"mode": Mode.PERF}, 1, 1), ({"program": "nn"}, 1, 1)],
)
def test_cases_overlap_only_where_no_time_of_theirs_is_judged(asked, on_a_cpu, on_a_gpu):
    request = replace(records.run().request, **asked)
    unit = records.result(Outcome.PASS).unit
    units = (replace(unit, executors=4, facts=replace(unit.facts, kind=kind)) for kind in ("cpu", "gpu"))
    assert list(map(request.executors_of, units)) == [on_a_cpu, on_a_gpu]


def test_a_sweep_is_compared_across_a_new_driver_and_a_night_without_results(history):
    def sweep(night, outcomes, driver):
        targets = (Target(0, "Card", "card", driver),)
        return store(history, outcomes, id=f"{night}", started=night, schedule="nightly", targets=targets)

    sweep(1, "pass fail fail pass unsupported", "1.0")
    sweep(2, "pass - - - -", "1.0")
    previous = PreviousSweeps(history, run := sweep(3, "fail pass fail - -", "2.0"))
    unsupported = [records.result(Outcome.UNSUPPORTED).attempt]
    cases = list(history.cases(run, range(3, 5)))
    results = [judge(c, 0, unsupported, False, lambda c=c: previous.passed(c.id, 0)) for c in cases]
    assert [result.verdict for result in results] == ["lost_support", "ok"]
    history.add(run, results)
    changes = previous.changes()
    assert changes.first_broken == ("c0 on Card (fail)", "c3 on Card (lost_support)")
    assert (changes.since, changes.first_fixed) == ("2", ("c1 on Card (pass)",))


def test_pruning_spares_what_runs_and_each_schedules_latest(history):
    for n, more in enumerate(({"schedule": "a"}, {"schedule": "a"}, {"finished": None}, {}, {})):
        last = store(history, "pass", **{"id": f"{n}", "started": n, "finished": 9.0, **more})
    prune(history, prunable(history.runs(), before=4, keep=0))
    assert [run.id for run in history.runs()] == ["4", "2", "1"]
    assert was_pruned(history, "3")
    assert history.context(last.parts[0].context) == Context().encoded()


def test_a_run_has_one_query_server_and_that_outlasts_malformed_queries(server, history, other, caplog):
    run = store(history, "pass fail", farm="redis://elsewhere")
    with serve_queries(server, run.id, history.path) as query_server:
        with pytest.raises(AlreadyCoordinated), serve_queries(server, run.id, history.path):
            pass
        with server.client() as client:
            client.rpush(inbox(query_server.claim.peer), b"\xc1", b"\x91" * 60_000, b"\0" * 100_000)
        assert FarmHistory(server, other).fetch(run.id).farm == str(server.address)
    assert caplog.text.count("dropped a malformed query") == 3
    assert list(other.results(run)) == list(history.results(run))
