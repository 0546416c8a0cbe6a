"""One run through every kind of fault, in a seeded order, on the deployed server.

CLFARM_TEST_SEED picks the order and the victims.
"""

import os
import random
import signal
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from farm.history import History
from tests.support.command import read_json, wait_for
from tests.support.farm import Link, await_workers, many_cases, states, stored
from workers.protocol import UnitState
from workers.transport.batch_tracker import LEASE_SECONDS
from workers.transport.roster import Roster

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="processes are found through /proc")

CASES, ROUNDS = 24_000, 3
WORKERS = ("a", "b")
LONGEST_STALL = 15


class Trial:
    """Each fault is a method, which returns the workers that it touched once it is over."""

    def __init__(self, clfarm, hub, seed):
        self.clfarm, self.hub, self.server, self.random = clfarm, hub, hub.server(), random.Random(seed)
        self.links = {name: Link(hub.port) for name in WORKERS}
        self.workers = {name: self._start_worker(name) for name in WORKERS}
        await_workers(self.server, *WORKERS)
        self.roster = Roster(self.server)
        self.units = {unit.worker: unit for unit, _ in self.roster.members()}
        self.run = clfarm.start("run", clfarm.write("test_matmul", many_cases(CASES)), "--json", "out.json")
        self.seen, self.counts = 0, Counter()

    def _start_worker(self, name):
        login = self.hub.login("worker", self.links[name].port)
        return self.clfarm.start("worker", "--name", name, env=self.clfarm.environment | login)

    def results_by_worker(self):
        assert self.run.poll() is None, f"the run ended before its faults did: {self.run.communicate()}"
        new = stored(self.clfarm, lambda history, run: list(history.results_after(run, self.seen))) or []
        self.seen += len(new)
        self.counts.update(result.unit.worker for result in new)
        return self.counts.copy()

    def await_results(self, names):
        before = self.results_by_worker()
        wait_for(lambda: set(self.results_by_worker() - before) >= set(names), f"results from {names}")

    def await_busy(self, name):
        wait_for(lambda: states(self.server)[name].state is UnitState.BUSY, f"{name} to hold a batch")

    def family(self, name):
        """The agent, its unit worker and its executor."""
        found = [self.workers[name].pid]
        for pid in found:
            with suppress(OSError):  # A driver's helpers come and go.
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    found += map(int, children.read_text().split())
        return found[:3]

    def kill_worker(self, name):
        self.workers[name].kill()
        self.workers[name].wait()
        self.workers[name] = self._start_worker(name)

    def kill_executor(self, name):
        os.kill(self.family(name)[2], signal.SIGKILL)

    def kill_coordinator(self, _):
        self.run.kill()
        self.run.wait()
        self.run = self.clfarm.start("resume", "--json", "out.json")

    def kill_server(self, _):
        self.hub.kill()
        time.sleep(1)
        self.hub.start()

    def freeze_worker(self, name):
        family = self.family(name)
        try:
            for pid in family:
                os.kill(pid, signal.SIGSTOP)
            time.sleep(LEASE_SECONDS + 2)
        finally:
            for pid in family:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGCONT)

    def lose_message(self, name):
        """Takes a batch off the queue, as a worker does that dies before it can claim it."""
        with self.server.client() as client:
            wait_for(lambda: client.brpop([f"farm:queue:{self.units[name].id}"], 1), "a message to lose")

    def cut_link(self, name):
        self.links[name].is_cut = True
        time.sleep(LEASE_SECONDS + 1)
        self.links[name].is_cut = False

    def work_until(self, count):
        for unit in self.units.values():
            self.roster.restore(unit)
        wait_for(lambda: self.results_by_worker().total() >= count, f"{count} results", 600)

    def strike(self, fault, alone):
        """The seconds from the fault until its victim gives results again. `alone`, it has no twin."""
        name, other = self.random.sample(WORKERS, 2)
        self.roster.restore(self.units[name])
        if alone:
            self.roster.drain(self.units[other], "")
        self.await_results([name])
        self.await_busy(name)
        started = time.monotonic()
        fault(name)
        time.sleep(0.3)  # For results that were on their way.
        self.await_results([name])
        return time.monotonic() - started


@pytest.mark.long
def test_every_case_has_one_true_result_whatever_breaks(clfarm, hub):
    clfarm.environment |= hub.login()
    trial = Trial(clfarm, hub, seed := int(os.environ.get("CLFARM_TEST_SEED", "1")))
    faults = [
        *(trial.kill_worker, trial.kill_executor, trial.kill_coordinator, trial.kill_server),
        *(trial.freeze_worker, trial.lose_message, trial.cut_link),
    ]
    order = [fault for _ in range(ROUNDS) for fault in trial.random.sample(faults, len(faults))]
    stalls = []
    for number, fault in enumerate(order):
        trial.work_until(0.8 * CASES * number / len(order))
        stalls.append(trial.strike(fault, alone=number >= len(faults)))
        print(f"seed {seed}: {fault.__name__:<17}{stalls[-1]:5.1f} s, at {trial.seen:,} results", flush=True)
    clfarm("restore", *WORKERS)
    clfarm.finish(trial.run)
    for link in trial.links.values():
        link.close()

    results = read_json(clfarm.folder / "out.json")
    assert [result["case"] for result in results] == clfarm("list", "test_matmul").stdout.split()
    assert Counter((r["outcome"], r["verdict"], r["attempts"]) for r in results) == {("pass", "ok", 1): CASES}
    assert stored(clfarm, History.done) == CASES
    assert max(stalls) < LONGEST_STALL
