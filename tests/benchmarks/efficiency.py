"""How well a minute's work is spread over 32 real workers, whose cases sleep for unequal times.

python -m tests.benchmarks.efficiency

Efficiency is the time slept, over the workers times the command's own time, from its start to its exit.
"""

import statistics
import time
from collections import defaultdict

from farm.history import History
from tests.benchmarks import rig
from tests.support.command import wait_for
from tests.support.farm import states

WORKERS, SECONDS, MEAN, SLOWER = 32, 60, 0.1, 10


def start_workers(clfarm, server):
    """One more than a run uses: the tag `equal` leaves out the slow one, and `mixed` another."""
    kinds = [(SLOWER, ["mixed"]), (1, ["equal"])] + [(1, ["mixed", "equal"])] * (WORKERS - 1)
    clfarm.write("one.toml", 'executors = 1\ndevice = ["cpu"]')  # Sleep stands for the device's own time.
    for number, (factor, tags) in enumerate(kinds):
        environment = clfarm.environment | {"CLFARM_IDLE_FACTOR": str(factor)}
        options = ("--name", f"w{number}", "--config", "one.toml", *(f"--tag={tag}" for tag in tags))
        clfarm.start("worker", *options, env=environment)
        wait_for(lambda n=number: len(states(server)) > n - 2, "a worker")
    wait_for(
        lambda: sum(heartbeat.is_healthy for heartbeat in states(server).values()) == len(kinds),
        "the probes",
        600,
    )


def measure(clfarm, tag, slowest):
    rig.with_idle_suite(clfarm, round((WORKERS - 1 + 1 / slowest) * SECONDS / MEAN), MEAN)
    started = time.time()
    run = rig.timed(clfarm, "run", "idle", "--spread", "any", "--device", f"tag:{tag}")
    with History(clfarm.folder / "home" / "history.sqlite") as history:
        results = list(history.results(history.find(None)))
    naps = defaultdict(list)
    for result in results:
        woke = float(result.finding.message) - started
        naps[result.unit.worker].append((woke - result.finding.time_us / 1e6, woke))
    slept = sum(end - start for some in naps.values() for start, end in some) / WORKERS
    first = statistics.mean(min(some)[0] for some in naps.values())
    ends = [max(some)[1] for some in naps.values()]
    which = "equal workers" if slowest == 1 else f"one worker {slowest}x slower"
    print(f"{which}: {run.seconds:.1f} s, {slept / run.seconds:.1%} efficient, {rig.load()}")
    print(
        f"  a worker loses {first:.2f} s before its first case, {statistics.mean(ends) - first - slept:.2f} s"
        f" between cases, {max(ends) - statistics.mean(ends):.2f} s until the last ends,"
        f" and {run.seconds - max(ends):.2f} s until the command does",
        flush=True,
    )


def main():
    with rig.command() as clfarm, rig.farm(clfarm) as server:
        rig.with_idle_suite(clfarm, 1)
        start_workers(clfarm, server)
        measure(clfarm, "equal", 1)
        measure(clfarm, "mixed", SLOWER)


if __name__ == "__main__":
    main()
