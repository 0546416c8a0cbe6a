"""Runs plans on one device."""

import functools
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, cast

import msgspec
import numpy as np
import pyopencl as cl
from msgspec import Struct
from msgspec.structs import replace

from kernels.errors import DriverError, Unsupported
from kernels.planning.arguments import Argument, ImageOf, Local
from kernels.planning.plan import Launch, Plan, Program
from kernels.runtime.buffer_pool import BufferPool
from kernels.runtime.buffers import Buffers, GuardedBuffers, Images
from kernels.runtime.cache import CacheFolder
from kernels.runtime.compiler import Compiler
from kernels.runtime.generator import PROGRAM, Generator
from kernels.runtime.limits import fitted, pieces, require_image
from kernels.runtime.platforms import driver_errors, facts_of
from kernels.runtime.protection import ProtectedBuffers, Side
from kernels.runtime.regions import RegionPool
from kernels.runtime.replay import opencl_arguments
from kernels.runtime.rereading import Rereader
from kernels.runtime.signature import Parameter, bound, parameters_of
from kernels.runtime.simulator import BareBuffers, Log
from kernels.runtime.typedefs import underlying_type

_SCALAR_TYPES: dict[type, type] = {int: np.int32, float: np.float32}

# No launch is this quick. rusticl on llvmpipe reports 1 ns for any kernel.
_IMPLAUSIBLE_NS = 10
_QUICKEST_COMPILE_NS = 10_000_000

_POOLED_SHARE = 128  # An executor keeps one part in so many of a GPU's memory.

_KernelKey = tuple[Program, str, tuple[object, ...], tuple[int, ...] | None]


class RunTime(Struct, frozen=True):
    """One run of a plan."""

    time_us: float
    host_clock: bool  # The device's own times were impossible.


def run_time(device_ns: int, host_ns: int, launches: int) -> RunTime:
    """The launches ran one after another, inside the host's interval. The two clocks may drift a little."""
    possible = _IMPLAUSIBLE_NS * launches <= device_ns <= 1.1 * host_ns
    return RunTime((device_ns if possible else host_ns) / 1000, not possible)


def _key(launch: Launch) -> _KernelKey:
    """Launches with one key need the same checks, and share a kernel object."""
    forms = () if launch.program.is_built_in else tuple(map(_form, launch.arguments))
    return launch.program, launch.entry, forms, launch.local_size


def _form(argument: Argument) -> object:
    return argument if isinstance(argument, Local) else _SCALAR_TYPES.get(type(argument))


def _is_plain(launch: Launch) -> bool:
    return launch.program.is_built_in or not any(
        isinstance(argument, Struct) for argument in launch.arguments
    )


class Device:
    def __init__(self, device: cl.Device, cache: CacheFolder, follows_values: bool = False) -> None:
        self.facts, self._device = facts_of(device), device
        # The probe finds out these two.
        self.hides_stray_stores = False
        self.can_protect = False  # It works in the host's memory, so protected pages show its stray loads.
        self.matrix_fault = ""  # How its matrix units failed their own probe, if they gave wrong numbers.
        self.generator: Generator | None = None
        self.may_try_generator = self.facts.kind != "simulator"  # There the host is quicker.
        self.after_launches: Callable[[], None] = lambda: None  # Called when a plan has run.
        self.cache, self.extensions = cache, frozenset(device.extensions.split())
        self.simulation = Log(follows_values) if self.facts.kind == "simulator" else None
        with driver_errors():
            self._context = cl.Context([device])
            profiling = cl.command_queue_properties.PROFILING_ENABLE
            self._queue = cl.CommandQueue(self._context, properties=profiling)
        self.compiler = Compiler(self._context, self.facts, cache)
        self._rereader, self._regions = Rereader(self._queue), RegionPool()
        pooled = self.facts.memory // _POOLED_SHARE if self.facts.kind == "gpu" else 0
        self._pool = BufferPool(self._context, pooled)
        self._kernels: dict[_KernelKey, cl.Kernel] = {}
        self._parameters: dict[tuple[Program, str], list[Parameter] | None] = {}
        self._underlying_type = functools.cache(partial(underlying_type, self.compiler, self._queue))

    def start_generator(self) -> None:
        self.cache.borrow(name := self.compiler.cache_name(PROGRAM))
        with driver_errors():
            self.generator = Generator(self._queue, self.compiler.build(PROGRAM))
        self.cache.seal([name])

    def arithmetic_lacks(self) -> list[str]:
        """What only the embedded profile makes optional."""
        bits = cl.device_fp_config
        parts = {"rounding to nearest": bits.ROUND_TO_NEAREST, "infinities and NaN": bits.INF_NAN}
        return [name for name, bit in parts.items() if not self._device.single_fp_config & bit]

    @property
    def has_non_uniform_groups(self) -> bool:
        """OpenCL 2 requires them, and OpenCL 3 says."""
        with suppress(cl.Error, AttributeError):
            return bool(self._device.non_uniform_work_group_support)
        return self._device.version.startswith("OpenCL 2.")

    def subgroup_size(self, launch: Launch) -> int | None:
        """That in which its kernel runs, if the driver says."""
        # PoCL answers with the group's size, though it obeys the attribute.
        is_misreported = self.facts.stack == "pocl" and "reqd_sub_group_size" in launch.program.text
        query = cl.kernel_sub_group_info.MAX_SUB_GROUP_SIZE_FOR_NDRANGE
        with suppress(cl.Error):
            if launch.local_size and "subgroups" in self.facts.capabilities and not is_misreported:
                return cast(int, self._new(launch).get_sub_group_info(self._device, query, launch.local_size))
        return None

    def is_prepared(self, plan: Plan) -> bool:
        """Whether it can run as it is."""
        return all(launch.program.is_built_in and _key(launch) in self._kernels for launch in plan.launches)

    def prepare(self, plan: Plan) -> Plan:
        """Do all the compiling that can be done without running the plan, and fit it to the built kernels.

        Raises `Unsupported` if one of them needs more than the device has.
        """
        new = self._cache_names(launch for launch in plan.launches if _key(launch) not in self._kernels)
        for name in new:
            self.cache.borrow(name)
        launches = tuple(map(self._prepare, plan.launches))
        if new:
            self.cache.seal(new)
        return replace(plan, launches=launches)

    def _cache_names(self, launches: Iterable[Launch]) -> set[str]:
        return {self.compiler.cache_name(launch.program) for launch in launches}

    def parameters(self, launch: Launch) -> list[Parameter] | None:
        """Those of its kernel, which this builds. None for a built-in one, whose launches need no check."""
        if (name := (launch.program, launch.entry)) not in self._parameters:
            self._parameters[name] = None if launch.program.is_built_in else parameters_of(self._new(launch))
        return self._parameters[name]

    def _prepare(self, launch: Launch) -> Launch:
        with driver_errors(place=launch.place):
            launch = self._bound(launch)
            if _key(launch) in self._kernels:
                return launch
            launch = fitted(launch, kernel := self._new(launch), self._device, self.facts)
            if _key(launch) not in self._kernels:
                self._try_out(kernel, launch)
                self._kernels[_key(launch)] = kernel
            return launch

    def _bound(self, launch: Launch) -> Launch:
        if (parameters := self.parameters(launch)) is None:
            return launch
        launch = bound(launch, parameters, partial(self._underlying_type, launch.program))
        for image in (argument for argument in launch.arguments if isinstance(argument, ImageOf)):
            require_image(image, self._context)
        wanted = launch.subgroup_size
        if wanted and (size := self.subgroup_size(launch)) not in (
            None,
            wanted,
            min(wanted, launch.group_size),
        ):
            raise Unsupported(f"it needs sub-groups of {wanted}, and the device runs it in ones of {size}")
        return launch

    def _new(self, launch: Launch) -> cl.Kernel:
        program = self.compiler.build(launch.program)
        if launch.entry not in (entries := program.kernel_names.split(";")):
            found = ", ".join(entries) or "none"
            raise DriverError(f"the source has no kernel {launch.entry}; it has {found}")
        try:
            return cl.Kernel(program, launch.entry)
        except cl.Error:
            if not self.simulation:
                raise
            raise Unsupported("it calls a function that Oclgrind does not implement") from None

    def _try_out(self, kernel: cl.Kernel, launch: Launch) -> None:
        if not _is_plain(launch):
            return
        # Told the types, pyopencl sets arguments several times faster.
        types = [_SCALAR_TYPES.get(type(argument)) for argument in launch.arguments]
        kernel.set_scalar_arg_dtypes(types)
        unused = cl.Buffer(self._context, cl.mem_flags.READ_WRITE, 64)
        with driver_errors(f"the arguments of {launch.entry} do not fit its parameters: "):
            kernel.set_args(*(0 if scalar else unused for scalar in types))
        if launch.program.is_built_in and launch.local_size:
            cl.enqueue_nd_range_kernel(self._queue, kernel, launch.local_size, launch.local_size).wait()

    def upload(self, images: Images, protected: Side | None = None) -> Buffers:
        """`protected` is the side at which each tensor is to lie against a protected page."""
        with driver_errors():
            if protected:
                return ProtectedBuffers(
                    self._queue, images, self.generator, self.facts.alignment, protected, self._regions
                )
            if self.simulation:
                return BareBuffers(self._queue, images)
            return GuardedBuffers(
                self._queue, images, self.generator, self.facts.alignment, self._rereader, self._pool
            )

    def execute(self, plan: Plan, buffers: Buffers) -> RunTime:
        """Run a prepared plan, and wait for it."""
        with driver_errors():
            windows = buffers.windows | {name: buffers.view(view) for name, view in plan.views.items()}
            started = time.perf_counter_ns()
            with buffers.watched():
                enqueued = [(launch, self.enqueue(launch, windows)) for launch in plan.launches]
            host_ns = time.perf_counter_ns() - started
            self.after_launches()
            events = [event for launch, own in enqueued if launch.is_timed for event in own]
            device_ns = sum(event.profile.end - event.profile.start for event in events)
        # PoCL compiles another version of a kernel for a large grid.
        if host_ns - device_ns > _QUICKEST_COMPILE_NS and self.cache.has_been_written:
            self.cache.seal(self._cache_names(plan.launches))
        return run_time(device_ns, host_ns, len(events))

    def following_values(self) -> "Device":
        """Of a simulator: another context, which looks for uninitialised values and not for races."""
        return Device(self._device, self.cache, follows_values=True)

    def enqueue(self, launch: Launch, windows: Mapping[str, cl.Buffer]) -> list[cl.Event]:
        queue, kernel, local = self._queue, self._kernels[_key(launch)], launch.local_size
        if not _is_plain(launch):
            given = msgspec.to_builtins(launch.arguments)
            with driver_errors(place=launch.place), opencl_arguments(queue, given, windows) as arguments:
                kernel.set_args(*arguments)
                return [cl.enqueue_nd_range_kernel(queue, kernel, launch.global_size, local)]
        plain: list[Any] = [windows[a] if isinstance(a, str) else a for a in launch.arguments]
        kernel.set_args(*plain)
        if not (parts := pieces(launch, self.facts)):
            return [cl.enqueue_nd_range_kernel(queue, kernel, launch.global_size, local)]
        events = []
        for offset, size in parts:
            events.append(cl.enqueue_nd_range_kernel(queue, kernel, size, local, offset))
            queue.flush()  # Or the driver would hand them to the GPU as one job.
        return events
