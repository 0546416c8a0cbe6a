"""The batch tracker on a real server, under any order of claims, repeats, silences and losses."""

import itertools
from unittest import mock

from hypothesis import given
from hypothesis import strategies as st

from suites.model.case import Finding, Outcome
from workers.protocol import BatchClosed, Report
from workers.transport import batch_tracker
from workers.transport.batch_tracker import BatchTracker
from workers.transport.server import PREFIX

ACTIONS = ("hold", "hold", "hold and fall silent", "hand back", "withdraw", "inspect", "forget")
steps = st.tuples(
    st.sampled_from(ACTIONS), st.integers(0, 2), st.sampled_from("ab"), st.sets(st.integers(0, 3))
)
runs = itertools.count()


@given(st.lists(steps, max_size=25))
def test_each_trial_is_logged_once_by_its_holder_and_never_after_its_batch_closed(server, script):
    tracker = BatchTracker(server, run := f"run{next(runs)}")
    holders, silent, gone, committed = {}, set(), set(), []
    for batch in range(3):
        tracker.offer(batch)
    for action, batch, token, trials in script:
        if action.startswith("hold"):
            numbers = [10 * batch + trial for trial in sorted(trials)]
            with mock.patch.object(batch_tracker, "LEASE_SECONDS", 600 if action == "hold" else -1):
                held = tracker.hold(
                    batch, token, [Report(number, Finding(Outcome.PASS), 0.0) for number in numbers]
                )
            assert held == (batch not in gone and holders.setdefault(batch, token) == token)
            if held:
                committed += [number for number in numbers if number not in committed]
                (silent.discard if action == "hold" else silent.add)(batch)
        elif action == "inspect":
            tracker.inspect([batch], grace=0)
            gone |= {batch} & silent
        elif action == "forget":
            with server.client() as client:
                client.delete(f"{PREFIX}run:{run}:batch:{batch}")
            gone.add(batch)
        else:
            token = token if action == "hand back" else ""
            tracker.hand_back(batch, token)
            gone |= {batch} if holders.get(batch, "") == token else set()

    tracker.inspect(sorted(gone), grace=0)
    closed, logged = set(), []
    for event in tracker.read(0) if gone or committed else ():
        if isinstance(event, BatchClosed):
            closed.add(event.batch)
        else:
            assert event.trial // 10 not in closed
            logged.append(event.trial)
    assert (logged, closed) == (committed, gone)
