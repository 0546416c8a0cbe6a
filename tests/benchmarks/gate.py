"""Times a gate whose budget is a tenth of a nightly run's time, and bisects a slowdown over 64 commits.

python -m tests.benchmarks.gate
"""

import json
import time

from tests.benchmarks import rig
from tests.support.packs import STORE, THREE_TIMES, write_pack
from tests.support.repository import bisected, repository

RARE = {"name": '"rare"', "when": '"M == 199 and K > 235"'}
CHANGES = {"harmless": f"{STORE} // Edited.", "wrong": "dst[m * N + n] = n == 7 ? 0 : sum;"}


def latest(clfarm):
    return json.loads(clfarm("runs", "--json", "--limit", 1).stdout)


def gate(clfarm):
    """The nightly's failures are in one kernel. The change is to another, which takes 4 cases."""
    clfarm.write(
        "test_matmul", "\n".join(f"{m}x{k}:{k}x3000" for m in range(150, 200) for k in range(200, 240))
    )
    write_pack(clfarm.folder / "old", (STORE, "dst[m * N + n] = sum + 1;"), name='"old"', when='"M == 150"')
    write_pack(clfarm.folder / "rare", **RARE)
    run = ("run", "test_matmul", "--kernels", "old", "--kernels", "rare", "--recheck", "--device", "cpu")
    clfarm(*run, "--label", "night=1", status=1)
    nightly = latest(clfarm)
    budget = (nightly["finished"] - nightly["started"]) / 10
    print("the nightly: {pass} pass, {red} red".format(**nightly), f"in {10 * budget:.1f} s")
    for name, store in CHANGES.items():
        write_pack(clfarm.folder / "rare", (STORE, store), **RARE)
        started = time.perf_counter()
        clfarm.start(*run, "--against", "night=1", "--budget", f"{budget:.1f}s").communicate()
        took = f"in {time.perf_counter() - started:.1f} s of {budget:.1f}"
        print(
            f"a {name} change:",
            "{status}, with {pass} pass, {red} red, {known} known".format(**latest(clfarm)),
            took,
        )


def bisection(clfarm, first_bad=21):
    commits = repository(clfarm.folder / "pack", first_bad, THREE_TIMES)
    found = bisected(clfarm, commits, 128, "--mode", "perf", "--device", "cpu")
    named = commits.index(found["first_bad"])
    print(f"commit {first_bad} is slower; bisect names {named}, in {found['runs']} runs")


def main():
    for measure in (gate, bisection):
        with rig.command() as clfarm:
            measure(clfarm)
    print(rig.load())


if __name__ == "__main__":
    main()
