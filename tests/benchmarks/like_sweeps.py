"""Runs like perf sweeps with `fail-on = "slower"`, and then one in which a kernel does its work three times.

python -m tests.benchmarks.like_sweeps [--sweeps N]
"""

import argparse
from collections import Counter

from farm.remote.presence import list_peers
from tests.benchmarks import rig
from tests.support.command import wait_for
from tests.support.farm import Webhook, await_workers
from tests.support.packs import THREE_TIMES, write_pack

PLAN = """
benchdnn = "--matmul 96x96:96x96 128x64:64x128 160x128:128x96 1x512:512x512"
kernels = "pack"
mode = "perf"
fail-on = "slower"
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sweeps", type=int, default=20)
    count = parser.parse_args().sweeps
    with rig.command() as clfarm, rig.farm(clfarm) as server, Webhook() as webhook:
        clfarm.environment["CLFARM_NOTIFY"] = f"json://127.0.0.1:{webhook.server_port}"
        write_pack(clfarm.folder / "pack", priority='"0"')
        clfarm.start("worker", "--name", "w", "--accept-kernels", "--device", "cpu")
        clfarm.start("serve")
        await_workers(server, "w")
        wait_for(lambda: list_peers(server), "`clfarm serve`")
        clfarm("schedule", "add", "nightly", clfarm.write("plan.toml", PLAN), "--cron", "0 0 29 2 *")

        def sweep():
            before = len(webhook.received)
            clfarm("schedule", "run", "nightly")
            return wait_for(lambda: webhook.received[before:], "the notification", 600)[0]

        print(f"{count} like sweeps:", dict(Counter(sweep()["title"] for _ in range(count))), rig.load())
        write_pack(clfarm.folder / "pack", THREE_TIMES, priority='"0"')
        print("{title}\n{message}".format(**sweep()))


if __name__ == "__main__":
    main()
