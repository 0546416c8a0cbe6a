"""How well a minute's work is spread over 32 real workers, whose cases sleep for unequal times.

python -m tests.benchmarks.efficiency

Efficiency is the time slept, over the workers times the command's own time.
"""

from tests.benchmarks import rig
from tests.support.command import read_json, wait_for
from tests.support.farm import states

WORKERS, SECONDS, MEAN = 32, 60, 0.1


def measure(slowest):
    with rig.command() as clfarm, rig.farm(clfarm) as server:
        rig.with_idle_suite(clfarm, round((WORKERS - 1 + 1 / slowest) * SECONDS / MEAN), MEAN)
        for number in range(WORKERS):
            environment = clfarm.environment | {"CLFARM_IDLE_FACTOR": str(1 if number else slowest)}
            clfarm.start("worker", "--name", f"w{number}", "--device", "cpu", env=environment)
            wait_for(lambda n=number: len(states(server)) > n, "a worker")
        wait_for(lambda: all(pulse.is_healthy for pulse in states(server).values()), "the probes", 600)
        run = rig.timed(clfarm, "run", "idle", "--spread", "any")
        clfarm("show", "--json", "results.json")
        slept = sum(result["time_us"] for result in read_json(clfarm.folder / "results.json")) / 1e6
    which = "equal workers" if slowest == 1 else f"one worker {slowest}x slower"
    print(f"{which:24}{run.seconds:5.1f} s  {slept / WORKERS / run.seconds:.1%} efficient", flush=True)


if __name__ == "__main__":
    measure(1)
    measure(10)
