"""The farm of a local run: a private server, and a unit worker for each device."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from farm import folders
from farm.local.machine import NotSetUp, all_units, discover, usable_units
from farm.local.private_server import find_server, private_server
from farm.local.recent_devices import recent_or_discovered
from farm.model.request import SIMULATOR
from farm.model.targets import check_selectors, chosen
from workers.host.agent import Agent, HostConfig
from workers.host.device_discovery import DiscoveredDevices
from workers.protocol import DeviceLocation, Unit, WorkerSettings
from workers.transport.server import Server


def host_of(
    found: DiscoveredDevices,
    worker: WorkerSettings,
    selectors: Sequence[str],
    roster: Sequence[Unit] = (),
    with_simulator: bool = False,
) -> HostConfig:
    def selected(units: dict[Unit, DeviceLocation]) -> dict[Unit, DeviceLocation]:
        simulators = chosen(list(units), [SIMULATOR]) if with_simulator else []
        return {unit: units[unit] for unit in chosen(list(units), selectors) + simulators}

    def find_units() -> dict[Unit, DeviceLocation]:
        return selected(all_units(discover().result(), worker, roster))

    if everything := usable_units(found, worker, roster):
        check_selectors(list(everything), selectors)
    if not (units := selected(everything)):
        raise NotSetUp("OpenCL device")
    return HostConfig(units, find_units, [folders.tools()], folders.caches(), worker)


@contextmanager
def private_farm(
    worker: WorkerSettings, selectors: Sequence[str], with_simulator: bool = False
) -> Iterator[Agent]:
    """Call the agent's `supervise` often while the farm is in use."""
    if not (program := find_server()):
        raise NotSetUp("Redis or Valkey server")
    devices = recent_or_discovered()
    with ExitStack() as stack:
        server = Server(stack.enter_context(private_server(program)))  # redis-py loads while the drivers do.
        host = host_of(devices(), worker, selectors, with_simulator=with_simulator)
        # The unit workers' own words would break up the live console. The agent passes on a dead one's last.
        log = stack.enter_context(tempfile.TemporaryFile())
        yield stack.enter_context(Agent(server, host, log))
