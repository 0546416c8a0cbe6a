"""Times `clfarm run` from command to exit, with cold and with warm caches.

python tests/benchmarks/wall_time.py SOURCE [OPTION]...
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CLFARM = str(Path(sys.executable).with_name("clfarm"))


def seconds(command, home):
    started = time.perf_counter()
    done = subprocess.run(command, env={**os.environ, "CLFARM_HOME": home}, capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started


def main():
    run = [CLFARM, "run", *sys.argv[1:]]
    with tempfile.TemporaryDirectory() as home:
        times = {
            "cold": [seconds(run, home)],
            "warm": [seconds(run, home) for _ in range(5)],
            "clfarm --help": [seconds([CLFARM, "--help"], home) for _ in range(11)],
            "import numpy": [seconds([sys.executable, "-c", "import numpy"], home) for _ in range(11)],
        }
    baseline = statistics.median(times["import numpy"])
    for name, values in times.items():
        median = statistics.median(values)
        spread = f"{min(values):.2f} to {max(values):.2f}"
        print(f"{name:<14}{median:6.2f} s  ({spread})  {median / baseline:.1f} x import numpy")


if __name__ == "__main__":
    main()
