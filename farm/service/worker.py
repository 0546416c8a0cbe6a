"""`clfarm worker`: offers this machine's devices to a shared farm."""

import itertools
import re
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from msgspec.structs import replace

from farm import __version__
from farm.local.machine import discover, host_of
from kernels.errors import InputError
from workers.host.agent import Agent
from workers.host.device_discovery import host_name
from workers.protocol import WorkerSettings
from workers.transport.address import Address
from workers.transport.roster import Roster
from workers.transport.server import Server


def offer_devices(
    address: Address,
    worker: WorkerSettings,
    selectors: Sequence[str],
    note: Callable[[str], None],
    warn: Callable[[str], None],
) -> NoReturn:
    """Ends only by an exception, such as KeyboardInterrupt. A worker without a name gets its host's."""
    if not re.fullmatch(r"[^\s:]*", name := worker.name):
        raise InputError(f"--name '{name}' must be one word without a colon, since it starts each unit's id")
    server = Server(address)
    server.version()
    if refusal := Roster(server).refusal(__version__):
        raise InputError(f"this worker is refused: {refusal}")
    found = discover().result()
    worker = replace(worker, name=_take_name(Roster(server), name, warn))
    host = host_of(found, worker, selectors, warn)
    with Agent(server, host) as agent:
        for unit in host.units:
            note(f"offering {unit.id} to {address}")
        while True:
            agent.supervise()
            time.sleep(0.5)


def _take_name(roster: Roster, name: str, warn: Callable[[str], None]) -> str:
    if name:
        if holder := roster.take_name(name):
            raise InputError(f"a worker named {name} is running already, as {holder}; choose another --name")
        return name
    names = (host_name() + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
    name = next(name for name in names if roster.take_name(name) is None)
    if name != host_name():
        warn(f"a worker named {host_name()} is running already, so this one is {name}")
    return name
