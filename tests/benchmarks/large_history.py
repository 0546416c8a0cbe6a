"""Times the commands that read history, on two made-up runs in which one result in a thousand fails.

python tests/benchmarks/large_history.py [--results N] [--devices N] [--perf] [--home DIR] [COMMAND]...
"""

import argparse
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from msgspec.structs import replace

sys.path.insert(0, str(Path(__file__).parents[2]))
from farm.history import History
from tests.support import records
from tests.support.histories import PASS, TAIL, store, timed

CLFARM = str(Path(sys.executable).with_name("clfarm"))


def fill(history, given):
    chance = random.Random(1)
    sizes = [
        (n % 100 + 1, n // 100 % 100 + 1, n // 10_000 + 1) for n in range(given.results // given.devices)
    ]

    def finding(flops):
        if chance.random() < 0.001:
            return TAIL
        time_us = (5 + flops / 1000) * chance.lognormvariate(0, 0.03)
        passed = timed(k=time_us, other=2 * time_us) if given.perf else replace(PASS, bound_used=0.1)
        return replace(passed, time_us=time_us, flops=flops)

    for driver in ("1.0", "2.0"):
        units = [records.unit(name=f"Card {n}", driver=driver) for n in range(given.devices)]
        name = "benchdnn/current/matmul/f32/{0}x{1}:{1}x{2}".format
        store(history, {u: {name(m, k, n): finding(2 * m * k * n) for m, k, n in sizes} for u in units})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=int, default=1_000_000)
    parser.add_argument("--devices", type=int, default=4)
    parser.add_argument("--perf", action="store_true")
    parser.add_argument("--home", help="Keeps the history there, for the next time.")
    parser.add_argument(
        "commands", nargs="*", default=["compare 000 001", "show", "triage", "report --html page"]
    )
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["CLFARM_HOME"] = home = str(Path(given.home or folder).resolve())
        with History(Path(home, "history.sqlite")) as history:
            if not history.runs():
                fill(history, given)
        for command in given.commands:
            started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            done = subprocess.run([CLFARM, *command.split()], capture_output=True, text=True, cwd=folder)
            if done.returncode not in (0, 1) or "Traceback" in done.stderr:
                sys.exit(done.stderr)
            used = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used
            print(f"{command:<20}{time.perf_counter() - started:6.1f} s, {used:.1f} s of CPU", flush=True)


if __name__ == "__main__":
    main()
