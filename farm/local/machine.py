"""This machine's devices, as units."""

import logging
from collections.abc import Sequence

from farm import __version__, folders
from farm.model.targets import check_selectors, chosen
from kernels.errors import InputError
from workers.host.agent import HostConfig
from workers.host.device_discovery import DeviceDiscovery, DiscoveredDevices, host_name, name_units
from workers.protocol import DeviceLocation, Unit, WorkerSettings

_log = logging.getLogger(__name__)


class NotSetUp(InputError):
    """Something is missing that `clfarm setup` can get."""

    def __init__(self, what: str) -> None:
        super().__init__(f"this machine has no {what}; `clfarm setup` installs one")


def discover() -> DeviceDiscovery:
    return DeviceDiscovery([folders.tools()])


def all_units(found: DiscoveredDevices, worker: WorkerSettings | None = None) -> dict[Unit, DeviceLocation]:
    return name_units(found.locations, worker or WorkerSettings(host_name()), __version__)


def usable_units(
    found: DiscoveredDevices, worker: WorkerSettings | None = None
) -> dict[Unit, DeviceLocation]:
    """Like `all_units`, and warn of each driver that gave no device."""
    for driver, problem in found.problems.items():
        _log.warning("the driver %s is of no use: %s", driver.library, problem)
    return all_units(found, worker)


def host_of(found: DiscoveredDevices, worker: WorkerSettings, selectors: Sequence[str]) -> HostConfig:
    def selected(units: dict[Unit, DeviceLocation]) -> dict[Unit, DeviceLocation]:
        return {unit: units[unit] for unit in chosen(list(units), selectors)}

    def find_units() -> dict[Unit, DeviceLocation]:
        return selected(all_units(discover().result(), worker))

    if everything := usable_units(found, worker):
        check_selectors(list(everything), selectors)
    if not (units := selected(everything)):
        raise NotSetUp("OpenCL device")
    return HostConfig(units, find_units, [folders.tools()], folders.caches(), worker)
