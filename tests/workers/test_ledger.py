import pytest

from suites.model.case import Finding, Outcome
from workers import ledger as ledger_module
from workers.ledger import Ledger, Standing
from workers.protocol import Closed, Report


def report(trial):
    return Report(trial, Finding(Outcome.PASS), 0.1)


@pytest.fixture
def ledger(server):
    ledger = Ledger(server, "run")
    ledger.offer(1)
    return ledger


def test_a_repeated_message_finds_its_batch_taken(ledger):
    assert [ledger.hold(1, "first"), ledger.hold(1, "second"), ledger.hold(2, "first")] == [
        True,
        False,
        False,
    ]


def test_a_repeated_commit_reaches_the_log_once(ledger):
    ledger.hold(1, "token", [report(7)])
    ledger.hold(1, "token", [report(7), report(8)])
    assert ledger.read(0) == [report(7), report(8)]


def test_a_holder_that_thaws_late_can_add_nothing(ledger, monkeypatch):
    monkeypatch.setattr(ledger_module, "LEASE_SECONDS", -1)
    ledger.hold(1, "token", [report(7)])
    assert ledger.inspect([1], grace=60) == {1: Standing.HELD}
    assert ledger.inspect([1], grace=0) == {1: Standing.CLOSED}
    assert not ledger.hold(1, "token", [report(8)])
    assert ledger.read(0) == [report(7), Closed(1, lost=True)]


def test_only_an_unclaimed_batch_can_be_withdrawn(ledger):
    ledger.offer(2)
    ledger.hold(2, "token")
    ledger.withdraw(1)
    ledger.withdraw(2)
    assert ledger.read(0) == [Closed(1, lost=False)]
    assert [ledger.hold(1, "late"), ledger.hold(2, "token")] == [False, True]


def test_a_batch_that_the_server_forgot_is_closed(ledger, server):
    with server.client() as client:
        client.flushall()
    ledger.inspect([1], grace=0)
    assert ledger.read(0) == [Closed(1, lost=False)]


def test_a_malformed_event_is_dropped(ledger, server, caplog):
    with server.client() as client:
        client.xadd("farm:run:run:log", {"event": "{not json"})
    ledger.hold(1, "token", [report(7)])
    assert ledger.read(0) == [report(7)]
    assert "malformed" in caplog.text
