"""The messages between a supervisor and its executor, and how they are framed.

Phases go through a pipe of their own, which the supervisor reads only a few times a second. To be woken for
each would cost it more than a small case does.
"""

import os
import signal
from typing import Any

import msgspec
from msgspec import Struct

from suites.model.case import Finding, Phase
from suites.model.context import Context
from workers.protocol import DeviceLocation, Trial

# Asks for a backtrace. By default it is ignored, so it is safe before the handler is in place.
DUMP_SIGNAL = signal.SIGURG
PHASES_VARIABLE = "CLFARM_PHASES"  # It gives an executor the descriptor of that pipe.


class StartDevice(Struct, frozen=True, tag="Start"):
    location: DeviceLocation
    cache: str  # The folder of this model's and driver's compiled programs.
    backtrace_fd: int
    threads: int  # For the large arrays of a case.
    may_try_generator: bool = True


class RunTrial(Struct, frozen=True, tag="Run"):
    trial: Trial
    context: Context | None  # None where it is that of the last trial.
    data_version: int


class ProbeDevice(Struct, frozen=True, tag="Probe"):
    pass


class PhaseEntered(Struct, frozen=True, tag="Entered"):
    phase: Phase
    kernel: str | None
    flops: int
    cold: bool = False
    hard_set: str | None = None


class CommandFinished(Struct, frozen=True, tag="Finished"):
    """The answer to any command. For `StartDevice` and `ProbeDevice`, a pass means a passed probe."""

    finding: Finding
    driver: str | None = None  # The version that the executor has loaded.
    verified: tuple[bytes, ...] = ()


Command = StartDevice | RunTrial | ProbeDevice

_HEADER = 4
_MOST_BYTES = 1 << 16  # For one read. A larger buffer would be mapped and unmapped each time.


class Channel:
    def __init__(self, descriptor: int, incoming: Any = None) -> None:
        self.descriptor = descriptor
        self._decode = msgspec.msgpack.Decoder(incoming).decode
        self._buffer = bytearray()

    def send(self, message: Command | CommandFinished | PhaseEntered) -> None:
        body = msgspec.msgpack.encode(message)
        unsent = memoryview(len(body).to_bytes(_HEADER) + body)
        while unsent:
            unsent = unsent[os.write(self.descriptor, unsent) :]

    def receive(self) -> list[Any]:
        """Read once, and return the messages that are now whole. Raises EOFError when the peer is gone."""
        try:
            data = os.read(self.descriptor, _MOST_BYTES)
        except ConnectionError:
            data = b""
        if not data:
            raise EOFError
        self._buffer += data
        messages = []
        while len(self._buffer) >= (end := _HEADER + int.from_bytes(self._buffer[:_HEADER])):
            messages.append(self._decode(self._buffer[_HEADER:end]))
            del self._buffer[:end]
        return messages
