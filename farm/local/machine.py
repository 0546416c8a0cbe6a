"""This machine's devices, as units."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from farm import __version__, folders
from farm.model.targets import check_selectors, chosen
from kernels.errors import InputError
from workers.host.device_discovery import DeviceDiscovery, DiscoveredDevices, host_name, name_units
from workers.protocol import DeviceLocation, Unit, WorkerSettings

if TYPE_CHECKING:
    from workers.host.agent import HostConfig


class NotSetUp(InputError):
    """Something is missing that `clfarm setup` can get."""

    def __init__(self, what: str) -> None:
        super().__init__(f"this machine has no {what}; `clfarm setup` installs one")


def discover() -> DeviceDiscovery:
    return DeviceDiscovery([folders.tools()])


def all_units(found: DiscoveredDevices, worker: WorkerSettings | None = None) -> dict[Unit, DeviceLocation]:
    return name_units(found.locations, worker or WorkerSettings(host_name()), __version__)


def warn_of_drivers(found: DiscoveredDevices, warn: Callable[[str], None]) -> None:
    for driver, problem in found.problems.items():
        warn(f"the driver {driver.library} is of no use: {problem}")


def units_to_use(
    found: DiscoveredDevices, worker: WorkerSettings, selectors: Sequence[str], warn: Callable[[str], None]
) -> dict[Unit, DeviceLocation]:
    warn_of_drivers(found, warn)
    units = all_units(found, worker)
    if units:
        check_selectors(list(units), selectors)
    if not (wanted := chosen(list(units), selectors)):
        raise NotSetUp("OpenCL device")
    return {unit: units[unit] for unit in wanted}


def host_of(
    found: DiscoveredDevices, worker: WorkerSettings, selectors: Sequence[str], warn: Callable[[str], None]
) -> "HostConfig":
    from workers.host.agent import HostConfig

    def find_units() -> dict[Unit, DeviceLocation]:
        units = all_units(discover().result(), worker)
        return {unit: units[unit] for unit in chosen(list(units), selectors)}

    units = units_to_use(found, worker, selectors, warn)
    return HostConfig(units, find_units, [folders.tools()], folders.caches(), worker.recover, worker.programs)
