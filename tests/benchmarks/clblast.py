"""Times the selector's picks beside CLBlast, and lstm_gemm beside a copy. It needs libclblast.

python -m tests.benchmarks.clblast [--device SEL] [--match REGEX]

Where `clfarm tune` has tuned a shape on this machine, a further column has that.
"""

import argparse
import ctypes
import os
import re
import statistics
import sys
from ctypes import c_float, c_size_t, c_void_p
from pathlib import Path

import numpy as np

from farm.history.tuning_store import FileStore
from suites.catalog import open_source, parse_case
from suites.model.context import Context
from suites.model.source import Reading
from tests.benchmarks.stopwatch import Stopwatch, view

SQUARE = "benchdnn/current/matmul/f32/4096x4096:4096x4096/name=square"
LSTM = "selector/lstm_gemm/f16/b1i4096h4096/bias/hidden"
_ROW_MAJOR, _PLAIN, _TRANSPOSED = 101, 111, 112


class Clblast:
    def __init__(self, watch):
        try:
            self._library = ctypes.CDLL(os.environ.get("CLBLAST", "libclblast.so.1"))
        except OSError as error:
            sys.exit(f"{error}; install CLBlast (Debian: libclblast1), or name its file in CLBLAST")
        self._watch, self._queue = watch, c_void_p(watch.queue.int_ptr)

    def _call(self, routine, *arguments):
        if status := getattr(self._library, f"CLBlast{routine}")(*arguments):
            sys.exit(f"CLBlast{routine} failed with status {status}")

    def runner(self, matmul, buffers):
        """The routine that suits the shape, with its temporary memory allocated beforehand."""
        m, n, k, batch = matmul.sizes().values()
        transposed = matmul.tensors["wei"].strides[-2] == 1
        a, b, c = (c_void_p(buffers[name].int_ptr) for name in ("src", "wei", "dst"))
        zero, launch, queue = c_size_t(0), c_size_t(1), ctypes.byref(self._queue)
        a_pitch, b_pitch, c_pitch = map(c_size_t, (k, k if transposed else n, n))
        alpha, beta = c_float(1), c_float(0)
        start = (_ROW_MAJOR, _PLAIN, _TRANSPOSED if transposed else _PLAIN, *map(c_size_t, (m, n, k)))
        if batch > 1:
            a_step, b_step, c_step = map(c_size_t, (m * k, k * n, m * n))
            operands = (a, zero, a_pitch, a_step, b, zero, b_pitch, b_step, beta, c, zero, c_pitch, c_step)
            return lambda: self._call(
                "SgemmStridedBatched", *start, alpha, *operands, c_size_t(batch), queue, None
            )
        if m == 1:
            shape = (
                (_PLAIN, c_size_t(n), c_size_t(k)) if transposed else (_TRANSPOSED, c_size_t(k), c_size_t(n))
            )
            operands = (b, zero, b_pitch, a, zero, launch, beta, c, zero, launch)
            return lambda: self._call("Sgemv", _ROW_MAJOR, *shape, alpha, *operands, queue, None)
        size = c_size_t()
        pitches = (zero, a_pitch, zero, b_pitch, zero, c_pitch)
        self._call("SGemmTempBufferSize", *start, *pitches, queue, ctypes.byref(size))
        room = self._watch.upload(np.zeros(max(size.value, 4), np.uint8))
        operands = (a, zero, a_pitch, b, zero, b_pitch, beta, c, zero, c_pitch)
        return lambda: self._call(
            "SgemmWithTempBuffer", *start, alpha, *operands, queue, None, c_void_p(room.int_ptr)
        )


def checked_time(watch, enqueue, output, expected, tolerance):
    """`output` is a buffer, its type, and what picks from it the elements that are `expected`."""
    buffer, dtype, pick = output
    watch.cl.enqueue_copy(watch.queue, buffer, np.ones(buffer.size // np.dtype(dtype).itemsize, dtype))
    microseconds = watch.microseconds(enqueue)
    error = np.linalg.norm(pick(watch.download(buffer, dtype)) - expected) / np.linalg.norm(expected)
    if not error < tolerance:
        sys.exit(f"a result is wrong, by {error:.2g} of its norm")
    return microseconds


def picks(operation, facts):
    """The untuned one, and the tuned one if there is one."""
    tuned = Context(tunings=FileStore().tunings()).select(operation, facts)[0]
    untuned = Context().select(operation, facts)[0]
    return [untuned, tuned] if tuned.tuning else [untuned]


def compare(watch, clblast, case):
    """Prints a line, and gives how many times as fast as CLBlast each pick is."""
    matmul = case.operation()
    tensors = matmul.tensors
    arrays = watch.arrays(tensors)
    buffers = {name: watch.upload(array) for name, array in arrays.items()}
    rows = np.s_[..., :: max(1, matmul.dst.shape[-2] // 3), :]
    expected = view(arrays["src"], tensors["src"])[rows].astype(float) @ view(arrays["wei"], tensors["wei"])
    output = (buffers["dst"], np.float32, lambda flat: view(flat, tensors["dst"])[rows])
    chosen = picks(matmul, watch.facts)
    runners = [clblast.runner(matmul, buffers), *(watch.runner(pick.plan, buffers) for pick in chosen)]
    theirs, *ours = (checked_time(watch, runner, output, expected, 1e-5) for runner in runners)
    columns = (
        f"{matmul.flops / us / 1000:9,.0f} {theirs / us:6.2f}x {p.kernel.name:<15}"
        for us, p in zip(ours, chosen, strict=True)
    )
    print(f"{case.name:<26}{case.descriptor:<22}{matmul.flops / theirs / 1000:9,.0f}", *columns, flush=True)
    return [theirs / ours[0], theirs / ours[-1]]


def stream(watch):
    gemm = parse_case(LSTM).operation()
    tensors = gemm.tensors
    arrays = watch.arrays(tensors)
    buffers = {name: watch.upload(array) for name, array in arrays.items()}
    some = np.s_[::127]
    expected = arrays["bias"][some].astype(float)
    for data, weights in (("input", "weights"), ("hidden", "recurrent")):
        expected += view(arrays[weights], tensors[weights])[0, 0, some].astype(float) @ arrays[data]
    copy = watch.copy_gbps()
    print(f"\n{LSTM}, beside a copy at {copy:,.0f} GB/s")
    for pick in picks(gemm, watch.facts):
        output = (buffers["output"], np.float16, lambda flat: flat[some])
        microseconds = checked_time(watch, watch.runner(pick.plan, buffers), output, expected, 1e-3)
        gbps = sum(tensor.nbytes for tensor in tensors.values()) / microseconds / 1000
        print(
            f"{'tuned' if pick.tuning else 'untuned':<8}{gbps:7,.0f} GB/s, {gbps / copy:.0%}  {pick.variant}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="gpu")
    parser.add_argument("--match", default="", help="Keep the cases whose ids it is found in.")
    options = parser.parse_args()
    watch = Stopwatch(options.device)
    clblast = Clblast(watch)
    facts = watch.facts
    print(
        f"{facts.title}, driver {facts.driver}, {facts.compute_units} compute units. CLBlast is as shipped."
    )
    print(f"{'GFLOP/s':<48}{'CLBlast':>9}{'untuned':>10}{'tuned':>34}")
    [source] = open_source(str(Path(__file__).with_name("networks.batch")), Reading())
    if ratios := [compare(watch, clblast, e.case) for e in source if re.search(options.match, e.case.id)]:
        untuned, tuned = map(statistics.geometric_mean, zip(*ratios, strict=True))
        print(f"{f'geometric mean of {len(ratios)}':<67}{untuned:7.2f}x{tuned:33.2f}x")
    if re.search(options.match, SQUARE):
        compare(watch, clblast, parse_case(SQUARE))
    if re.search(options.match, LSTM):
        stream(watch)


if __name__ == "__main__":
    main()
