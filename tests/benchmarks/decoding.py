"""Times a decoding step's product with 4-bit weights beside a copy, with a cold cache.

python -m tests.benchmarks.decoding [--device SEL]

The calls take turns at copies of the inputs that fill 1 GB, so each reads its weights from memory.
"""

import argparse
import itertools
import statistics

import numpy as np

from suites.model.context import Context
from tests.benchmarks.stopwatch import Stopwatch
from tests.support.harness import cases_of

COMMAND = (
    "--matmul --dt=f16:s4:f16 --wtag=ba,ab --attr-fpmath=f16:true"
    " --attr-scales=wei:per_ocic:f16:128x1 1x4096:4096x14336"
)
_ROOM = 10**9


def cold_inputs(watch, matmul):
    """Buffers for each of the calls in a round."""
    tensors = matmul.tensors
    arrays = watch.arrays({name: tensor for name, tensor in tensors.items() if name != "wei"})
    arrays["wei"] = np.random.default_rng(0).integers(0, 256, tensors["wei"].nbytes, np.uint8)
    copies = _ROOM // arrays["wei"].nbytes
    return [{name: watch.upload(array) for name, array in arrays.items()} for _ in range(copies)]


def cold_microseconds(watch, plan, inputs):
    """By the launches' own events, as perf mode has it, and with the gaps between launches."""
    runners, calls = itertools.cycle([watch.runner(plan, buffers) for buffers in inputs]), []
    with_gaps = watch.microseconds(lambda: calls.append(next(runners)()))
    times = (sum(event.profile.end - event.profile.start for event in events) for events in calls)
    return statistics.median(times) / 1000, with_gaps


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="gpu")
    watch = Stopwatch(parser.parse_args().device)
    copy = watch.copy_gbps()
    print(f"{watch.facts.title}, driver {watch.facts.driver}, copies {copy:,.0f} GB/s")
    for case in cases_of(COMMAND, "current"):
        matmul = case.operation()
        pick = Context().select(matmul, watch.facts)[0]
        times = cold_microseconds(watch, pick.plan, cold_inputs(watch, matmul))
        print(f"{case.id} with {pick.variant}")
        for how, microseconds in zip(("by its events", "with the gaps"), times, strict=True):
            gbps = matmul.tensors["wei"].nbytes / microseconds / 1000
            print(f"  {how}: {microseconds:.1f} us, {gbps:,.0f} GB/s of weights, {gbps / copy:.0%}")


if __name__ == "__main__":
    main()
