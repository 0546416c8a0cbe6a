"""A host's agent: it keeps one unit worker running for each device that the host offers."""

import logging
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

from suites.model.host import SHARED_PRODUCTS
from workers import processes
from workers.device import unit_worker
from workers.device.batch_runner import UnitWorkerConfig
from workers.device.unit_worker import DRIVER_CHANGED
from workers.host.device_discovery import fingerprint
from workers.protocol import DeviceLocation, Heartbeat, Unit, UnitState, WorkerSettings
from workers.transport.roster import Roster
from workers.transport.server import Server, ServerError

_START_SECONDS = 30  # For a unit worker to send its first heartbeat.
_RESTART_SECONDS = 2.0

_log = logging.getLogger(__name__)


class HostConfig(NamedTuple):
    units: Mapping[Unit, DeviceLocation]
    find_units: Callable[[], Mapping[Unit, DeviceLocation]]  # Afresh, after a driver has changed.
    prefixes: Sequence[Path]  # Where drivers are, beside the system's places.
    caches: Path
    worker: WorkerSettings


class Agent:
    """Use it from the main thread: a unit worker dies with the thread that started it."""

    def __init__(self, server: Server, host: HostConfig, log: IO[bytes] | None = None) -> None:
        self.server, self._roster, self._host, self._log = server, Roster(server), host, log
        self._configs: dict[str, UnitWorkerConfig] = {}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._configure(host.units)
        self._drivers = fingerprint(host.prefixes)
        self._supervised = time.monotonic()

    def _configure(self, units: Mapping[Unit, DeviceLocation]) -> None:
        """A unit that is no longer found keeps its configuration, and is quarantined by its probe."""
        address, caches = self.server.address, str(self._host.caches)
        for unit, location in units.items():
            self._configs[unit.id] = UnitWorkerConfig(address, unit, location, caches, self._host.worker)

    def __enter__(self) -> Self:
        self._start_all()
        return self

    def _start_all(self) -> None:
        for config in self._configs.values():
            with suppress(ServerError):
                self._roster.send_heartbeat(config.unit, Heartbeat(UnitState.STARTING), _START_SECONDS)
            self._start(config)

    def _start(self, config: UnitWorkerConfig) -> None:
        # Twins mostly run different cases, and would only fill the folder.
        kinds = {other.unit.twin_key for other in self._configs.values()}
        sharing = {SHARED_PRODUCTS: str(self._host.caches / "products")} if len(kinds) > 1 else {}
        module, environment = unit_worker.__name__, {**sharing, **os.environ}
        self._processes[config.unit.id] = processes.spawn_with(config, module, environment, self._log)

    def supervise(self) -> None:
        """Keep the worker's name, replace dead unit workers and notice new drivers. Call this often."""
        if time.monotonic() - self._supervised < _RESTART_SECONDS:
            return
        self._supervised = time.monotonic()
        with suppress(ServerError):
            self._roster.take_name(self._host.worker.name)
        statuses = {unit: process.poll() for unit, process in self._processes.items()}
        drivers = fingerprint(self._host.prefixes)
        if drivers != self._drivers or DRIVER_CHANGED in statuses.values():
            self._drivers = drivers
            self._renew()
            return
        for unit, status in statuses.items():
            if status is not None:
                self._replace(self._configs[unit], processes.describe_exit(status) + self._last_line())

    def _renew(self) -> None:
        """Restart all unit workers. An executor keeps its library, so only a new one loads a new driver."""
        units = self._host.find_units()
        self._stop_all()
        self._configure(units)
        for unit in units:
            _log.warning("the drivers have changed; %s now has %s", unit.id, unit.facts.driver)
        self._start_all()

    def _replace(self, config: UnitWorkerConfig, ending: str) -> None:
        _log.warning("the unit worker of %s %s; starting another", config.unit.id, ending)
        # So that no run waits for a unit worker that cannot start. The next one's own heartbeat clears this.
        faulty = Heartbeat(UnitState.FAULTY, problem=f"its unit worker {ending}")
        with suppress(ServerError):
            self._roster.send_heartbeat(config.unit, faulty)
        self._start(config)

    def _last_line(self) -> str:
        if not self._log:
            return ""
        size = os.fstat(self._log.fileno()).st_size
        lines = os.pread(self._log.fileno(), 1000, max(0, size - 1000)).decode(errors="replace").splitlines()
        return f" ({lines[-1]})" if lines else ""

    def _stop_all(self) -> None:
        for process in self._processes.values():
            process.terminate()
        deadline = time.monotonic() + 2
        for process in self._processes.values():
            processes.wait(process, max(0.0, deadline - time.monotonic()))
            processes.kill(process)

    def __exit__(self, *_: object) -> None:
        self._stop_all()
        with suppress(ServerError):
            self._roster.leave(self._host.worker.name, [config.unit for config in self._configs.values()])
