"""A Redis or Valkey server that only this user can reach, and that ends with this process."""

import os
import select
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from farm import folders
from kernels.errors import FarmError
from workers.transport.address import Address

_LONGEST_FOLDER = 70  # A socket's path has about 100 bytes at most.
_START_SECONDS = 20.0

# The shell reads a pipe that only we can write. However we end, even by kill -9, it then cleans up.
_CLEANUP_SCRIPT = (
    '"$@" </dev/null & exec >/dev/null 2>&1; read -r _; kill -9 $!; wait; command -p rm -rf "$0"'
)


def find_server() -> str | None:
    places = os.pathsep.join((os.environ.get("PATH", os.defpath), str(folders.tools() / "bin"), "/usr/sbin"))
    return shutil.which("valkey-server", path=places) or shutil.which("redis-server", path=places)


@contextmanager
def private_server(program: str) -> Iterator[Address]:
    short = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
    folder = Path(tempfile.mkdtemp(prefix="clfarm-", dir=None if short else "/tmp"))  # Mode 0700.
    path = folder / "socket"
    options = {"port": 0, "unixsocket": path, "unixsocketperm": 700, "dir": folder}
    options |= {"save": "", "loglevel": "warning"}
    arguments = [str(part) for name, value in options.items() for part in (f"--{name}", value)]
    with subprocess.Popen(
        ["/bin/sh", "-c", _CLEANUP_SCRIPT, folder, program, *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
        env={**os.environ, "LC_ALL": "C", "PATH": os.defpath},  # It refuses to start in a missing locale.
    ) as shell:
        assert shell.stdout
        _await_socket(path, shell.stdout.fileno(), program)
        yield Address(socket=str(path))


def _await_socket(path: Path, output: int, program: str) -> None:
    said, deadline = b"", time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        with socket.socket(socket.AF_UNIX) as probe, suppress(OSError):
            probe.connect(str(path))
            return
        if select.select([output], [], [], 0.005)[0]:
            if not (more := os.read(output, 4096)):
                break
            said += more
    reason = said.decode(errors="replace").strip() or "it gave no reason"
    raise FarmError(f"{program} did not start: {reason}")
