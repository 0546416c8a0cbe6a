"""Asks one driver for its devices, in a process of its own."""

import os
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from msgspec.structs import replace

from kernels.devices import DeviceFacts
from kernels.drivers import Driver, hash_of_library
from kernels.errors import DriverError
from workers import processes
from workers.progress import TICK_SECONDS

_TIMEOUT_SECONDS = 60.0  # A large GPU host can take many to wake its driver.
Answer = list[tuple[DeviceFacts, str]] | str  # Each device with its address, or why there are none.


class DeviceQuery:
    """It starts at once."""

    def __init__(self, driver: Driver) -> None:
        self._deadline = time.monotonic() + _TIMEOUT_SECONDS
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self._process = processes.spawn(__name__, driver.environment(os.environ), **streams)

    def answer(self, while_waiting: Callable[[], None] = lambda: None) -> Answer:
        try:
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return self._decoded(*self._process.communicate(timeout=TICK_SECONDS))
                if time.monotonic() > self._deadline:
                    return f"it did not list its devices within {_TIMEOUT_SECONDS:.0f} s"
                while_waiting()
        finally:
            processes.kill(self._process)

    def _decoded(self, output: bytes, errors: bytes) -> Answer:
        try:
            answer: Answer = msgspec.json.decode(output, type=Answer)
        except msgspec.DecodeError:
            last_line = errors.decode(errors="replace").strip().rpartition("\n")[2]
            ending = processes.describe_exit(self._process.returncode)
            return f"the process that loaded it {ending}. {last_line}".strip()
        return answer or "it loads, but has no device"


def _devices(library: str) -> Answer:
    from kernels.runtime.platforms import address_of, facts_of, list_devices, loading_error

    try:
        devices, library_hash = list_devices(), hash_of_library(library)
        return [(replace(facts_of(each), driver_hash=library_hash), address_of(each)) for each in devices]
    except DriverError as error:
        return "; ".join(filter(None, (str(error), loading_error(library))))


def main() -> None:
    processes.die_with_parent()
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # A driver may print.
        answer.write(msgspec.json.encode(_devices(os.environ["OCL_ICD_VENDORS"])))
    os._exit(0)  # A driver may hang or crash as it unloads.


if __name__ == "__main__":
    main()
