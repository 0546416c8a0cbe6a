"""Opens a device in this process, and times what is enqueued on it."""

import os
import statistics
import time
import warnings

import numpy as np

from farm import folders
from farm.local.machine import all_units, discover
from farm.model.targets import check_selectors, matching
from kernels.descriptors.tensor import Role
from kernels.runtime.cache import CacheFolder

_COPY = """
__kernel void copy(__global const float4 *from, __global float4 *to)
{
    to[get_global_id(0)] = from[get_global_id(0)];
}
"""
_ROUNDS = 5
_ROUND_US = 20_000
_MOST_CALLS = 40
_MOST_HOST_US = 5000  # For enqueuing a round, which must be over before the copies ahead of it are.


class Stopwatch:
    def __init__(self, selector):
        units = all_units(discover().result())
        check_selectors(list(units), [selector])
        location = units[matching(list(units), selector)[0]]
        self._cache = CacheFolder(folders.caches() / "benchmarks")
        os.environ.update(location.driver.environment(os.environ), PYOPENCL_NO_CACHE="1")
        os.environ.pop("OCL_ICD_FILENAMES", None)
        os.environ.update(self._cache.driver_environment())

        import pyopencl as cl

        from kernels.runtime.device import Device
        from kernels.runtime.platforms import list_devices

        self.cl, self.device = cl, Device(list_devices()[location.index], self._cache)
        self.queue, self.facts = self.device._queue, self.device.facts
        self._size = min(1 << 30, self.facts.max_allocation // 2)
        self._spare = [self.upload(np.ones(self._size, np.uint8)) for _ in range(2)]

    def upload(self, array):
        buffer = self.cl.Buffer(self.queue.context, self.cl.mem_flags.READ_WRITE, array.nbytes)
        self.cl.enqueue_copy(self.queue, buffer, array)
        return buffer

    def download(self, buffer, dtype):
        self.cl.enqueue_copy(
            self.queue, array := np.empty(buffer.size // np.dtype(dtype).itemsize, dtype), buffer
        )
        return array

    def arrays(self, tensors, reach=0.5):
        """Flat: random for an input, since zeros would save power and so time, and NaN for the others."""
        random, arrays = np.random.default_rng(0), {}
        for name, tensor in tensors.items():
            size, dtype = tensor.nbytes // tensor.dtype.size, tensor.dtype.numpy_name
            is_read = tensor.role in (Role.INPUT, Role.ACCUMULATOR)
            pattern = random.uniform(-reach, reach, min(size, 1_000_003)) if is_read else np.full(1, np.nan)
            arrays[name] = np.resize(pattern.astype(dtype), size) if is_read else np.full(size, np.nan, dtype)
        return arrays

    def runner(self, plan, buffers):
        """A function that enqueues the plan."""
        plan = self.device.prepare(plan)
        buffers = buffers | {
            name: self.upload(np.zeros(t.nbytes, np.uint8)) for name, t in plan.scratch.items()
        }
        buffers |= {name: self.upload(np.array(table, np.int32)) for name, table in plan.tables.items()}
        return lambda: [event for launch in plan.launches for event in self.device.enqueue(launch, buffers)]

    def microseconds(self, enqueue):
        """The median for one call, of rounds of calls that follow each other on the device."""
        self._round(enqueue, 1)
        first = self._round(enqueue, 1)
        calls = max(1, int(min(_MOST_CALLS, _ROUND_US / first, _MOST_HOST_US / self._host_us)))
        rounds = _ROUNDS if first < 100_000 else 2
        return statistics.median([first, *(self._round(enqueue, calls) for _ in range(rounds))])

    def _round(self, enqueue, calls):
        """A GPU first gets long copies to do, so that it never waits for the host."""
        cl, size = self.cl, self._size if self.facts.kind == "gpu" else 64
        for _ in range(16):
            before = cl.enqueue_copy(self.queue, *self._spare, byte_count=size)
        self.queue.flush()
        started = time.perf_counter_ns()
        for _ in range(calls):
            enqueue()
        self._host_us = (time.perf_counter_ns() - started) / 1000
        after = cl.enqueue_copy(self.queue, *self._spare, byte_count=64)
        after.wait()
        return min(after.profile.start - before.profile.end, time.perf_counter_ns() - started) / calls / 1000

    def copy_gbps(self):
        """Bytes read and written, by the driver's copy or by a kernel's, whichever is faster."""
        with warnings.catch_warnings(action="ignore", category=self.cl.CompilerWarning):
            kernel = self.cl.Program(self.queue.context, _COPY).build().copy
        copies = (
            lambda: self.cl.enqueue_copy(self.queue, *self._spare),
            lambda: kernel(self.queue, (self._size // 4096 * 256,), (256,), *self._spare),
        )
        return 2 * self._size / min(map(self.microseconds, copies)) / 1000


def view(flat, tensor):
    strides = [stride * flat.itemsize for stride in tensor.strides]
    return np.lib.stride_tricks.as_strided(flat[tensor.start :], tensor.shape, strides)
