"""Cases checked in a second, from command to exit, for each number of executors.

python -m tests.benchmarks.throughput EXECUTORS[,EXECUTORS]... SOURCE... [OPTION]...

A number alone, or `default`, is a local run, which starts its own farm. `+16` is a run on a worker that
is up and has just run the same cases, and `=1` on one that is up. The first is also run with cold caches.

A case counts if it ran on the device. The host's time for an element is the CPU time of the whole machine,
over the elements of those cases' tensors.
"""

import sys
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

from suites.catalog import parse_case
from tests.benchmarks import rig
from tests.support.command import read_json
from tests.support.farm import await_workers


def machine():
    """The CPU seconds that the whole machine has spent, and its available megabytes."""
    user, nice, system = map(int, Path("/proc/stat").read_text().split()[1:4])
    return (user + nice + system) / 100, int(Path("/proc/meminfo").read_text().split()[7]) / 1024


def elements_of(case_id):
    with suppress(AttributeError):
        return sum(
            t.elements for operation in parse_case(case_id).operations() for t in operation.tensors.values()
        )
    return 0


def measure(clfarm, title, arguments):
    samples, done = [machine()], threading.Event()

    def watch():
        while not done.wait(0.1):
            samples.append(machine())

    threading.Thread(target=watch, daemon=True).start()
    run = rig.timed(clfarm, "run", *arguments, statuses=(0, 1))
    done.set()
    cpu, peak = samples[-1][0] - samples[0][0], samples[0][1] - min(free for _, free in samples)
    clfarm.finish(clfarm.start("show", "--json", "results.json"), int("is red" in run.output))
    results = read_json(clfarm.folder / "results.json")
    ran = [result["case"] for result in results if result["outcome"] in ("pass", "fail")]
    print(
        f"{title:24} {run.seconds:6.1f} s, {len(ran) / run.seconds:6.1f} cases/s,",
        f"{cpu / max(1, sum(map(elements_of, ran))) * 1e9:.0f} ns an element, {peak:,.0f} MB,",
        dict(Counter(result["outcome"] for result in results)),
        flush=True,
    )


def locally(clfarm, title, count, arguments):
    clfarm.write("worker.toml", "" if count == "default" else f"executors = {int(count.lstrip('+='))}")
    measure(clfarm, title, (*arguments, "--config", "worker.toml"))


def on_a_worker(clfarm, count, arguments):
    clfarm.write("worker.toml", f"executors = {int(count[1:])}")
    with rig.farm(clfarm) as server:
        device = arguments[arguments.index("--device") :][:2] if "--device" in arguments else ()
        worker = clfarm.start("worker", "--name", "one", "--config", "worker.toml", *device)
        await_workers(server, "one")
        for title in ("up", "up, again")[: 1 + count.startswith("+")]:
            measure(clfarm, f"{count[1:]} on a worker, {title}", arguments)
        worker.terminate()
        worker.wait()
    del clfarm.environment["CLFARM_URL"]


def main(executors, *arguments):
    arguments, counts = rig.absolute(arguments), executors.split(",")
    with rig.command(cold=True) as clfarm:
        locally(clfarm, "local, cold", counts[0], arguments)
        first = (clfarm.folder / "caches").glob("*/0")
        print(
            sum(len([*result.glob("*.bin"), *result.rglob("program.bc")]) for result in first),
            "programs built",
            flush=True,
        )
        for count in counts:
            if count[0] not in "+=":
                locally(clfarm, f"{count} local, warm", count, arguments)
            else:
                on_a_worker(clfarm, count, arguments)


if __name__ == "__main__":
    main(*sys.argv[1:])
