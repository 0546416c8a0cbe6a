"""Finds this machine's devices, with each driver in a process of its own."""

import os
import socket
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from kernels.drivers import Driver, find_drivers
from suites.model.host import host_cores
from workers.executor.device_query import DeviceQuery
from workers.protocol import DeviceLocation, Unit, WorkerSettings

_LOADER_CACHE = "/etc/ld.so.cache"
_MOST_FOR_A_GPU = 16  # Executors. Each holds a context, of up to half a gigabyte.
_MOST_FOR_A_CPU = 4  # Each compiles for itself, and its large launches take all the cores.


class DiscoveredDevices(NamedTuple):
    locations: list[DeviceLocation]
    problems: dict[Driver, str]  # The drivers that gave no device, and why.


class DeviceDiscovery:
    """Discovery starts at once, so that the caller can do other things before it asks for the result."""

    def __init__(self, prefixes: Iterable[Path]) -> None:
        self._queries = {driver: DeviceQuery(driver) for driver in find_drivers(prefixes)}

    def result(self) -> DiscoveredDevices:
        locations: dict[tuple[object, ...], DeviceLocation] = {}
        problems = {}
        for driver, query in self._queries.items():
            if isinstance(answer := query.answer(), str):
                problems[driver] = answer
                continue
            for index, (facts, address) in enumerate(answer):
                # One driver under two paths gives the same keys. Two identical cards differ in their index.
                key = (facts.platform_version, facts.driver, facts.name, index)
                locations.setdefault(key, DeviceLocation(driver, index, facts, address))
        return DiscoveredDevices(list(locations.values()), problems)


def fingerprint(prefixes: Iterable[Path]) -> list[object]:
    """Return a value that changes when a driver is installed, replaced or removed. No driver is loaded."""
    marks: list[object] = []
    for driver in find_drivers(prefixes):
        marks.append(driver.library)
        # The dynamic loader finds a bare name, and every installer renews its cache.
        for path in (driver.library if "/" in driver.library else _LOADER_CACHE, driver.origin):
            with suppress(OSError):
                status = Path(path).stat()
                marks.append((status.st_ino, status.st_size, status.st_mtime_ns))
    return marks


def host_name() -> str:
    return socket.gethostname().partition(".")[0] or "localhost"


def name_units(
    locations: Sequence[tuple[DeviceLocation, int]], worker: WorkerSettings, release: str
) -> dict[Unit, DeviceLocation]:
    """Pass every device of the machine with its ordinal, since they share the host's cores."""
    units = {}
    for_a_gpu = host_cores() // max(1, sum(location.facts.kind == "gpu" for location, _ in locations))
    executors = {"gpu": min(for_a_gpu, _MOST_FOR_A_GPU), "cpu": min(host_cores(), _MOST_FOR_A_CPU)}
    for location, ordinal in locations:
        facts = location.facts
        unit = Unit(
            worker=worker.name,
            ordinal=ordinal,
            facts=facts,
            host=host_name(),
            tags=worker.tags,
            accepts_kernels=worker.accepts_kernels or worker.accepts_tests,  # A test can run any kernel.
            accepts_tests=worker.accepts_tests,
            accepts_builds=worker.accepts_builds,
            platform=worker.platform or f"{os.uname().machine}-{os.uname().sysname.lower()}",
            backends=worker.backends or (facts.kind,),
            build_options=worker.build_options,
            programs=tuple((program.name, program.kind) for program in worker.programs),
            executors=worker.executors or executors.get(facts.kind) or 1,
            release=release,
        )
        units[unit] = location
    return units
