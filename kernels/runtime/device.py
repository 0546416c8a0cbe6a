"""Runs plans on one device."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np
import pyopencl as cl
from msgspec import Struct
from numpy.typing import NDArray

from kernels.errors import DriverError
from kernels.plan import Launch, Plan, Program
from kernels.runtime.cache import CacheFolder
from kernels.runtime.compiler import Compiler
from kernels.runtime.platforms import facts_of

_SCALAR_TYPES: dict[type, type] = {int: np.int32, float: np.float32}

# No launch is this quick. rusticl on llvmpipe reports 1 ns for any kernel.
_IMPLAUSIBLE_NS = 10
_QUICKEST_COMPILE_NS = 10_000_000


class Image(Struct, frozen=True):
    """The bytes of a device buffer. Kernels get a pointer to the window that starts at `start`."""

    data: NDArray[np.uint8]
    start: int  # A multiple of the device's alignment.
    size: int


class Execution(Struct, frozen=True):
    buffers: dict[str, NDArray[np.uint8]]  # Each image's bytes afterwards.
    time_us: float
    host_clock: bool  # The device's own times were impossible.


@contextmanager
def _driver_errors() -> Iterator[None]:
    try:
        yield
    except cl.Error as error:
        raise DriverError(str(error)) from None


class Device:
    def __init__(self, device: cl.Device, cache: CacheFolder) -> None:
        self.facts = facts_of(device)
        self._cache = cache
        with _driver_errors():
            self._context = cl.Context([device])
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self._queue = cl.CommandQueue(self._context, properties=profiling)
        self._compiler = Compiler(self._context, self.facts, cache)
        self._kernels: dict[tuple[Program, str], cl.Kernel] = {}

    def is_prepared(self, plan: Plan) -> bool:
        return all((launch.program, launch.entry) in self._kernels for launch in plan.launches)

    def prepare(self, plan: Plan) -> None:
        """Do all the compiling that the plan needs."""
        with _driver_errors():
            for launch in plan.launches:
                if (launch.program, launch.entry) not in self._kernels:
                    self._prepare(launch)
        self._cache.seal()

    def execute(self, plan: Plan, images: Mapping[str, Image]) -> Execution:
        """Upload the images, run a prepared plan, and read every byte back."""
        with _driver_errors():
            flags = cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR
            buffers = {name: cl.Buffer(self._context, flags, hostbuf=i.data) for name, i in images.items()}
            windows = {name: buffers[name].get_sub_region(i.start, i.size) for name, i in images.items()}

            started = time.perf_counter_ns()
            events = [self._enqueue(launch, windows) for launch in plan.launches]
            self._queue.finish()
            host_ns = time.perf_counter_ns() - started

            after = {name: np.empty_like(image.data) for name, image in images.items()}
            reads = [cl.enqueue_copy(self._queue, after[n], buffers[n], is_blocking=False) for n in images]
            cl.wait_for_events(reads)
            device_ns = sum(event.profile.end - event.profile.start for event in events)
        if host_ns - device_ns > _QUICKEST_COMPILE_NS:
            self._cache.seal()  # PoCL compiles another version of a kernel for a large grid.
        host_clock = device_ns < _IMPLAUSIBLE_NS * len(events)
        return Execution(after, (host_ns if host_clock else device_ns) / 1000, host_clock)

    def _prepare(self, launch: Launch) -> None:
        kernel = cl.Kernel(self._compiler.build(launch.program), launch.entry)
        unused = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, 4)
        # Told the types, pyopencl sets arguments several times faster.
        kernel.set_scalar_arg_dtypes([_SCALAR_TYPES.get(type(argument)) for argument in launch.arguments])
        kernel.set_args(*(unused if isinstance(argument, str) else 0 for argument in launch.arguments))
        cl.enqueue_nd_range_kernel(self._queue, kernel, launch.local_size, launch.local_size).wait()
        self._kernels[launch.program, launch.entry] = kernel

    def _enqueue(self, launch: Launch, windows: Mapping[str, cl.Buffer]) -> cl.Event:
        kernel = self._kernels[launch.program, launch.entry]
        kernel.set_args(*[windows[a] if isinstance(a, str) else a for a in launch.arguments])
        return cl.enqueue_nd_range_kernel(self._queue, kernel, launch.global_size, launch.local_size)
