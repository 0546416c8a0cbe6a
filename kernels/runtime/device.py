"""Runs plans on one device."""

import time
from collections.abc import Callable, Iterable, Mapping

import numpy as np
import pyopencl as cl
from msgspec import Struct
from msgspec.structs import replace

from kernels.errors import DriverError, Unsupported
from kernels.planning.plan import Launch, Plan, Program
from kernels.runtime.buffers import Buffers, Image
from kernels.runtime.cache import CacheFolder
from kernels.runtime.compiler import Compiler
from kernels.runtime.limits import fitted, pieces
from kernels.runtime.platforms import driver_errors, facts_of
from kernels.runtime.rereading import Rereader
from kernels.runtime.signature import check_arguments
from kernels.runtime.simulator import BareBuffers, Log

_SCALAR_TYPES: dict[type, type] = {int: np.int32, float: np.float32}

# No launch is this quick. rusticl on llvmpipe reports 1 ns for any kernel.
_IMPLAUSIBLE_NS = 10
_QUICKEST_COMPILE_NS = 10_000_000

_KernelKey = tuple[Program, str, tuple[type | None, ...], tuple[int, ...] | None]


class RunTime(Struct, frozen=True):
    """One run of a plan."""

    time_us: float
    host_clock: bool  # The device's own times were impossible.


def run_time(device_ns: int, host_ns: int, launches: int) -> RunTime:
    """The launches ran one after another, inside the host's interval. The two clocks may drift a little."""
    possible = _IMPLAUSIBLE_NS * launches <= device_ns <= 1.1 * host_ns
    return RunTime((device_ns if possible else host_ns) / 1000, not possible)


def _key(launch: Launch) -> _KernelKey:
    types = tuple(map(_SCALAR_TYPES.get, map(type, launch.arguments)))
    return launch.program, launch.entry, types, launch.local_size


class Device:
    def __init__(self, device: cl.Device, cache: CacheFolder) -> None:
        self.facts, self._device = facts_of(device), device
        self.hides_stray_stores = False  # The probe finds out.
        self.after_launches: Callable[[], None] = lambda: None  # Called when a plan has run.
        self._cache = cache
        self.simulation = Log() if self.facts.kind == "simulator" else None
        with driver_errors():
            self._context = cl.Context([device])
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self._queue = cl.CommandQueue(self._context, properties=profiling)
        self.compiler = Compiler(self._context, self.facts, cache)
        self._rereader = Rereader(self._queue)
        self._kernels: dict[_KernelKey, cl.Kernel] = {}

    def arithmetic_lacks(self) -> list[str]:
        """What only the embedded profile makes optional."""
        bits = cl.device_fp_config
        parts = {"rounding to nearest": bits.ROUND_TO_NEAREST, "infinities and NaN": bits.INF_NAN}
        return [name for name, bit in parts.items() if not self._device.single_fp_config & bit]

    def is_prepared(self, plan: Plan) -> bool:
        """Whether it can run as it is."""
        return all(_key(launch) in self._kernels for launch in plan.launches)

    def prepare(self, plan: Plan) -> Plan:
        """Do all the compiling that can be done without running the plan, and fit it to the built kernels.

        Raises `Unsupported` if one of them needs more than the device has.
        """
        new = self._cache_names(launch for launch in plan.launches if _key(launch) not in self._kernels)
        for name in new:
            self._cache.borrow(name)
        with driver_errors():
            launches = tuple(map(self._prepare, plan.launches))
        self._cache.seal(new)
        return replace(plan, launches=launches)

    def _cache_names(self, launches: Iterable[Launch]) -> set[str]:
        return {self.compiler.cache_name(launch.program) for launch in launches}

    def _prepare(self, launch: Launch) -> Launch:
        if _key(launch) in self._kernels:
            return launch
        program = self.compiler.build(launch.program)
        if launch.entry not in (entries := program.kernel_names.split(";")):
            found = ", ".join(entries) or "none"
            raise DriverError(f"the source has no kernel {launch.entry}; it has {found}")
        try:
            kernel = cl.Kernel(program, launch.entry)
        except cl.Error:
            if not self.simulation:
                raise
            raise Unsupported("it calls a function that Oclgrind does not implement") from None
        check_arguments(kernel, launch)
        launch = fitted(launch, kernel, self._device, self.facts)
        if _key(launch) not in self._kernels:
            self._try_out(kernel, launch)
            self._kernels[_key(launch)] = kernel
        return launch

    def _try_out(self, kernel: cl.Kernel, launch: Launch) -> None:
        # Told the types, pyopencl sets arguments several times faster.
        types = _key(launch)[2]
        kernel.set_scalar_arg_dtypes(list(types))
        unused = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, 64)
        with driver_errors(f"the arguments of {launch.entry} do not fit its parameters: "):
            kernel.set_args(*(0 if scalar else unused for scalar in types))
        if launch.program.is_built_in and launch.local_size:
            cl.enqueue_nd_range_kernel(self._queue, kernel, launch.local_size, launch.local_size).wait()

    def upload(self, images: Mapping[str, Image]) -> Buffers:
        with driver_errors():
            if self.simulation:
                return BareBuffers(self._queue, images)
            return Buffers(self._queue, images, self.facts.alignment, self._rereader)

    def execute(self, plan: Plan, buffers: Buffers) -> RunTime:
        """Run a prepared plan, and wait for it."""
        with driver_errors():
            started = time.perf_counter_ns()
            events = [event for launch in plan.launches for event in self.enqueue(launch, buffers.windows)]
            self._queue.finish()
            host_ns = time.perf_counter_ns() - started
            device_ns = sum(event.profile.end - event.profile.start for event in events)
        self.after_launches()
        # PoCL compiles another version of a kernel for a large grid.
        if host_ns - device_ns > _QUICKEST_COMPILE_NS:
            self._cache.seal(self._cache_names(plan.launches))
        return run_time(device_ns, host_ns, len(events))

    def enqueue(self, launch: Launch, windows: Mapping[str, cl.Buffer]) -> list[cl.Event]:
        queue, kernel, local = self._queue, self._kernels[_key(launch)], launch.local_size
        kernel.set_args(*[windows[a] if isinstance(a, str) else a for a in launch.arguments])
        if not (parts := pieces(launch, self.facts)):
            return [cl.enqueue_nd_range_kernel(queue, kernel, launch.global_size, local)]
        events = []
        for offset, size in parts:
            events.append(cl.enqueue_nd_range_kernel(queue, kernel, size, local, offset))
            queue.flush()  # Or the driver would hand them to the GPU as one job.
        return events
