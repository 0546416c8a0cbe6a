"""Serves the dashboard: in this process, or for `clfarm serve` in one of its own."""

import logging
import os
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from farm.web.listener import Access, Listener
from workers import processes
from workers.transport.address import Address
from workers.transport.server import Server

_NICENESS = 19  # Runs come first.
_RESTART_SECONDS = 5.0
_log = logging.getLogger(__name__)


class _Config(Struct, frozen=True):
    descriptor: int  # Of the listening socket.
    access: Access
    address: Address


def serve_pages(listening: socket.socket, access: Access, server: Server | None, farm_only: bool) -> None:
    import uvicorn

    from farm.web.app import app_for
    from farm.web.reader import sum_up_sweeps

    # No log of requests, since an address may hold the token.
    options = uvicorn.Config(
        app_for(access, server, farm_only),
        log_config=None,
        access_log=False,
        lifespan="off",
        server_header=False,
    )
    os.nice(_NICENESS)
    threading.Thread(target=sum_up_sweeps, daemon=True).start()
    uvicorn.Server(options).run([listening])


class WebProcess:
    """Use it from the main thread, with which the process dies."""

    def __init__(self, listener: Listener, address: Address) -> None:
        self.url, self._listener, self._address = listener.url, listener, address
        self._process: subprocess.Popen[bytes] | None = None
        self._not_before = 0.0

    def supervise(self) -> None:
        if self._process and (status := self._process.poll()) is not None:
            _log.warning("the dashboard's process %s", processes.describe_exit(status))
            self._process, self._not_before = None, time.monotonic() + _RESTART_SECONDS
        if not self._process and time.monotonic() >= self._not_before:
            config = _Config(self._listener.socket.fileno(), self._listener.access, self._address)
            self._process = processes.spawn_with(config, __name__, os.environ, pass_fds=[config.descriptor])


def main() -> None:
    processes.die_with_parent()
    with suppress(OSError):  # Where Linux shares the cores among sessions, only a session's niceness counts.
        Path("/proc/self/autogroup").write_text(str(_NICENESS))
    config = msgspec.json.decode(sys.stdin.buffer.read(), type=_Config)
    serve_pages(
        socket.socket(fileno=config.descriptor), config.access, Server(config.address), farm_only=True
    )


if __name__ == "__main__":
    main()
