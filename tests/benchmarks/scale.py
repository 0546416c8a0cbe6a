"""One coordinator and 500 SIMULATED devices: the server and the messages are real, and nothing is computed.

python -m tests.benchmarks.scale [any|unit] [RESULTS]...

With `any` each case runs once, and with `unit` on every device. One case in a thousand fails.
"""

import base64
import itertools
import multiprocessing
import sys
import time

import msgspec

from suites.model.case import Finding, Outcome
from tests.benchmarks import rig
from tests.support.command import wait_for
from tests.support.records import unit
from workers.protocol import Heartbeat, Report, TrialBatch, UnitState
from workers.transport.batch_tracker import BatchTracker
from workers.transport.roster import Roster
from workers.transport.server import PREFIX, Server

DEVICES = 500
PASSES = [
    Finding(Outcome.PASS, "", "matmul_general", n / 2039, 5 + n / 7, 4096 * n, source="0123abcd")
    for n in range(1, 1010)
]
FAIL = Finding(Outcome.FAIL, "simulated", "matmul_general", 2.0)


def simulate(address):
    server, trackers, beaten = Server(address), {}, 0.0
    units = [unit(f"simulated{n:03}", name=f"Simulated {n % 10}") for n in range(DEVICES)]
    passes = itertools.cycle(PASSES)
    queues = [f"{PREFIX}queue:{unit.id}" for unit in units]
    while True:
        if time.monotonic() - beaten > 2:
            beaten = time.monotonic()
            for simulated in units:
                Roster(server).send_heartbeat(simulated, Heartbeat(UnitState.BUSY))
        with server.client() as client:
            pipeline = client.pipeline(transaction=False)
            for queue in queues:
                pipeline.rpop(queue)
            messages = list(filter(None, pipeline.execute()))
        for message in messages:
            ((body,), _, _) = msgspec.json.decode(base64.b64decode(msgspec.json.decode(message)["body"]))
            batch = msgspec.json.decode(body, type=TrialBatch)
            tracker = trackers.get(batch.run) or trackers.setdefault(
                batch.run, BatchTracker(server, batch.run)
            )
            reports = [
                Report(trial.number, FAIL if trial.case.endswith("x1000") else passed, 0.001, driver="1.0")
                for trial, passed in zip(batch.trials, passes, strict=False)
            ]
            tracker.hold(batch.number, "token", reports)
        time.sleep(0.05 * (len(messages) < DEVICES // 2))


def measure(spread, results, then_read):
    cases = results // (DEVICES if spread == "unit" else 1)
    with rig.command() as clfarm, rig.farm(clfarm) as server:
        tags = ",".join(map(str, range(1, max(1, cases // 1000) + 1)))
        clfarm.write(
            "test_matmul",
            f"--bia-dt=f32 --bia_mask={tags}\n"
            + "\n".join(f"8x8:8x{n}" for n in range(1000, 1000 - min(cases, 1000), -1)),
        )
        devices = multiprocessing.Process(target=simulate, args=[server.address], daemon=True)
        devices.start()
        try:
            wait_for(lambda: len(Roster(server).members()) == DEVICES, "the simulated devices")
            run = rig.timed(clfarm, "run", "test_matmul", "--spread", spread, statuses=(1,))
            failures = max(1, cases // 1000) * (results // cases)
            if f"{results - failures:,} pass, {failures:,} fail" not in run.output:
                sys.exit(run.output[-2000:])
            planning, pause = (
                run.frames[0],
                max(b - a for a, b in itertools.pairwise(run.frames[:1] + run.frames)),
            )
            print(
                f"{results:,} results: {run.seconds:.1f} s ({run.cpu_seconds:.1f} s of CPU),"
                f" {results / run.seconds:,.0f} a second, {run.megabytes:.0f} MB, {rig.load()}\n"
                f"  after {planning:.1f} s of planning, {results / (run.seconds - planning):,.0f} a second;"
                f" the console's longest pause was {pause:.1f} s",
                flush=True,
            )
            if not then_read:
                return run
            rig.timed(clfarm, "run", "test_matmul", "--spread", spread, statuses=(1,))
        finally:
            devices.kill()
        del clfarm.environment["CLFARM_URL"]
        newer, older = (line.split()[0] for line in clfarm("runs").stdout.splitlines()[1:])
        for words in (["show"], ["triage"], ["compare", older, newer]):
            took = rig.timed(clfarm, *words, statuses=(0, 1))
            print(f"  {words[0]}: {took.seconds:.1f} s ({took.cpu_seconds:.1f} s of CPU)", flush=True)
    return run


def main(spread="any", *sizes):
    sizes = list(map(int, sizes or (100_000, 1_000_000)))
    runs = [measure(spread, size, then_read=size == sizes[-1]) for size in sizes]
    first, last = runs[0], runs[-1]
    print(f"time {last.seconds / first.seconds:.1f}x, memory {last.megabytes / first.megabytes:.2f}x")


if __name__ == "__main__":
    main(*sys.argv[1:])
