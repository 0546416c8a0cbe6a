"""This machine's devices, as units."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from farm import __version__, folders
from farm.targets import check_selectors, chosen
from kernels.errors import InputError
from workers.discovery import Discovery, Found, host_name, name_units
from workers.protocol import Socket, Unit, Worker

if TYPE_CHECKING:
    from workers.agent import Host


class NotSetUp(InputError):
    """Something is missing that `clfarm setup` can get."""

    def __init__(self, what: str) -> None:
        super().__init__(f"this machine has no {what}; `clfarm setup` installs one")


def discover() -> Discovery:
    return Discovery([folders.tools()])


def all_units(found: Found, worker: Worker | None = None) -> dict[Unit, Socket]:
    return name_units(found.sockets, worker or Worker(host_name()), __version__)


def warn_of_drivers(found: Found, warn: Callable[[str], None]) -> None:
    for driver, problem in found.problems.items():
        warn(f"the driver {driver.library} is of no use: {problem}")


def units_to_use(
    found: Found, worker: Worker, selectors: Sequence[str], warn: Callable[[str], None]
) -> dict[Unit, Socket]:
    warn_of_drivers(found, warn)
    units = all_units(found, worker)
    if units:
        check_selectors(list(units), selectors)
    if not (wanted := chosen(list(units), selectors)):
        raise NotSetUp("OpenCL device")
    return {unit: units[unit] for unit in wanted}


def host_of(found: Found, worker: Worker, selectors: Sequence[str], warn: Callable[[str], None]) -> "Host":
    from workers.agent import Host

    def find_units() -> dict[Unit, Socket]:
        units = all_units(discover().result(), worker)
        return {unit: units[unit] for unit in chosen(list(units), selectors)}

    units = units_to_use(found, worker, selectors, warn)
    return Host(units, find_units, [folders.tools()], folders.caches(), worker.recover, worker.programs)
