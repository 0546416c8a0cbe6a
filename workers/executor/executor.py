"""Runs one trial at a time on an OpenCL device, inside the executor process."""

import faulthandler
import os
import traceback
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from kernels.errors import (
    ClfarmError,
    DriverError,
    Inconclusive,
    InputError,
    Invalid,
    Unimplemented,
    Unsupported,
)
from kernels.runtime.cache import CacheFolder
from suites.checking.accuracy import of_profile
from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context
from suites.model.digests import VerifiedDigests
from suites.model.host import host_memory
from workers.executor import channel
from workers.executor.channel import Channel, Command, CommandFinished, PhaseEntered
from workers.locks.device_lock import DeviceLock
from workers.locks.memory_budget import MemoryBudget

if TYPE_CHECKING:
    from kernels.runtime.device import Device


_OUTCOMES = {Invalid: Outcome.INVALID, Unsupported: Outcome.UNSUPPORTED, Unimplemented: Outcome.UNIMPLEMENTED}


class Executor:
    """A case gets this object when it runs, for the device and to report its phases."""

    device: "Device"
    context: Context
    verified: VerifiedDigests
    _device_lock: DeviceLock

    def __init__(self, supervisor: Channel, phases: Channel) -> None:
        self._channel, self._phases = supervisor, phases
        self._phase = Phase.START
        self._kernel: str | None = None
        self._flops = 0
        self._hard_set: str | None = None
        self._driver: str | None = None
        self._budgets: list[MemoryBudget] = []

    def enter(self, phase: Phase, kernel: str | None = None, flops: int = 0, cold: bool = False) -> None:
        if phase is not Phase.WAIT:
            self._device_lock.launching(phase is Phase.RUN)
        self._phase, self._kernel, self._flops = phase, kernel, flops
        self._phases.send(PhaseEntered(phase, kernel, flops, cold, self._hard_set))

    def use_data(self, hard_set: str | None) -> None:
        self._hard_set = hard_set

    def on_wait(self, is_new: bool) -> None:
        if is_new:
            self.enter(Phase.WAIT)

    def alone(self) -> AbstractContextManager[bool]:
        return self._device_lock.alone()

    def reserve(self, on_device: int, on_host: int) -> None:
        needs = list(zip(self._budgets, (on_host, on_device), strict=False))
        if all(budget.covers(size) for budget, size in needs):
            return
        step = self._phase, self._kernel, self._flops
        self._release()
        for budget, size in needs:
            budget.take(size)
        if self._phase is Phase.WAIT:
            self.enter(*step)

    def _release(self) -> None:
        for budget in self._budgets:
            budget.release()

    def handle(self, command: Command) -> None:
        self._kernel = self._hard_set = None
        self.verified = VerifiedDigests(
            command.trial.verified if isinstance(command, channel.RunTrial) else ()
        )
        finding = self._finding(command)
        self._channel.send(CommandFinished(finding, self._driver, self.verified.new_entries()))

    def _start(self, command: channel.StartDevice) -> Finding:
        try:
            cache = CacheFolder(Path(command.cache))
        except OSError as error:
            problem = f"the cache {command.cache} cannot be written: {error.strerror}"
            raise InputError(f"{problem}; CLFARM_HOME moves it") from None
        os.environ.update(cache.driver_environment(), PYOPENCL_NO_CACHE="1")
        _report_faults(command.backtrace_fd)

        from kernels.builtin.matrix.probe import probe_matrix_units
        from kernels.runtime.device import Device
        from kernels.runtime.platforms import address_of, list_devices
        from suites.checking.hashing import judging_code
        from suites.checking.pieces import use_threads

        # The references' matrices are mostly small, and BLAS threads that spin starve a CPU device.
        threadpool_limits(1, "blas")
        use_threads(command.threads)
        devices, expected = list_devices(), command.location.facts
        if command.location.index >= len(devices):
            raise DriverError("the driver no longer lists the device")
        self.device = Device(found := devices[command.location.index], cache)
        if self.device.facts.model != expected.plain_model or address_of(found) != command.location.address:
            raise DriverError(f"the driver now lists another device, {self.device.facts.model}, in its place")
        self.device.facts = replace(self.device.facts, suffix=expected.suffix)
        self._driver = self.device.facts.driver
        self._device_lock = DeviceLock(command.location, self)
        self._budgets = [MemoryBudget("host", host_memory(), self)]
        # Reading a large case back takes far longer than its launches, and the next need not wait for that.
        self.device.after_launches = partial(self._device_lock.launching, False)
        if name := command.location.lock_name:
            self._budgets.append(MemoryBudget(name, expected.memory, self))
        finding = self._probe()
        probe_matrix_units(self.device)
        self.device.may_try_generator &= command.may_try_generator
        judging_code()  # As it is now, since the files may change while this process lives.
        _report_faults(command.backtrace_fd)  # The driver's compiler has put in handlers of its own.
        return finding

    def _probe(self) -> Finding:
        from kernels.probe import probe

        probe(self.device)
        return Finding(Outcome.PASS)

    def _run(self, command: channel.RunTrial) -> Finding:
        from suites.catalog import parse_case

        self._phase = Phase.FILL
        self.context = replace(command.context or self.context, data_version=command.data_version)
        try:
            with self._device_lock.sharing(), of_profile(self.device.facts.is_embedded):
                return parse_case(command.trial.case, command.trial.data).run(self)
        finally:
            self._release()

    def _finding(self, command: Command) -> Finding:
        try:
            if isinstance(command, channel.StartDevice):
                return self._start(command)
            return self._run(command) if isinstance(command, channel.RunTrial) else self._probe()
        except ClfarmError as error:
            # After a failed launch a context may refuse all further work, as NVIDIA's does.
            context_is_broken = isinstance(error, DriverError) and self._phase is not Phase.BUILD
            outcome = _OUTCOMES.get(type(error), Outcome.ERROR)
            return Finding(
                outcome,
                str(error),
                self._kernel,
                failed_on=self._hard_set,
                is_inconclusive=isinstance(error, Inconclusive),
                memory_fault=context_is_broken,
            )
        except MemoryError:
            return Finding(Outcome.ERROR, "the host ran out of memory", self._kernel, memory_fault=True)
        except Exception:
            message = f"an exception in clfarm itself:\n{traceback.format_exc()}"
            return Finding(Outcome.ERROR, message, self._kernel, memory_fault=True)


def _report_faults(descriptor: int) -> None:
    faulthandler.disable()
    faulthandler.enable(descriptor)
    faulthandler.register(channel.DUMP_SIGNAL, descriptor)
