"""What a case costs beside its work: 20,000 cases that do nothing, beside as many tests under pytest-xdist.

python -m tests.benchmarks.orchestration [ROUNDS]
"""

import statistics
import subprocess
import sys
import time

from tests.benchmarks import rig
from tests.support.farm import await_workers

CASES, WORKERS = 20_000, 2
TESTS = "import pytest\n\n@pytest.mark.parametrize('n', range({}))\ndef test_nothing(n):\n    pass\n"


def xdist(clfarm, count):
    clfarm.write("test_nothing.py", TESTS.format(count))
    options = ("-q", "-n", str(WORKERS), "-p", "no:cacheprovider", "-p", "no:hypothesispytest")
    started = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "pytest", *options], cwd=clfarm.folder, check=True, capture_output=True
    )
    return time.perf_counter() - started


def ours(clfarm, count):
    rig.with_idle_suite(clfarm, count)
    return rig.timed(clfarm, "run", "idle", "--spread", "any").seconds


def main(times=3):
    with rig.command() as clfarm, rig.farm(clfarm) as server:
        rig.with_idle_suite(clfarm, 1)
        names = [f"w{number}" for number in range(WORKERS)]
        clfarm.write("one.toml", "executors = 1")  # As one of xdist's has.
        for name in names:
            clfarm.start("worker", "--name", name, "--device", "cpu", "--config", "one.toml")
        await_workers(server, *names)
        rounds = [
            [tool(clfarm, count) for tool in (ours, xdist) for count in (CASES, 1)] for _ in range(times)
        ]
    many, measured, their_many, their_one = map(statistics.median, zip(*rounds, strict=True))
    cost, theirs = (many - measured) / CASES * 1e6, (their_many - their_one) / CASES * 1e6
    print(f"clfarm        {many:5.2f} s, {measured:.2f} s for one case: {cost:4.0f} µs a case")
    print(f"pytest-xdist  {their_many:5.2f} s, {their_one:.2f} s for one test: {theirs:4.0f} µs a test")
    print(f"ratio         {cost / theirs:.3f} for a case, {many / their_many:.3f} in all, {rig.load()}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
