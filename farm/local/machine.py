"""This machine's devices, as units."""

import logging
from collections.abc import Sequence

from farm import __version__, folders
from farm.local.identities import identified
from kernels.errors import InputError
from workers.host.device_discovery import DeviceDiscovery, DiscoveredDevices, host_name, name_units
from workers.protocol import DeviceLocation, Unit, WorkerSettings

_log = logging.getLogger(__name__)


class NotSetUp(InputError):
    """Something is missing that `clfarm setup` can get."""

    def __init__(self, what: str) -> None:
        super().__init__(f"this machine has no {what}; `clfarm setup` installs one")


def discover() -> DeviceDiscovery:
    return DeviceDiscovery([folders.tools()])


def all_units(
    found: DiscoveredDevices, worker: WorkerSettings | None = None, roster: Sequence[Unit] = ()
) -> dict[Unit, DeviceLocation]:
    """`roster` has the units of the farm that they are to join."""
    worker = worker or WorkerSettings(host_name())
    return name_units(identified(found.locations, worker.name, roster), worker, __version__)


def usable_units(
    found: DiscoveredDevices, worker: WorkerSettings | None = None, roster: Sequence[Unit] = ()
) -> dict[Unit, DeviceLocation]:
    """Like `all_units`, and warn of each driver that gave no device."""
    for driver, problem in found.problems.items():
        _log.warning("the driver %s is of no use: %s", driver.library, problem)
    return all_units(found, worker, roster)
