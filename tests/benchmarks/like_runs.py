"""How often `clfarm compare` cries wolf, and whether it sees a kernel that does 1.5 times the work.

python tests/benchmarks/like_runs.py [--pairs N] [OPTION OF run]...

It starts with an empty history. No run is in two pairs, and one pair in five is followed by a slow run.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2]))
from tests.support.packs import write_pack

CLFARM = str(Path(sys.executable).with_name("clfarm"))
SHAPES = [f"{m}x{k}:{k}x{n}" for m, n in ((8, 40), (40, 40), (72, 72), (100, 136)) for k in (120, 250, 500)]
STORE = "dst[m * N + n] = sum;"
# It adds zeros, which the compiler cannot know.
HALF_AGAIN = "for (int k = 0; k < K / 2; k++) sum += (M < 0) * src[m * K + k] * wei[k * N + n];"


def clfarm(*arguments):
    done = subprocess.run([CLFARM, *map(str, arguments)], capture_output=True, text=True)
    if done.returncode not in (0, 1):
        sys.exit(done.stdout + done.stderr)
    return [json.loads(line) for line in done.stdout.splitlines()]


def perf_run(pack, options):
    cases = ("--benchdnn", f"--matmul {' '.join(SHAPES)}")
    return clfarm("run", *cases, "--mode", "perf", "--kernels", pack, "--json", "-", *options)[0]["run"]


def slower(title, before, after):
    """The kernels that are flagged."""
    *changes, summary = clfarm("compare", before, after, "--json")
    speeds = (speed for device in summary["devices"] for speed in device["speeds"])
    sizes = "  ".join(
        f"{speed['kernel']} {speed['ratio']:.2f}x (limit {speed['limit']:.2f})" for speed in speeds
    )
    print(f"{title:<8}{summary['status']:<6} load {os.getloadavg()[0]:.1f}  {sizes}", flush=True)
    return {change["kernel"] for change in changes if change["worse"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    given, options = parser.parse_known_args()
    alarms, caught, loads = [], [], []
    with tempfile.TemporaryDirectory() as home:
        os.environ["CLFARM_HOME"] = home
        usual = write_pack(Path(home, "usual"))
        slow = write_pack(Path(home, "slow"), (STORE, f"{HALF_AGAIN}\n{STORE}"))
        for number in range(given.pairs):
            before, after = perf_run(usual, options), perf_run(usual, options)
            alarms.append(bool(slower(f"pair {number + 1}", before, after)))
            if number % 5 == 0:
                caught.append("mine" in slower("slowed", after, perf_run(slow, options)))
            loads.append(os.getloadavg()[0])
    print(f"Flagged: {sum(alarms)} of {len(alarms)} like pairs, {sum(caught)} of {len(caught)} slowed runs")
    print(f"The load was {min(loads):.1f} to {max(loads):.1f}, on {os.cpu_count()} cores")
    sys.exit(sum(alarms) > len(alarms) / 20 or not all(caught))


if __name__ == "__main__":
    main()
