import pytest

from suites.model.case import Finding, Outcome
from workers.protocol import BatchClosed, Report
from workers.transport import batch_tracker
from workers.transport.batch_tracker import BatchState, BatchTracker


def report(trial):
    return Report(trial, Finding(Outcome.PASS), 0.1)


@pytest.fixture
def tracker(server):
    tracker = BatchTracker(server, "run")
    tracker.offer(1)
    return tracker


def test_a_repeated_message_finds_its_batch_taken(tracker):
    assert [tracker.hold(1, "first"), tracker.hold(1, "second"), tracker.hold(2, "first")] == [
        True,
        False,
        False,
    ]


def test_a_repeated_commit_reaches_the_log_once(tracker):
    tracker.hold(1, "token", [report(7)])
    tracker.hold(1, "token", [report(7), report(8)])
    assert tracker.read(0) == [report(7), report(8)]


def test_a_holder_that_thaws_late_can_add_nothing(tracker, monkeypatch):
    monkeypatch.setattr(batch_tracker, "LEASE_SECONDS", -1)
    tracker.hold(1, "token", [report(7)])
    assert tracker.inspect([1], grace=60) == {1: BatchState.HELD}
    assert tracker.inspect([1], grace=0) == {1: BatchState.CLOSED}
    assert not tracker.hold(1, "token", [report(8)])
    assert tracker.read(0) == [report(7), BatchClosed(1, lost=True)]


def test_only_an_unclaimed_batch_can_be_withdrawn(tracker):
    tracker.offer(2)
    tracker.hold(2, "token")
    tracker.withdraw(1)
    tracker.withdraw(2)
    assert tracker.read(0) == [BatchClosed(1, lost=False)]
    assert [tracker.hold(1, "late"), tracker.hold(2, "token")] == [False, True]


def test_a_batch_that_the_server_forgot_is_closed(tracker, server):
    with server.client() as client:
        client.flushall()
    tracker.inspect([1], grace=0)
    assert tracker.read(0) == [BatchClosed(1, lost=False)]


def test_a_malformed_event_is_dropped(tracker, server, caplog):
    with server.client() as client:
        client.xadd("farm:run:run:log", {"event": "{not json"})
    tracker.hold(1, "token", [report(7)])
    assert tracker.read(0) == [report(7)]
    assert "malformed" in caplog.text
