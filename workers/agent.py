"""A host's agent: it keeps one station running for each device that the host offers."""

import logging
import os
import subprocess
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Self

import msgspec

from workers import processes
from workers.protocol import Pulse, Socket, State, Unit
from workers.roster import Roster
from workers.server import Server, ServerError
from workers.station import Posting

_START_SECONDS = 30  # For a station to send its first pulse.
_RESTART_SECONDS = 2.0

_log = logging.getLogger(__name__)


class Agent:
    """Use it from the main thread: a station dies with the thread that started it."""

    def __init__(
        self, server: Server, units: Mapping[Unit, Socket], caches: Path, log: IO[bytes] | None = None
    ) -> None:
        self._roster, self._log = Roster(server), log
        self._postings = [Posting(server.address, u, socket, str(caches)) for u, socket in units.items()]
        self._worker = self._postings[0].unit.worker
        self._stations: dict[Unit, subprocess.Popen[bytes]] = {}
        self._tended = time.monotonic()

    def __enter__(self) -> Self:
        for posting in self._postings:
            self._roster.beat(posting.unit, Pulse(State.STARTING), _START_SECONDS)
            self._start(posting)
        return self

    def _start(self, posting: Posting) -> None:
        station = processes.spawn(
            "workers.station", os.environ, stdin=subprocess.PIPE, stdout=self._log, stderr=self._log
        )
        assert station.stdin
        with suppress(BrokenPipeError), station.stdin:
            station.stdin.write(msgspec.json.encode(posting))
        self._stations[posting.unit] = station

    def tend(self) -> None:
        """Call it often. It keeps the worker's name, and replaces stations that died."""
        if time.monotonic() - self._tended < _RESTART_SECONDS:
            return
        self._tended = time.monotonic()
        with suppress(ServerError):
            self._roster.take_name(self._worker)
        for posting in self._postings:
            if (status := self._stations[posting.unit].poll()) is not None:
                self._replace(posting, processes.ending(status) + self._last_words())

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

    def __exit__(self, *_: object) -> None:
        for station in self._stations.values():
            station.terminate()
        deadline = time.monotonic() + 2
        for station in self._stations.values():
            with suppress(subprocess.TimeoutExpired):
                station.wait(max(0.0, deadline - time.monotonic()))
            processes.kill(station)
        with suppress(ServerError):
            self._roster.leave(self._worker, self._stations)
