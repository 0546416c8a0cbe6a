"""A host's agent: it keeps one station running for each device that the host offers."""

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
from workers.discovery import fingerprint
from workers.protocol import Pulse, Socket, State, Unit
from workers.roster import Roster
from workers.server import Server, ServerError
from workers.station import DRIVER_CHANGED, Posting

_START_SECONDS = 30  # For a station to send its first pulse.
_RESTART_SECONDS = 2.0

_log = logging.getLogger(__name__)


class Host(NamedTuple):
    units: Mapping[Unit, Socket]
    find_units: Callable[[], Mapping[Unit, Socket]]  # Afresh, after a driver has changed.
    prefixes: Sequence[Path]  # Where drivers are, beside the system's places.
    caches: Path
    recover: tuple[str, ...] = ()
    programs: tuple[Program, ...] = ()


class Agent:
    """Use it from the main thread: a station dies with the thread that started it."""

    def __init__(self, server: Server, host: Host, log: IO[bytes] | None = None) -> None:
        self._address, self._roster, self._host, self._log = server.address, Roster(server), host, log
        self._postings: dict[str, Posting] = {}
        self._stations: dict[str, subprocess.Popen[bytes]] = {}
        self._post(host.units)
        self._worker = next(iter(host.units)).worker
        self._drivers = fingerprint(host.prefixes)
        self._tended = time.monotonic()

    def _post(self, units: Mapping[Unit, Socket]) -> None:
        """A unit that is no longer found keeps its posting, and is quarantined by its probe."""
        for unit, socket in units.items():
            self._postings[unit.id] = Posting(
                self._address, unit, socket, str(self._host.caches), self._host.recover, self._host.programs
            )

    def __enter__(self) -> Self:
        self._start_all()
        return self

    def _start_all(self) -> None:
        for posting in self._postings.values():
            with suppress(ServerError):
                self._roster.beat(posting.unit, Pulse(State.STARTING), _START_SECONDS)
            self._start(posting)

    def _start(self, posting: Posting) -> None:
        # Twins mostly run different cases, and would only fill the folder.
        kinds = {(one.unit.facts.model, one.unit.facts.driver) for one in self._postings.values()}
        sharing = {SHARED_PRODUCTS: str(self._host.caches / "products")} if len(kinds) > 1 else {}
        station = processes.spawn(
            "workers.station",
            {**sharing, **os.environ},
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
        )
        assert station.stdin
        with suppress(BrokenPipeError), station.stdin:
            station.stdin.write(msgspec.json.encode(posting))
        self._stations[posting.unit.id] = station

    def tend(self) -> None:
        """Call it often. It keeps the worker's name, replaces stations that died, and notices new drivers."""
        if time.monotonic() - self._tended < _RESTART_SECONDS:
            return
        self._tended = time.monotonic()
        with suppress(ServerError):
            self._roster.take_name(self._worker)
        statuses = {unit: station.poll() for unit, station in self._stations.items()}
        drivers = fingerprint(self._host.prefixes)
        if drivers != self._drivers or DRIVER_CHANGED in statuses.values():
            self._drivers = drivers
            self._renew()
            return
        for unit, status in statuses.items():
            if status is not None:
                self._replace(self._postings[unit], processes.ending(status) + self._last_words())

    def _renew(self) -> None:
        """An executor keeps the library that it loaded, so only a new one tests the new driver."""
        units = self._host.find_units()
        self._stop_all()
        self._post(units)
        for unit in units:
            _log.warning("the drivers have changed; %s now has %s", unit.id, unit.facts.driver)
        self._start_all()

    def _replace(self, posting: Posting, ending: str) -> None:
        _log.warning("the station of %s %s; starting another", posting.unit.id, ending)
        # So that no run waits for a station that cannot start. The next one's own pulse clears this.
        with suppress(ServerError):
            self._roster.beat(posting.unit, Pulse(State.FAULTY, problem=f"its station {ending}"))
        self._start(posting)

    def _last_words(self) -> str:
        if not self._log:
            return ""
        size = os.fstat(self._log.fileno()).st_size
        lines = os.pread(self._log.fileno(), 1000, max(0, size - 1000)).decode(errors="replace").splitlines()
        return f" ({lines[-1]})" if lines else ""

    def _stop_all(self) -> None:
        for station in self._stations.values():
            station.terminate()
        deadline = time.monotonic() + 2
        for station in self._stations.values():
            with suppress(subprocess.TimeoutExpired):
                station.wait(max(0.0, deadline - time.monotonic()))
            processes.kill(station)

    def __exit__(self, *_: object) -> None:
        self._stop_all()
        with suppress(ServerError):
            self._roster.leave(self._worker, [posting.unit for posting in self._postings.values()])
