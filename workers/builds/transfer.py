"""Carries a build's files through the server, a piece at a time.

A worker asks for a piece, and whoever offers that folder answers. So the server holds one piece for each
worker at most, however large the build is.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

import msgspec
from msgspec import Struct

from workers.builds.cache import PIECE_BYTES, BuildCache
from workers.builds.manifest import BuildUnusable, Hash, decoded
from workers.protocol import decode_or_warn
from workers.transport.server import PREFIX, Server, ServerError

_PATIENCE_SECONDS = 20


class _Wanted(Struct, frozen=True):
    sha256: Hash
    piece: int
    reply: str


def _requests_key(folder: str) -> str:
    return f"{PREFIX}run:build:{folder}:wanted"  # A worker's login allows the keys of runs.


def _reply_key(wanted: _Wanted) -> str:
    return f"{PREFIX}run:build:piece:{wanted.reply}"


def _post(server: Server, key: str, message: bytes) -> None:
    with server.client() as client:
        client.pipeline().rpush(key, message).expire(key, _PATIENCE_SECONDS).execute()


def fetched(
    server: Server, folder: str, sha256: str, most_bytes: int, tick: Callable[[], None]
) -> Iterator[bytes]:
    """Yield the pieces of one file of a folder. Raises `TimeoutError` if nobody sends them."""
    for number in range(most_bytes // PIECE_BYTES + 1):
        wanted, deadline = _Wanted(sha256, number, secrets.token_hex(8)), time.monotonic() + _PATIENCE_SECONDS
        _post(server, _requests_key(folder), msgspec.json.encode(wanted))
        while True:
            tick()
            with server.client() as client:
                if reply := client.blpop([_reply_key(wanted)], 0.5):
                    break
            if time.monotonic() > deadline:
                raise TimeoutError("the machine that started the run does not send its files")
        yield reply[1][:PIECE_BYTES]
        if len(reply[1]) < PIECE_BYTES:
            return


@contextmanager
def offering(server: Server, cache: BuildCache, folders: Iterable[str]) -> Iterator[None]:
    """Answer from a thread, for the files of those folders and no others."""
    files = {}
    for folder in folders:
        with suppress(OSError, BuildUnusable):  # Of another machine's run, which the workers may still have.
            manifest = decoded(cache.path_of(folder).read_bytes())
            files[_requests_key(folder).encode()] = {folder, *(file.sha256 for file in manifest.files)}
    is_over = threading.Event()

    def answer() -> None:
        while files and not is_over.is_set():
            try:
                with server.client() as client:
                    key, message = client.blpop(list(files), 1) or (b"", b"")
                if key and (wanted := decode_or_warn(message, _Wanted, "request for a file")):
                    _send(server, cache, wanted, files[key])
            except ServerError:
                time.sleep(0.2)

    threading.Thread(target=answer, daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def _send(server: Server, cache: BuildCache, wanted: _Wanted, offered: set[str]) -> None:
    if wanted.sha256 in offered:
        with suppress(OSError, ValueError, OverflowError), cache.path_of(wanted.sha256).open("rb") as file:
            file.seek(wanted.piece * PIECE_BYTES)
            _post(server, _reply_key(wanted), file.read(PIECE_BYTES))
