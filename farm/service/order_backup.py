"""Keeps a farm's schedules and orders in a file, and puts them back on a server that has lost them.

Each backup has a revision, which the server holds too. A lower one there means that the server has lost
data, and so tells a lost schedule from one that was removed.
"""

import hashlib
import logging
import secrets

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from farm import folders, output_files
from farm.remote.orders import FIRED_KEY, ORDERS_KEY, SCHEDULES_KEY
from kernels.errors import FarmError
from workers.protocol import MALFORMED
from workers.transport.server import PREFIX, Server

FORMAT = 1

_REVISIONS_KEY = f"{PREFIX}backups"  # By the backup's id.
_KEYS = (SCHEDULES_KEY, FIRED_KEY, ORDERS_KEY)
# What the server has is never replaced, since a user or another `serve` may have written it since the loss.
_RESTORE = """
local backup = cjson.decode(ARGV[1])
local function put_back(key, records)
    local names = {}
    for name, record in pairs(records) do
        if redis.call('HSETNX', key, name, record) == 1 then table.insert(names, name) end
    end
    return names
end
for name, slot in pairs(backup.fired) do
    if (tonumber(redis.call('HGET', KEYS[2], name)) or -1) < (tonumber(slot) or 0) then
        redis.call('HSET', KEYS[2], name, slot)
    end
end
redis.call('HSET', KEYS[4], backup.id, backup.revision)
return {put_back(KEYS[1], backup.schedules), put_back(KEYS[3], backup.orders)}
"""

_log = logging.getLogger(__name__)


class _Versioned(Struct, frozen=True):
    format: int = FORMAT


class Backup(_Versioned, frozen=True, kw_only=True):
    """It holds each record as the server does, so that those of a later release survive too."""

    farm: str
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    revision: int = 1
    schedules: dict[str, str] = {}
    fired: dict[str, str] = {}
    orders: dict[str, str] = {}


class OrderBackup:
    def __init__(self, server: Server) -> None:
        self._server, self._farm = server, str(server.address)
        self.path = folders.order_backups() / f"{hashlib.sha256(self._farm.encode()).hexdigest()[:16]}.json"
        self._latest: Backup | None = None
        self._written: Backup | None = None

    def update(self) -> bool:
        """Restore the server or else back it up. Return whether it had lost data."""
        is_new = self._latest is None and not self.path.exists()
        backup = Backup(farm=self._farm) if is_new else self._latest or self._read()
        with self._server.client() as client:
            pipeline = client.pipeline().hget(_REVISIONS_KEY, backup.id)
            for key in _KEYS:
                pipeline.hgetall(key)
            revision, *hashes = pipeline.execute()
            if is_new:
                client.hset(_REVISIONS_KEY, backup.id, backup.revision)
            elif int(revision or 0) < backup.revision:
                self._restore(backup)
                return True
            schedules, fired, orders = map(_decoded, hashes)
            latest = replace(backup, schedules=schedules, fired=fired, orders=orders)
            if latest != backup:
                # A server that restarted a moment ago counts from 0, and so is found out by the next update.
                counted = client.hincrby(_REVISIONS_KEY, backup.id)
                latest = replace(latest, revision=max(counted, backup.revision + 1))
        self._latest = latest
        if latest != self._written:
            output_files.check_writable(self.path)
            output_files.write(self.path, [msgspec.json.encode(latest).decode()])
            self._written = latest
        return False

    def _read(self) -> Backup:
        try:
            content = self.path.read_bytes()
            if (version := msgspec.json.decode(content, type=_Versioned).format) > FORMAT:
                raise FarmError(f"{self.path} has format {version}, and this clfarm reads up to {FORMAT}")
            return msgspec.json.decode(content, type=Backup)
        except (OSError, *MALFORMED) as error:
            raise FarmError(f"{self.path} cannot be read: {error}; move it aside") from None

    def _restore(self, backup: Backup) -> None:
        with self._server.client() as client:
            restored = client.eval(_RESTORE, 4, *_KEYS, _REVISIONS_KEY, msgspec.json.encode(backup))
        schedules, orders = (b", ".join(sorted(names)).decode() or "none" for names in restored)
        _log.warning(
            f"the server has lost data, as one without persistence does when it restarts; restored from "
            f"{self.path} the schedules ({schedules}) and the unfinished runs ({orders}). Tunings, and which "
            "units were drained or retired, are not restored; `clfarm doctor` checks the server's persistence"
        )


def _decoded(records: dict[bytes, bytes]) -> dict[str, str]:
    return {name.decode(errors="replace"): text.decode(errors="replace") for name, text in records.items()}
