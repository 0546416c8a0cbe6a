"""Times the selector's picks in f16 and bf16 beside cuBLAS, and measures the bias of the matrix units.

python -m tests.benchmarks.matrix_units [--device SEL]

It reaches cuBLAS through PyTorch. Both sides are timed over calls that follow each other on the device.
"""

import argparse
import statistics
from pathlib import Path

import ml_dtypes  # noqa: F401 - It teaches numpy bfloat16.
import numpy as np
import torch

from suites.checking.accuracy import on_matrix_units
from suites.checking.approx import U
from suites.checking.sums import Sum
from suites.model.context import Context
from tests.benchmarks.clblast import checked_time
from tests.benchmarks.stopwatch import Stopwatch, view
from tests.support.harness import cases_of

NETWORKS = f"--batch={Path(__file__).with_name('networks.batch')}"
SQUARE = '4096x4096:4096x4096_n"square"'
_CALLS, _ROUNDS = 30, 5


def cublas_microseconds(matmul, arrays):
    dtype = getattr(torch, matmul.result.dtype.numpy_name)

    def on_device(name):
        tensor, flat = matmul.tensors[name], torch.from_numpy(arrays[name].astype(np.float32))
        return flat.to("cuda", dtype).as_strided(tensor.shape, tensor.strides)

    src, wei, dst = map(on_device, ("src", "wei", "dst"))
    times = []
    for _ in range(1 + _ROUNDS):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        torch.cuda._sleep(10_000_000)  # Cycles, in which the host gets ahead.
        start.record()
        for _ in range(_CALLS):
            torch.matmul(src, wei, out=dst)
        end.record()
        end.synchronize()
        times.append(1000 * start.elapsed_time(end) / _CALLS)
    return statistics.median(times[1:])


def compare(watch, case):
    """Prints a line, and gives our speed as a share of cuBLAS's."""
    matmul = case.operation()
    tensors, pick = matmul.tensors, Context().select(matmul, watch.facts)[0]
    arrays = watch.arrays(tensors)
    buffers = {name: watch.upload(array.view(np.uint8)) for name, array in arrays.items()}
    rows = np.s_[..., :: max(1, matmul.result.shape[-2] // 3), :]
    src, wei = (view(arrays[name].astype(np.float32), tensors[name]) for name in ("src", "wei"))
    dtype = arrays["dst"].dtype
    output = (
        buffers["dst"],
        np.uint16,
        lambda flat: view(flat.view(dtype).astype(float), tensors["dst"])[rows],
    )
    ours = checked_time(watch, watch.runner(pick.plan, buffers), output, src[rows] @ wei, 2**-8)
    theirs = cublas_microseconds(matmul, arrays)
    speeds = "".join(f"{matmul.flops / us / 1e6:8.1f}" for us in (theirs, ours))
    print(f"{case.name:<26}{speeds}{theirs / ours:7.2f}x  {pick.kernel.name}", flush=True)
    return theirs / ours


def bias(watch, depth):
    """Of sums of positive terms, all of whose cuts go one way."""
    [case] = cases_of(f"--matmul --dt=f16:f16:f32 64x{depth}:{depth}x64", "current")
    matmul, random = case.operation(), np.random.default_rng(0)
    src, wei = (random.uniform(0.25, 1, shape).astype(np.float16) for shape in ((64, depth), (depth, 64)))
    buffers = {
        "src": watch.upload(src),
        "wei": watch.upload(wei),
        "dst": watch.upload(np.zeros(64 * 64, "f4")),
    }
    watch.runner(Context().select(matmul, watch.facts, "matmul_matrix:SPLITS=1")[0].plan, buffers)()
    exact = src.astype(float) @ wei.astype(float)
    error = watch.download(buffers["dst"], np.float32).reshape(64, 64) - exact
    shares = []
    for is_declared in (False, True):
        with on_matrix_units(is_declared):
            shares.append(np.abs(error / Sum(exact, exact, depth).total().error).max())
    print(f"{depth:>8}{np.mean(error / (depth * U * exact)):12.3f}{shares[0]:12.0%}{shares[1]:12.0%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="gpu")
    watch = Stopwatch(parser.parse_args().device)
    print(f"{watch.facts.title}, driver {watch.facts.driver}, PyTorch {torch.__version__}")
    for dtype in ("f16", "bf16"):
        print(f"{f'{dtype}, TFLOP/s':<26}{'cuBLAS':>8}{'clfarm':>8}")
        _, *networks = (
            compare(watch, case) for case in cases_of(f"--matmul --dt={dtype} {SQUARE} {NETWORKS}", "current")
        )
        print(f"geometric mean of {len(networks)}: {statistics.geometric_mean(networks):.2f}x")
    print(f"{'terms':>8}{'bias / nuP':>12}{'f32 bound':>12}{'its own':>12}")
    for depth in (16, 256, 4096, 65536):
        bias(watch, depth)


if __name__ == "__main__":
    main()
