"""`clfarm worker`: offers this machine's devices to a shared farm."""

import itertools
import logging
import re
import time
from pathlib import Path
from typing import NoReturn

from msgspec.structs import replace

from farm import __version__
from farm.config.farm_url import address_of
from farm.config.options import Options
from farm.config.worker_config import read_config
from farm.local.identities import renamed
from farm.local.machine import discover
from farm.local.private_farm import host_of
from kernels.errors import InputError
from workers.host.agent import Agent
from workers.host.device_discovery import host_name
from workers.transport.roster import Roster
from workers.transport.server import Server

_log = logging.getLogger(__name__)


def run_worker(options: Options) -> NoReturn:
    """The options override the configuration file. This ends only by an exception, such as Ctrl-C."""
    given = {key: value for key, value in options.items() if value}
    path = str(given.pop("config", ""))
    config = replace(read_config(path), **given)
    folder = Path(path).parent if path and "farm" not in given else None
    if not (address := address_of(config.farm, config.password_file, folder)):
        raise InputError("a worker needs a farm: give --farm URL, or set CLFARM_URL")
    config.export()
    if not re.fullmatch(r"[^\s:]*", name := config.name):
        raise InputError(f"--name '{name}' must be one word without a colon, since it starts each unit's id")
    for option, word in (("--name", name), *(("--tag", tag) for tag in config.tag)):
        if not word.isprintable():
            raise InputError(f"{option} {word!a} holds a character that cannot be printed")
    server = Server(address)
    server.version()
    if refusal := Roster(server).refusal(__version__):
        raise InputError(f"this worker is refused: {refusal}")
    found = discover().result()
    worker = replace(config.worker(), name=_take_name(Roster(server), name))
    known = Roster(server).units()
    host = host_of(found, worker, config.device, known)
    for former, unit in renamed(known, host.units):
        _log.warning(f"{former.id} is now {unit.id}, to tell it from other hardware of the same name")
        Roster(server).forget(former)  # Or every sweep would lack it.
    with Agent(server, host) as agent:
        for unit in host.units:
            _log.info("offering %s to %s", unit.id, address)
        while True:
            agent.supervise()
            time.sleep(0.5)


def _take_name(roster: Roster, name: str) -> str:
    if name:
        if holder := roster.take_name(name):
            raise InputError(f"a worker named {name} is running already, as {holder}; choose another --name")
        return name
    names = (host_name() + (f"-{number}" if number > 1 else "") for number in itertools.count(1))
    name = next(name for name in names if roster.take_name(name) is None)
    if name != host_name():
        _log.warning(f"a worker named {host_name()} is running already, so this one is {name}")
    return name
