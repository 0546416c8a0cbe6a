"""A real coordinator and server, with this test as the worker."""

import base64
import json
from types import SimpleNamespace

import msgspec
import pytest

from farm.history import History
from farm.model.records import PlannedCase, Target
from farm.model.request import Request, Selection
from farm.scheduler import inquiry
from farm.scheduler.coordinator import Coordinator
from suites.model.case import Finding, Outcome
from suites.model.context import Context
from suites.programs.program import ProgramKind
from tests.support import records
from tests.support.command import wait_for
from workers.protocol import VERSION, Heartbeat, Report, TrialBatch, UnitState
from workers.transport import batch_tracker
from workers.transport.roster import Roster

UNIT = msgspec.structs.replace(records.unit(), programs=(("p", ProgramKind.GTEST),))


@pytest.fixture
def result_of(server, tmp_path):
    def run_one_case(target, work, **fields):
        """`work` is given each batch, and the batch tracker in which to hold it."""
        Roster(server).send_heartbeat(UNIT, Heartbeat(UnitState.BUSY), 600)
        with History(tmp_path / "history") as history, server.client() as client:
            run = history.begin(
                records.run(targets=(target,), **fields), [(Context(), [PlannedCase(0, "case", "s")])]
            )
            coordinator = Coordinator(run, server, history)

            def step():
                if message := client.rpop(f"farm:queue:{UNIT.id}"):
                    [[body], *_] = json.loads(base64.b64decode(json.loads(message)["body"]))
                    batch = msgspec.json.decode(body, type=TrialBatch)
                    work(batch, batch_tracker.BatchTracker(server, batch.run))
                return coordinator.step()

            return wait_for(step, "the result")[0]

    return run_one_case


def test_a_case_that_silences_its_worker_each_time_is_a_crash(result_of, monkeypatch):
    monkeypatch.setattr(batch_tracker, "LEASE_SECONDS", -1)
    result = result_of(Target(0, "any"), lambda batch, book: book.hold(batch.number, "token"))
    assert (result.finding.outcome, result.verdict) == ("crash", "new_failure")
    assert "in each of 4 tries" in result.finding.message


@pytest.mark.parametrize(("wanted", "recorded"), [(None, "2.0"), ("1.0", "1.0")])
def test_a_result_has_the_driver_that_ran_and_counts_only_for_that_one(result_of, wanted, recorded):
    drivers = iter(("2.0", "1.0"))

    def work(batch, book):
        driver = next(drivers)
        report = Report(batch.trials[0].number, Finding(Outcome.PASS, kernel=driver), 0.1, driver=driver)
        book.hold(batch.number, "token", [report])

    result = result_of(Target(0, "Card", driver=wanted), work)
    assert (result.unit.facts.driver, result.finding.kernel, len(result.attempts)) == (recorded, recorded, 1)


def test_a_programs_batch_is_of_a_protocol_that_older_workers_drop_and_its_retry_runs_alone(result_of):
    sent = []

    def work(batch, book):
        sent.append((batch.protocol > VERSION, batch.trials[0].alone))
        report = Report(batch.trials[0].number, Finding(Outcome.FAIL), 0.1, driver=UNIT.facts.driver)
        book.hold(batch.number, "token", [report])

    result_of(Target(0, "any"), work, request=Request(selection=Selection(), program="p"))
    assert sent == [(True, False), (True, True)]


def test_a_list_is_asked_for_again_when_its_message_is_lost(server, monkeypatch):
    monkeypatch.setattr(inquiry, "_INSPECT_SECONDS", 0)
    monkeypatch.setattr(inquiry, "_UNCLAIMED_SECONDS", 0)
    Roster(server).send_heartbeat(UNIT, Heartbeat(UnitState.IDLE), 600)
    farm, numbers = SimpleNamespace(server=server, user="", supervise=lambda: None), []
    lister = inquiry.Inquiry(farm, Context(program="p"), None)

    def send(_, batches):
        [(batch, _)] = batches
        numbers.append(batch.number)
        if len(numbers) == 2:
            pages = enumerate([("A.B",), ("A.C",), ()], batch.number)
            batch_tracker.BatchTracker(server, batch.run).hold(
                batch.number, "t", [Report(n, Finding(Outcome.PASS), 0, tests=page) for n, page in pages]
            )

    monkeypatch.setattr(inquiry.BatchSender, "send", send)
    [answer] = lister.listings([UNIT])
    assert (answer.names, answer.tries) == (["A.B", "A.C"], 2)
    [answer] = lister.listings([UNIT])
    assert answer.problem == "its worker does not answer"
