"""The messages between a supervisor and its executor, and how they are framed."""

import socket
from typing import Any

import msgspec
from msgspec import Struct

from suites.model.case import Finding, Phase
from suites.model.context import Context
from workers.protocol import Socket, Trial


class Start(Struct, frozen=True, tag="Start"):
    socket: Socket
    cache: str  # The folder of this model's and driver's compiled programs.
    backtrace_fd: int
    threads: int  # For the large arrays of a case.


class Run(Struct, frozen=True, tag="Run"):
    trial: Trial
    context: Context | None  # None where it is that of the last trial.


class Probe(Struct, frozen=True, tag="Probe"):
    pass


class Entered(Struct, frozen=True, tag="Entered"):
    phase: Phase
    kernel: str | None
    flops: int
    cold: bool = False


class Finished(Struct, frozen=True, tag="Finished"):
    """The answer to any order. For `Start` and `Probe`, a pass means that the probe passed."""

    finding: Finding
    driver: str | None = None  # The version that the executor has loaded.


Order = Start | Run | Probe
Reply = Entered | Finished

_HEADER = 4
_MOST_BYTES = 1 << 16  # For one read. A larger buffer would be mapped and unmapped each time.


class Channel:
    def __init__(self, connection: socket.socket, incoming: Any) -> None:
        self.connection = connection
        self._decode = msgspec.msgpack.Decoder(incoming).decode
        self._buffer = bytearray()

    def send(self, message: Order | Reply) -> None:
        body = msgspec.msgpack.encode(message)
        self.connection.sendall(len(body).to_bytes(_HEADER) + body)

    def receive(self) -> list[Any]:
        """Read once, and return the messages that are now whole. Raises EOFError when the peer is gone."""
        try:
            data = self.connection.recv(_MOST_BYTES)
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
