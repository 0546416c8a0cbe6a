"""Tries this machine's server and devices for real, and says how to mend each fault."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from farm import folders, output_files
from farm.history import History
from farm.local.machine import all_units, discover
from farm.local.private_server import find_server, private_server
from kernels.errors import ClfarmError, DriverError, InputError
from workers.device.supervisor import DriverChanged, Supervisor
from workers.progress import Progress
from workers.protocol import DeviceLocation, UnitState
from workers.transport.address import Address
from workers.transport.roster import Roster
from workers.transport.server import Server, ServerError

_SETUP = "run `clfarm setup`"


class Check(NamedTuple):
    subject: str
    found: str
    remedy: str = ""  # Empty where all is well.


def probe_failure(location: DeviceLocation) -> str | None:
    supervisor = Supervisor(location, folders.caches(), 1, Progress())
    try:
        supervisor.start()
    except (DriverError, DriverChanged) as error:
        return str(error)
    finally:
        supervisor.stop()
    return None


def check_machine() -> Iterator[Check]:
    discovery = discover()
    yield _check_server()
    yield _check_history()
    found = discovery.result()
    try:
        output_files.check_writable(folders.caches() / "probe")
    except InputError:
        yield Check("cache", f"{folders.caches()} cannot be written", "set CLFARM_HOME to a folder of yours")
        return
    for driver, problem in found.problems.items():
        remedy = f"reinstall or remove it; it is known from {driver.origin}"
        yield Check("driver", f"{driver.library}: {problem}", remedy)
    for unit, location in all_units(found).items():
        what = f"{unit.id}, driver {unit.facts.driver}"
        if failure := probe_failure(location):
            remedy = f"upgrade {location.driver.library}, or leave the device out with --device"
            yield Check("device", f"{what}: {failure}", remedy)
        else:
            yield Check("device", f"{what}, passes the known-answer probe")
    if not found.locations:
        yield Check("device", "no OpenCL driver has one", _SETUP)


def _check_server() -> Check:
    if not (program := find_server()):
        return Check("server", "neither valkey-server nor redis-server is installed", _SETUP)
    try:
        with private_server(program) as address:
            return Check("server", f"{program}, Redis version {Server(address).version()}")
    except ClfarmError as error:
        return Check("server", str(error), f"remove it and {_SETUP}")


def _check_history() -> Check:
    try:
        with History() as history:
            history.check_writable()
            history.runs(1)
            return Check("history", str(history.path))
    except ClfarmError as error:
        problem, _, remedy = str(error).partition("; ")
        return Check("history", problem, remedy or "move it aside")


def _check_persistence(server: Server) -> Check:
    try:
        if server.has_append_only_file():
            return Check("server", "it keeps its data in an append-only file")
    except ServerError:
        return Check("server", "its persistence was not checked, since this user may not send INFO")
    with suppress(ServerError):
        if server.takes_snapshots():
            return Check("server", "it keeps only snapshots, so a crash loses what changed since the last")
    found = "it has no append-only file, so a restart can lose the roster, the tunings and the schedules"
    return Check("server", found, "set `appendonly yes` in its configuration")


def check_farm(address: Address) -> Iterator[Check]:
    server = Server(address)
    try:
        version, members = server.version(), Roster(server).members()
    except ClfarmError as error:
        yield Check("server", str(error), "check the URL, the password and that the server is running")
        return
    yield Check("server", f"{address}, Redis version {version}")
    yield _check_persistence(server)
    for unit, heartbeat in members:
        if heartbeat.is_healthy or heartbeat.state is UnitState.RESERVED:
            yield Check("device", f"{unit.id}, driver {unit.facts.driver}, is {heartbeat.state}")
        else:
            remedy = f"run `clfarm doctor` on {unit.host}, or `clfarm retire {unit.id}`"
            remedy = f"run `clfarm restore {unit.id}`" if heartbeat.is_drained else remedy
            yield Check("device", f"{unit.id}: {heartbeat.why_unavailable}", remedy)
    if not members:
        yield Check("device", "the farm has no workers", "start one with `clfarm worker --farm URL`")
