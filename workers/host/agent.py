"""A host's agent: it keeps one unit worker running for each device that the host offers."""

import logging
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple, Self

import msgspec

from suites.model.host import SHARED_PRODUCTS
from suites.programs.program import Program
from workers import processes
from workers.device.unit_worker import DRIVER_CHANGED, UnitWorkerConfig
from workers.host.device_discovery import fingerprint
from workers.protocol import DeviceLocation, Heartbeat, Unit, UnitState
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
    recover: tuple[str, ...] = ()
    programs: tuple[Program, ...] = ()


class Agent:
    """Use it from the main thread: a unit worker dies with the thread that started it."""

    def __init__(self, server: Server, host: HostConfig, log: IO[bytes] | None = None) -> None:
        self._address, self._roster, self._host, self._log = server.address, Roster(server), host, log
        self._configs: dict[str, UnitWorkerConfig] = {}
        self._unit_workers: dict[str, subprocess.Popen[bytes]] = {}
        self._configure(host.units)
        self._worker = next(iter(host.units)).worker
        self._drivers = fingerprint(host.prefixes)
        self._supervised = time.monotonic()

    def _configure(self, units: Mapping[Unit, DeviceLocation]) -> None:
        """A unit that is no longer found keeps its posting, and is quarantined by its probe."""
        for unit, location in units.items():
            self._configs[unit.id] = UnitWorkerConfig(
                self._address, unit, location, str(self._host.caches), self._host.recover, self._host.programs
            )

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
        kinds = {(other.unit.facts.model, other.unit.facts.driver) for other in self._configs.values()}
        sharing = {SHARED_PRODUCTS: str(self._host.caches / "products")} if len(kinds) > 1 else {}
        unit_worker = processes.spawn(
            "workers.device.unit_worker",
            {**sharing, **os.environ},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
        )
        assert unit_worker.stdin
        with suppress(BrokenPipeError), unit_worker.stdin:
            unit_worker.stdin.write(msgspec.json.encode(config))
        self._unit_workers[config.unit.id] = unit_worker

    def supervise(self) -> None:
        """Keep the worker's name, replace dead unit workers and notice new drivers. Call this often."""
        if time.monotonic() - self._supervised < _RESTART_SECONDS:
            return
        self._supervised = time.monotonic()
        with suppress(ServerError):
            self._roster.take_name(self._worker)
        statuses = {unit: unit_worker.poll() for unit, unit_worker in self._unit_workers.items()}
        drivers = fingerprint(self._host.prefixes)
        if drivers != self._drivers or DRIVER_CHANGED in statuses.values():
            self._drivers = drivers
            self._renew()
            return
        for unit, status in statuses.items():
            if status is not None:
                self._replace(self._configs[unit], processes.describe_exit(status) + self._last_line())

    def _renew(self) -> None:
        """An executor keeps the library that it loaded, so only a new one tests the new driver."""
        units = self._host.find_units()
        self._stop_all()
        self._configure(units)
        for unit in units:
            _log.warning("the drivers have changed; %s now has %s", unit.id, unit.facts.driver)
        self._start_all()

    def _replace(self, config: UnitWorkerConfig, ending: str) -> None:
        _log.warning("the unit worker of %s %s; starting another", config.unit.id, ending)
        # So that no run waits for a unit worker that cannot start. The next one's own heartbeat clears this.
        with suppress(ServerError):
            self._roster.send_heartbeat(
                config.unit, Heartbeat(UnitState.FAULTY, problem=f"its unit worker {ending}")
            )
        self._start(config)

    def _last_line(self) -> str:
        if not self._log:
            return ""
        size = os.fstat(self._log.fileno()).st_size
        lines = os.pread(self._log.fileno(), 1000, max(0, size - 1000)).decode(errors="replace").splitlines()
        return f" ({lines[-1]})" if lines else ""

    def _stop_all(self) -> None:
        for unit_worker in self._unit_workers.values():
            unit_worker.terminate()
        deadline = time.monotonic() + 2
        for unit_worker in self._unit_workers.values():
            with suppress(subprocess.TimeoutExpired):
                unit_worker.wait(max(0.0, deadline - time.monotonic()))
            processes.kill(unit_worker)

    def __exit__(self, *_: object) -> None:
        self._stop_all()
        with suppress(ServerError):
            self._roster.leave(self._worker, [config.unit for config in self._configs.values()])
