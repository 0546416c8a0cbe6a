"""Coordinates a script's run in a child process.

A coordinator handles signals, sets the drivers' environment variables and must never be kept waiting, and
none of that suits a user's process. The child writes `_Message`s, and stops when its standard input ends.
"""

import gc
import logging
import os
import signal
import subprocess
import sys
import threading
from contextlib import nullcontext, suppress
from typing import Any

import msgspec
from msgspec import Struct

from farm.client import Client, new_runs
from farm.config.options import Options
from farm.model.scoreboard import Scoreboard
from kernels.errors import ClfarmError, FarmError, InputError
from workers.processes import describe_exit

_log = logging.getLogger(__name__)


class _Message(Struct):
    run: str = ""  # The id, as soon as history has the run.
    warning: str = ""
    error: str = ""


class RunProcess:
    """Creating one waits until the run is stored, and so raises for bad input."""

    def __init__(self, url: str | None, options: Options) -> None:
        self.run_id = self._error = ""
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is for the script.
        )
        assert self._process.stdin
        self._input, self._has_answered = self._process.stdin, threading.Event()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        try:
            with suppress(BrokenPipeError):
                self._input.write(msgspec.json.encode([url, options]) + b"\n")
                self._input.flush()
            self._has_answered.wait()
        except BaseException:
            self.stop()
            raise
        if not self.run_id:
            self.wait()

    def _read(self) -> None:
        last_line = ""
        for line in self._process.stdout or ():
            try:
                message = msgspec.json.decode(line, type=_Message)
            except ValueError:
                message = _Message(warning=(last_line := line.decode(errors="replace").rstrip()))
            self.run_id, self._error = message.run or self.run_id, message.error or self._error
            if message.warning:
                _log.warning(message.warning)
            if message.run:
                self._has_answered.set()
        with suppress(BrokenPipeError), self._process:  # This closes the pipes, and waits for the child.
            pass
        if status := self._process.returncode:
            self._error = self._error or f"the run's coordinator {describe_exit(status)}. {last_line}".strip()
        self._has_answered.set()

    def wait(self) -> None:
        """Wait until the child and its local farm have gone, and raise the error that ended it, if any."""
        self._reader.join()
        if self._error:
            raise (InputError if self._process.returncode == 2 else FarmError)(self._error)

    def stop(self) -> None:
        self._process.terminate()
        self._reader.join()


def _send(message: _Message) -> None:
    with suppress(BrokenPipeError):
        os.write(1, msgspec.json.encode(message) + b"\n")


class _Forwarder(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        _send(_Message(warning=record.getMessage()))


def _announce(board: Scoreboard) -> nullcontext[None]:
    _send(_Message(run=board.run.id))
    return nullcontext()


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    url, options = msgspec.json.decode(sys.stdin.buffer.readline(), type=tuple[str | None, dict[str, Any]])
    gc.set_threshold(100_000)  # As in the command, or the collector would keep walking every record.
    logging.basicConfig(handlers=[_Forwarder()])
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    try:
        with suppress(KeyboardInterrupt), Client(url) as client:
            pending = new_runs.prepare(client, options, detach=False)
            if pending.files.use_standard_output:
                raise InputError(
                    "json, junit and markdown need a file here; `Run.results` gives the results themselves"
                )
            board = pending.execute(_announce)
            signal.signal(signal.SIGTERM, signal.SIG_IGN)  # The run is over, and its files must be whole.
            pending.files.write(board, client.lookup)
    except ClfarmError as error:
        _send(_Message(error=str(error)))
        sys.exit(2 if isinstance(error, InputError) else 3)


if __name__ == "__main__":
    main()
