"""The disposable process in which OpenCL lives. It runs one trial at a time for its supervisor."""

import faulthandler
import os
import resource
import signal
import socket
import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from kernels.errors import ClfarmError, DriverError, Invalid, Unimplemented, Unsupported
from kernels.runtime.cache import CacheFolder
from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context
from suites.model.host import host_memory
from workers.budget import Budget
from workers.channel import Channel, Entered, Finished, Order, Run, Start
from workers.processes import tether
from workers.turns import Turns

if TYPE_CHECKING:
    from kernels.runtime.device import Device

# Asks for a backtrace. By default it is ignored, so it is safe before the handler is in place.
DUMP_SIGNAL = signal.SIGURG

_OUTCOMES = {Invalid: Outcome.INVALID, Unsupported: Outcome.UNSUPPORTED, Unimplemented: Outcome.UNIMPLEMENTED}


class Executor:
    """The bench on which cases run."""

    device: "Device"
    context: Context
    _turns: Turns

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._phase = Phase.START
        self._kernel: str | None = None
        self._flops = 0
        self._driver: str | None = None
        self._budgets: list[Budget] = []

    def enter(self, phase: Phase, kernel: str | None = None, flops: int = 0, cold: bool = False) -> None:
        if phase is not Phase.WAIT:
            self._turns.launching(phase is Phase.RUN)
        self._phase, self._kernel, self._flops = phase, kernel, flops
        self._channel.send(Entered(phase, kernel, flops, cold))

    def alone(self) -> AbstractContextManager[bool]:
        return self._turns.alone()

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

    def obey(self, order: Order) -> None:
        self._kernel = None
        work: Callable[[], Finding] = self._probe
        if isinstance(order, Start):
            work = partial(self._start, order)
        elif isinstance(order, Run):
            work = partial(self._run, order)
        self._channel.send(Finished(self._finding(work), self._driver))

    def _start(self, order: Start) -> Finding:
        cache = CacheFolder(Path(order.cache))
        os.environ.update(cache.driver_environment(), PYOPENCL_NO_CACHE="1")
        _report_faults(order.backtrace_fd)

        from kernels.runtime.device import Device
        from kernels.runtime.platforms import list_devices
        from suites.checking.pieces import use_threads

        use_threads(order.threads)
        devices, expected = list_devices(), order.socket.facts
        if order.socket.index >= len(devices):
            raise DriverError("the driver no longer lists the device")
        self.device = Device(devices[order.socket.index], cache)
        if self.device.facts.model != expected.model:
            raise DriverError(f"the driver now lists {self.device.facts.model} in the device's place")
        self._driver = self.device.facts.driver
        waiting = partial(self.enter, Phase.WAIT)
        self._turns, self._budgets = Turns(order.socket, waiting), [Budget("host", host_memory(), waiting)]
        # Reading a large case back takes far longer than its launches, and the next need not wait for that.
        self.device.after_launches = partial(self._turns.launching, False)
        if expected.kind != "cpu":
            self._budgets.append(Budget(f"{expected.model}.{order.socket.index}", expected.memory, waiting))
        finding = self._probe()
        _report_faults(order.backtrace_fd)  # The driver's compiler has put in handlers of its own.
        return finding

    def _probe(self) -> Finding:
        from kernels.probe import probe

        probe(self.device)
        return Finding(Outcome.PASS)

    def _run(self, order: Run) -> Finding:
        from suites.catalog import parse_case

        self._phase = Phase.FILL
        if order.context is not None:
            self.context = order.context
        try:
            with self._turns.sharing():
                return parse_case(order.trial.case, order.trial.data).run(self)
        finally:
            self._release()

    def _finding(self, work: Callable[[], Finding]) -> Finding:
        try:
            return work()
        except ClfarmError as error:
            # After a failed launch a context may refuse all further work, as NVIDIA's does.
            spoilt = isinstance(error, DriverError) and self._phase is not Phase.BUILD
            outcome = _OUTCOMES.get(type(error), Outcome.ERROR)
            return Finding(outcome, str(error), self._kernel, memory_fault=spoilt)
        except MemoryError:
            return Finding(Outcome.ERROR, "the host ran out of memory", self._kernel, memory_fault=True)
        except Exception:
            message = f"an exception in clfarm itself:\n{traceback.format_exc()}"
            return Finding(Outcome.ERROR, message, self._kernel, memory_fault=True)


def _report_faults(descriptor: int) -> None:
    faulthandler.disable()
    faulthandler.enable(descriptor)
    faulthandler.register(DUMP_SIGNAL, descriptor)


def main() -> None:
    tether()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A sweep may crash a thousand times.
    channel = Channel(socket.socket(fileno=os.dup(0)), Order)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # Or a driver's helper would hold the channel open.
    executor = Executor(channel)
    try:
        while True:
            for order in channel.receive():
                executor.obey(order)
    except (EOFError, ConnectionError):
        os._exit(0)  # A driver may hang or crash as it unloads.


if __name__ == "__main__":
    main()
