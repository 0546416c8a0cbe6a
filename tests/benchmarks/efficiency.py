"""How well a minute's work is spread over 32 real workers, whose cases sleep for unequal times.

python -m tests.benchmarks.efficiency

Efficiency is the time slept, over the workers times the command's own time, from its start to its exit.
"""

import os

from tests.benchmarks import rig
from tests.support.command import read_json, wait_for
from tests.support.farm import states

WORKERS, SECONDS, MEAN, SLOWER = 32, 60, 0.1, 10


def start_workers(clfarm, server):
    """One more than a run uses: the tag `equal` leaves out the slow one, and `mixed` another."""
    kinds = [(SLOWER, ["mixed"]), (1, ["equal"])] + [(1, ["mixed", "equal"])] * (WORKERS - 1)
    for number, (factor, tags) in enumerate(kinds):
        environment = clfarm.environment | {"CLFARM_IDLE_FACTOR": str(factor)}
        options = ("--name", f"w{number}", "--device", "cpu", *(f"--tag={tag}" for tag in tags))
        clfarm.start("worker", *options, env=environment)
        wait_for(lambda n=number: len(states(server)) > n - 2, "a worker")
    wait_for(lambda: sum(one.is_healthy for one in states(server).values()) == len(kinds), "the probes", 600)


def measure(clfarm, tag, slowest):
    rig.with_idle_suite(clfarm, round((WORKERS - 1 + 1 / slowest) * SECONDS / MEAN), MEAN)
    run = rig.timed(clfarm, "run", "idle", "--spread", "any", "--device", f"tag:{tag}")
    clfarm("show", "--json", "results.json")
    slept = sum(result["time_us"] for result in read_json(clfarm.folder / "results.json")) / 1e6
    which = "equal workers" if slowest == 1 else f"one worker {slowest}x slower"
    print(
        f"{which:24}{run.seconds:5.1f} s  {slept / WORKERS / run.seconds:.1%} efficient"
        f"  first frame after {run.frames[0]:.1f} s  load {os.getloadavg()[0]:.1f}",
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
