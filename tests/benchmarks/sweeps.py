"""Times first, repeated and rechecked runs of the same cases, beside an earlier clfarm or a real benchdnn.

python -m tests.benchmarks.sweeps [--before CHECKOUT] [--benchdnn PROGRAM] [--rounds N] -- ARGUMENT...

Each run is timed from command to exit, with its programs already compiled. A first run has no stored digests.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from tests.benchmarks import rig

HERE = Path(__file__).parents[2]
USUAL = ("--data", "usual")
# Each with its options, and whether it starts without digests. A repeated run follows its first one.
KINDS = {
    "first": (USUAL, True),
    "repeated": (USUAL, False),
    "recheck": ((*USUAL, "--recheck"), False),
    "first, default data": ((), True),
    "repeated, default data": ((), False),
}


def timed(command, statuses=(0, 1), **environment):
    started = time.perf_counter()
    done = subprocess.run(command, env={**os.environ, **environment}, capture_output=True, text=True)
    if done.returncode not in statuses:
        sys.exit(done.stdout + done.stderr)
    return time.perf_counter() - started, done.stdout.strip().rpartition("\n")[2]


def clfarm(checkout, home, arguments):
    command = [sys.executable, "-P", "-c", "from farm.cli.main import main; main()", "run", *arguments]
    path = os.pathsep.join(filter(None, (str(checkout), os.environ.get("PYTHONPATH"))))
    return timed(command, PYTHONPATH=path, CLFARM_HOME=str(home), PYTHONDONTWRITEBYTECODE="")


def benchdnn(program, batches):
    """A batch's folder is named for its driver."""
    runs = [timed([program, f"--{batch.parent.name}", f"--batch={batch}"]) for batch in batches]
    return sum(seconds for seconds, _ in runs), f"{len(runs)} batches"


def passes_of_benchdnn(program, batches):
    commands = ([program, f"--{batch.parent.name}", f"--batch={batch}"] for batch in batches)
    outputs = (subprocess.run(command, capture_output=True, text=True).stdout for command in commands)
    return sum(int(re.search(r"^tests:\d+ passed:(\d+)", output, re.MULTILINE)[1]) for output in outputs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--before", type=Path)
    parser.add_argument("--benchdnn")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--kinds", type=int, default=len(KINDS), help="Time only the first so many.")
    parser.add_argument(
        "--homes", type=Path, help="Keep the compiled programs here. Once made, they are used."
    )
    parser.add_argument("arguments", nargs="+")
    given = parser.parse_args()
    arguments, times, endings = rig.absolute(given.arguments), defaultdict(list), {}
    batches = [Path(word) for word in arguments if Path(word).is_file()]
    with tempfile.TemporaryDirectory() as name:
        old, new = (Path(given.homes or name, which).absolute() for which in ("old", "new"))
        if given.before and not old.exists():
            clfarm(given.before.absolute(), old, arguments)
        if not new.exists():
            clfarm(HERE, new, arguments)
        for _ in range(given.rounds):
            runs = {"before": clfarm(given.before.absolute(), old, arguments)} if given.before else {}
            for kind, (options, is_first) in list(KINDS.items())[: given.kinds]:
                for store in new.glob("cache/digests*") if is_first else ():
                    store.unlink()
                runs[kind] = clfarm(HERE, new, [*arguments, *options])
            runs |= {"benchdnn": benchdnn(given.benchdnn, batches)} if given.benchdnn else {}
            for kind, (seconds, endings[kind]) in runs.items():
                times[kind].append(seconds)
    base = statistics.median(next(iter(times.values()), [0]))
    for kind, values in times.items():
        median, spread = statistics.median(values), f"{min(values):.2f} to {max(values):.2f}"
        print(
            f"{kind:<24}{median:7.2f} s ({spread}) {base / median:5.2f}x  {endings[kind].partition(': ')[2]}"
        )
    if given.benchdnn:
        print(f"benchdnn passed {passes_of_benchdnn(given.benchdnn, batches):,} cases")


if __name__ == "__main__":
    main()
