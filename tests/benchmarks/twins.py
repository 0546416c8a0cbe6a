"""Times the tuned kernels of RNNs, inner products and convolutions beside their general twins.

python -m tests.benchmarks.twins [--device SEL] [--match REGEX]
"""

import argparse
import re

import numpy as np

from kernels.descriptors.tensor import Role
from kernels.library import built_in
from kernels.selector import select
from tests.benchmarks.stopwatch import Stopwatch
from tests.support.bench import cases_of

_LSTM = "--rnn --alg=VANILLA_LSTM --activation=UNDEF"
COMMANDS = {
    "lstm 512, batch 1": f"{_LSTM} l1t30mb1sic512",
    "lstm 128, batch 16": f"{_LSTM} l1t20mb16sic128",
    "lstm 512, batch 64": f"{_LSTM} l1t30mb64sic512",
    "lstm 1024, batch 128, training": f"{_LSTM} --prop=BWD_DW l1t10mb128sic1024",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--match", default="", help="Keep the cases whose names it is found in.")
    options = parser.parse_args()
    watch = Stopwatch(options.device)
    print(f"{watch.facts.title}, driver {watch.facts.driver}\n{'GFLOP/s':<42}{'general':>9}{'pick':>9}")
    for name, command in COMMANDS.items():
        if not re.search(options.match, name):
            continue
        operation = cases_of(command, "current")[0].operation()
        pick, general, *_ = select(operation, watch.facts, built_in())
        tensors, times, results = operation.tensors(), [], []
        for candidate in (general, pick):
            buffers = {name: watch.upload(array) for name, array in watch.arrays(tensors, 0.05).items()}
            times.append(watch.microseconds(watch.runner(candidate.plan, buffers)))
            outputs = (name for name, tensor in tensors.items() if tensor.role is Role.OUTPUT)
            results.append([watch.download(buffers[one], tensors[one].dtype.numpy_name) for one in outputs])
        for expected, got in zip(*results, strict=True):
            np.testing.assert_allclose(got, expected, atol=0.01 * np.nanmax(np.abs(expected)))
        speeds = "".join(f"{operation.flops / us / 1000:9,.0f}" for us in times)
        print(f"{name:<42}{speeds}{times[0] / times[1]:7.1f}x  {pick.kernel.name}", flush=True)


if __name__ == "__main__":
    main()
