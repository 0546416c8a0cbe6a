"""Tracks a farm's peers: each `clfarm serve`, and the one coordinator of each run."""

import secrets
import threading
import time
from contextlib import suppress

import msgspec
from msgspec import Struct

from workers.protocol import VERSION, decode_or_warn
from workers.transport.server import PREFIX, Server, ServerError

CLAIM_SECONDS = 5

_INDEX = f"{PREFIX}present"
_RENEW_SECONDS = 1.0
_TAKE = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'EX', ARGV[2])
redis.call('SADD', KEYS[2], KEYS[1])
return 1
"""
_RELEASE = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


class Peer(Struct, frozen=True):
    token: str
    run: str | None  # None for `clfarm serve`.
    protocol: int = VERSION


def list_peers(server: Server) -> list[Peer]:
    with server.client() as client:
        keys = sorted(client.smembers(_INDEX))
        records = client.mget(keys) if keys else []
        if gone := [key for key, record in zip(keys, records, strict=True) if record is None]:
            client.srem(_INDEX, *gone)
    return [peer for record in records if record and (peer := decode_or_warn(record, Peer, "peer"))]


class Claim:
    """Registers this process as a peer, and renews that from a thread. A run can have only one claim."""

    def __init__(self, server: Server, run: str | None) -> None:
        self._server, self.peer = server, Peer(secrets.token_hex(8), run)
        self._key, self._record = f"{_INDEX}:{run or self.peer.token}", msgspec.json.encode(self.peer)
        self._released = threading.Event()
        self._thread = threading.Thread(target=self._keep, daemon=True)
        self.is_lost = False  # Another took it while we were frozen or cut off.

    def take(self, wait: float = 0.0) -> bool:
        deadline = time.monotonic() + wait
        while not self._renew():
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.1)
        self._thread.start()
        return True

    def _renew(self) -> bool:
        with self._server.client() as client:
            return bool(client.eval(_TAKE, 2, self._key, _INDEX, self._record, CLAIM_SECONDS))

    def _keep(self) -> None:
        while not (self.is_lost or self._released.wait(_RENEW_SECONDS)):
            with suppress(ServerError):
                self.is_lost = not self._renew()

    def release(self) -> None:
        self._released.set()
        self._thread.join(1.0)
        with suppress(ServerError), self._server.client() as client:
            client.eval(_RELEASE, 1, self._key, self._record)
