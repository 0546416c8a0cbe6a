"""Where verified digests are kept: in a file for local runs, and on the server for a shared farm.

Each case has a few entries, which `suites.model.digests` explains. Losing any of them costs only time.
"""

import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import msgspec
from xxhash import xxh3_64_intdigest

from farm import folders
from workers.protocol import MALFORMED
from workers.transport.server import PREFIX, Server, ServerError

FORMAT = 1
MOST_CASES = 2_000_000
_SERVER_BYTES, _SERVER_SHARE = 1 << 30, 0.4  # The first stands for a server that has no limit.
_MOST_BYTES = 2048  # Of one case's entries. Each data set takes about 80 for each different result.

Entries = tuple[bytes, ...]  # The newest first.
_decode = msgspec.msgpack.Decoder(Entries).decode


def _key(case_id: str) -> int:
    return xxh3_64_intdigest(case_id.encode(errors="surrogatepass")) >> 1


def _entries(record: bytes | None) -> Entries:
    with suppress(*MALFORMED, TypeError):
        return _decode(record) if record else ()
    return ()


class DigestStore(ABC):
    @abstractmethod
    def _read(self, keys: Sequence[int]) -> Sequence[bytes | None]: ...

    @abstractmethod
    def _write(self, records: Mapping[int, bytes]) -> None:
        """It also makes room, at the cost of other cases."""

    def close(self) -> None:  # noqa: B027
        pass

    def entries(self, case_ids: Sequence[str]) -> list[Entries]:
        return list(map(_entries, self._read(list(map(_key, case_ids))))) if case_ids else []

    def add(self, new: Mapping[str, Sequence[bytes]]) -> None:
        records = {}
        for (case_id, own), stored in zip(new.items(), self.entries(list(new)), strict=True):
            kept, size = [], 0
            for entry in dict.fromkeys((*own, *stored)):
                if (size := size + len(entry)) <= _MOST_BYTES:
                    kept.append(entry)
            records[_key(case_id)] = msgspec.msgpack.encode(kept)
        if records:
            self._write(records)

    def forget(self, case_ids: Collection[str]) -> None:
        if case_ids:
            self._write(dict.fromkeys(map(_key, case_ids), b""))


class FileStore(DigestStore):
    """The case that was written longest ago makes room. A damaged file is started again."""

    def __init__(self, path: Path | None = None) -> None:
        self._path, self._db = path or folders.caches() / f"digests-{FORMAT}.sqlite", None
        with suppress(OSError), self._guard():
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._db = sqlite3.connect(self._path, timeout=1)
            self._db.execute("PRAGMA synchronous = OFF")
            self._db.execute("PRAGMA journal_mode = TRUNCATE")
            self._db.execute("CREATE TABLE IF NOT EXISTS digests (key INTEGER UNIQUE, record BLOB)")

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError:  # It is busy, full or read-only.
            pass
        except sqlite3.DatabaseError:
            self.close()
            with suppress(OSError):
                self._path.unlink()

    def _read(self, keys: Sequence[int]) -> Sequence[bytes | None]:
        found: dict[int, bytes] = {}
        query = "SELECT digests.key, record FROM json_each(?) CROSS JOIN digests ON digests.key = value"
        with self._guard():
            if self._db:
                found = dict(self._db.execute(query, [msgspec.json.encode(keys).decode()]))
        return list(map(found.get, keys))

    def _write(self, records: Mapping[int, bytes]) -> None:
        with self._guard():
            if db := self._db:
                with db:
                    db.executemany("INSERT OR REPLACE INTO digests VALUES (?, ?)", records.items())
                    oldest = "SELECT max(rowid) - ? FROM digests"
                    db.execute(f"DELETE FROM digests WHERE rowid <= ({oldest})", [MOST_CASES])

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None


class ServerStore(DigestStore):
    """Keeps them in one hash, in which any case may make room. A full server would stop the farm."""

    def __init__(self, server: Server) -> None:
        self._server, self._name, self._cursor = server, f"{PREFIX}digests:{FORMAT}", 0

    @cached_property
    def _room(self) -> float:
        with self._server.client() as client:
            return float(client.info("memory").get("maxmemory") or _SERVER_BYTES) * _SERVER_SHARE

    def _read(self, keys: Sequence[int]) -> Sequence[bytes | None]:
        with suppress(ServerError), self._server.client() as client:
            return list(client.hmget(self._name, keys))
        return [None] * len(keys)

    def _write(self, records: Mapping[int, bytes]) -> None:
        with suppress(ServerError), self._server.client() as client:
            room, pipeline = self._room, client.pipeline(transaction=False).hset(self._name, mapping=records)
            _, cases, size = pipeline.hlen(self._name).memory_usage(self._name, samples=64).execute()
            if cases > MOST_CASES or size > room:
                self._cursor, found = client.hscan(self._name, self._cursor, count=2 * len(records))
                if found:
                    client.hdel(self._name, *list(found)[: 2 * len(records)])


def next_turn(farm: Server) -> int:
    """Counts the farm's runs, so that machines which keep no history take part in the rotation too."""
    with suppress(ServerError), farm.client() as client:
        return int(client.incr(f"{PREFIX}digest-turn"))
    return 0


def store_of(farm: Server | None) -> DigestStore:
    return ServerStore(farm) if farm else FileStore()
