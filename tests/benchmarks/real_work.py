"""A local farm with one device, beside a bare loop over the same cases in one process. Both are warm.

python -m tests.benchmarks.real_work SOURCE...
"""

import os
import statistics
import subprocess
import sys
import time

from farm import folders
from farm.local.machine import all_units, discover
from farm.model.targets import matching
from tests.benchmarks import rig
from workers.device.supervisor import EXECUTOR_DEFAULTS

ROUNDS = 3


def chosen():
    units = all_units(discover().result())
    unit = matching(list(units), os.environ.get("CLFARM_TEST_DEVICE", "cpu"))[0]
    return unit, units[unit]


def bare_loop(index, *sources):
    from contextlib import suppress
    from types import SimpleNamespace

    from kernels.errors import ClfarmError
    from suites import catalog
    from suites.model.source import Reading
    from tests.support.harness import LocalHarness

    harness = LocalHarness.on(SimpleNamespace(index=int(index)), folders.caches() / "bare-loop")
    for name in sources:
        for entry in (entry for source in catalog.open_source(name, Reading()) for entry in source):
            with suppress(ClfarmError):
                entry.case.run(harness)


def main(*sources):
    (unit, location), sources = chosen(), rig.absolute(sources)
    environment = location.driver.environment(
        {**EXECUTOR_DEFAULTS, "OPENBLAS_NUM_THREADS": "1", **os.environ}
    )

    def bare():
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", __spec__.name, "--bare", str(location.index), *sources],
            env=environment,
            check=True,
        )
        return time.perf_counter() - started

    with rig.command() as clfarm:
        clfarm.write("one.toml", "executors = 1")

        def farm(*more):
            run = ("run", *sources, "--device", unit.id, "--retries", "0", *more)
            return rig.timed(clfarm, *run, statuses=(0, 1)).seconds

        rounds = [(bare(), farm(), farm("--config", "one.toml")) for _ in range(1 + ROUNDS)][1:]
    loops, *farms = zip(*rounds, strict=True)
    print(f"bare loop {(loop := statistics.median(loops)):.1f} s")
    for title, times in zip(("as it is", "with one executor"), farms, strict=True):
        each = ", ".join(f"{b / a:.2f}" for a, b in zip(loops, times, strict=True))
        seconds = statistics.median(times)
        print(f"the farm {title} {seconds:.1f} s: {seconds / loop:.2f}x (the rounds gave {each})")


if __name__ == "__main__":
    bare_loop(*sys.argv[2:]) if sys.argv[1] == "--bare" else main(*sys.argv[1:])
