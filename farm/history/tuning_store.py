"""Where tunings are kept: in a file for local runs, and on the server for a shared farm."""

import fcntl
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path

import msgspec
from msgspec import Struct

from farm import folders
from farm.history.tuning_migration import from_format_1
from kernels.errors import FarmError
from kernels.selection.tunings import Tuning
from workers.protocol import MALFORMED, Unit
from workers.transport.server import PREFIX, Server

FORMAT = 2
_log = logging.getLogger(__name__)


class _Version(Struct):
    format: int


def _encoded(tuning: Tuning) -> bytes:
    return msgspec.json.encode({"format": FORMAT, **msgspec.structs.asdict(tuning)})


def _decoded(record: bytes) -> Tuning:
    if (found := msgspec.json.decode(record, type=_Version).format) not in (1, FORMAT):
        raise ValueError(f"it has format {found}, and this clfarm reads formats 1 and {FORMAT}")
    tuning = msgspec.json.decode(record, type=Tuning)
    return from_format_1(tuning) if found == 1 else tuning


class TuningStore(ABC):
    """A record that cannot be read is passed over, and left as it is."""

    @abstractmethod
    def _records(self) -> Iterable[tuple[str, bytes]]:
        """Return each record with its place, which messages name."""

    @abstractmethod
    def change(self, add: Sequence[Tuning] = (), remove: Sequence[Tuning] = ()) -> None:
        """Make all the changes or none. A tuning replaces the one that has the same key."""

    def tunings(self) -> tuple[Tuning, ...]:
        """Return all readable tunings, sorted by their keys."""
        found = []
        for place, record in self._records():
            try:
                found.append(_decoded(record))
            except MALFORMED as error:
                _log.warning("%s: this tuning is not used, since it cannot be read: %s", place, error)
        return tuple(sorted(found, key=attrgetter("key")))


class FileStore(TuningStore):
    """Keeps tunings in a file, as one JSON object on each line."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path or folders.tunings_file()

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FarmError(f"the tunings {self._path}: {error.strerror}; CLFARM_HOME moves them") from None

    def _records(self) -> list[tuple[str, bytes]]:
        with self._guard():
            content = self._path.read_bytes() if self._path.exists() else b""
        lines = enumerate(content.removeprefix(b"\xef\xbb\xbf").splitlines(), 1)
        return [(f"{self._path}:{number}", line) for number, line in lines if line.strip()]

    def change(self, add: Sequence[Tuning] = (), remove: Sequence[Tuning] = ()) -> None:
        gone, fresh = {tuning.key for tuning in (*add, *remove)}, self._path.with_suffix(".new")
        with self._guard():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            with self._path.with_suffix(".lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                kept = [record for _, record in self._records() if _key_of(record) not in gone]
                with fresh.open("wb") as file:
                    file.writelines(record + b"\n" for record in (*kept, *map(_encoded, add)))
                    file.flush()
                    os.fsync(file.fileno())
                fresh.replace(self._path)


def _key_of(record: bytes) -> tuple[str, ...] | None:
    with suppress(*MALFORMED):
        return _decoded(record).key
    return None


class ServerStore(TuningStore):
    """Keeps tunings in a hash on the farm's server."""

    def __init__(self, server: Server) -> None:
        self._server, self._name = server, f"{PREFIX}tunings"

    def _records(self) -> list[tuple[str, bytes]]:
        with self._server.client() as client:
            records = client.hgetall(self._name)
        return [(f"{self._name} {field!r:.120}", record) for field, record in records.items()]

    def change(self, add: Sequence[Tuning] = (), remove: Sequence[Tuning] = ()) -> None:
        gone = {tuning.key for tuning in (*add, *remove)}
        with self._server.client() as client:
            pipeline = client.pipeline()
            for field, record in client.hgetall(self._name).items():
                if _key_of(record) in gone:  # A record of format 1 has its old key as its field.
                    pipeline.hdel(self._name, field)
            for tuning in add:
                pipeline.hset(self._name, " ".join(tuning.key), _encoded(tuning))
            pipeline.execute()


def store_of(farm: Server | None) -> TuningStore:
    return ServerStore(farm) if farm else FileStore()


def tunings_of(units: Iterable[Unit], farm: Server | None) -> tuple[Tuning, ...]:
    """Return the tunings for the units' models, whichever driver they were made with."""
    models = {unit.facts.model for unit in units}
    return tuple(tuning for tuning in store_of(farm).tunings() if tuning.model in models)
