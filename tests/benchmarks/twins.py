"""Times the tuned kernels of RNNs, inner products and convolutions beside their general twins.

python -m tests.benchmarks.twins [--device SEL] [--match REGEX]
"""

import argparse
import re

import numpy as np

from kernels.descriptors.tensor import Role
from kernels.selection.library import built_in
from kernels.selection.selector import select
from tests.benchmarks.stopwatch import Stopwatch
from tests.support.harness import cases_of

_LSTM = "--rnn --alg=VANILLA_LSTM --activation=UNDEF"
COMMANDS = {
    "lstm 512, batch 1": f"{_LSTM} l1t30mb1sic512",
    "lstm 128, batch 16": f"{_LSTM} l1t20mb16sic128",
    "lstm 512, batch 64": f"{_LSTM} l1t30mb64sic512",
    "lstm 1024, batch 128, training": f"{_LSTM} --prop=BWD_DW l1t10mb128sic1024",
    "resnet-50 conv1, batch 16": "--conv --dir=FWD_B mb16ic3ih224oc64oh112kh7sh2ph3",
    "resnet-50 3x3 of 64, batch 1": "--conv --dir=FWD_B mb1ic64ih56oc64kh3ph1",
    "resnet-50 3x3 of 64, batch 32": "--conv --dir=FWD_B mb32ic64ih56oc64kh3ph1",
    "resnet-50 3x3 of 512, batch 32": "--conv --dir=FWD_B mb32ic512ih7oc512kh3ph1",
    "resnet-50 1x1 of 1024, batch 32": "--conv --dir=FWD_B mb32ic1024ih14oc256kh1",
    "resnet-50 3x3 of 256, batch 32, data": "--conv --dir=BWD_D mb32ic256ih14oc256kh3ph1",
    "resnet-50 3x3 of 256, batch 32, weights": "--conv --dir=BWD_W mb32ic256ih14oc256kh3ph1",
    "resnext 3x3 in groups of 8, batch 32": "--conv --dir=FWD_B g32mb32ic256ih28oc256kh3ph1",
    "vgg-16 fc7 with relu, batch 128": "--ip --dir=FWD_B --attr-post-ops=relu mb128ic4096oc4096",
    "bert-base ffn with gelu": "--matmul --attr-post-ops=gelu_erf 384x768:768x3072",
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--match", default="", help="Keep the cases whose names it is found in.")
    options = parser.parse_args()
    watch = Stopwatch(options.device)
    print(f"{watch.facts.title}, driver {watch.facts.driver}")
    print(f"{'GFLOP/s':<42}{'general':>9}{'tuned':>9}{'pick':>14}")
    for name, command in COMMANDS.items():
        if not re.search(options.match, name):
            continue
        operation = cases_of(command, "current")[0].operation()
        ranking = select(operation, watch.facts, built_in())
        general = next(candidate for candidate in ranking if not candidate.kernel.reserve)
        twin = f"{general.kernel.name.removesuffix('_general')}_tuned"
        [tuned] = select(operation, watch.facts, built_in(), twin)
        tensors, times, results = operation.tensors, [], []
        for candidate in (general, tuned):
            buffers = {name: watch.upload(array) for name, array in watch.arrays(tensors, 0.05).items()}
            times.append(watch.microseconds(watch.runner(candidate.plan, buffers)))
            outputs = (name for name, tensor in tensors.items() if tensor.role is Role.OUTPUT)
            results.append(
                [watch.download(buffers[output], tensors[output].dtype.numpy_name) for output in outputs]
            )
        for expected, got in zip(*results, strict=True):
            np.testing.assert_allclose(got, expected, atol=0.01 * np.nanmax(np.abs(expected)))
        speeds = "".join(f"{operation.flops / us / 1000:9,.0f}" for us in times)
        print(f"{name:<42}{speeds}{times[0] / times[1]:7.1f}x  {ranking[0].kernel.name}", flush=True)


if __name__ == "__main__":
    main()
