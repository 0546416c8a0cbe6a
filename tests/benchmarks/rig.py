"""What the benchmarks share: a folder, a server, and a command that is timed on a terminal."""

import os
import pty
import subprocess
import tempfile
import termios
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from farm import folders
from farm.local.private_server import find_server, private_server
from tests.support.command import Clfarm
from workers.transport.server import Server


class Timed(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float  # The most that it, or any child, held.
    frames: list[float]  # When it drew its progress bar.
    output: str


@contextmanager
def command(cold=False):
    """With a history of its own, and the user's caches unless `cold`."""
    with tempfile.TemporaryDirectory() as name:
        caches = Path(name, "caches") if cold else folders.caches()
        caches.mkdir(parents=True, exist_ok=True)
        with Clfarm(Path(name), caches) as clfarm:
            clfarm.environment.pop("CLFARM_URL", None)
            yield clfarm


@contextmanager
def farm(clfarm):
    with private_server(find_server()) as address:
        clfarm.environment["CLFARM_URL"] = str(address)
        yield Server(address)


def absolute(words):
    """The command runs in a folder of its own."""
    return [str(Path(word).absolute()) if Path(word).exists() else word for word in words]


def with_idle_suite(clfarm, count, seconds=0.0):
    places = (str(Path(__file__).with_name("idle")), os.environ.get("PYTHONPATH"))
    clfarm.environment["PYTHONPATH"] = os.pathsep.join(filter(None, places))
    clfarm.environment["CLFARM_IDLE"] = f"{count} {seconds}"


def timed(clfarm, *arguments, statuses=(0,)):
    """Standard error is a terminal, so a run draws its live console."""
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (50, 140))
    environment, frames = clfarm.environment | {"TERM": "xterm-256color"}, []
    with tempfile.TemporaryFile("w+") as output:
        started = time.perf_counter()
        process = clfarm.start(*arguments, stdout=output, stderr=theirs, env=environment)
        os.close(theirs)
        said = b""
        with suppress(OSError):
            while chunk := os.read(ours, 1 << 16):
                if any(bar.encode() in chunk for bar in "━─"):
                    frames.append(time.perf_counter() - started)
                said = (said + chunk)[-2000:]
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - started, os.waitstatus_to_exitcode(status)
        os.close(ours)
        output.seek(0)
        text = output.read()
    if process.returncode not in statuses:
        raise subprocess.SubprocessError(
            f"status {process.returncode}\n{text[-2000:]}\n{said.decode(errors='replace')}"
        )
    return Timed(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, frames, text)


def load():
    return f"load {os.getloadavg()[0]:.1f}"
