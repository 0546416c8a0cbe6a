"""Counts each trial once, however Celery loses or repeats its message.

A coordinator offers a batch, one worker holds it under a lease, and reports reach the run's log only from
that holder. Closing a batch is an event of the same log. So a reader that has come to it has seen every
report that the batch will ever give, and can send the rest again.
"""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from enum import StrEnum
from pathlib import Path

import msgspec
from msgspec.structs import replace

from suites.model.context import Context, digest
from workers.protocol import MALFORMED, BatchClosed, Event, Report, decode_or_warn
from workers.transport.server import PREFIX, Server, ServerError

LEASE_SECONDS = 6.0
# A batch vanishes when its coordinator has not looked at it for so long, and its worker then stops.
_KEEP_SECONDS = 20
_MOST_EVENTS = 5000
_MOST_EVENT_BYTES = 1 << 20
_MOST_FILE_BYTES, _FILES_SECONDS = 128 << 20, 120

_log = logging.getLogger(__name__)
_encode, _decode_event = msgspec.json.encode, msgspec.json.Decoder(Event).decode


class BatchState(StrEnum):
    OFFERED = "offered"
    HELD = "held"
    CLOSED = "closed"


class BatchTracker:
    """The batches and the log of one coordinator of a run."""

    def __init__(self, server: Server, run: str) -> None:
        self._server, self._run = server, run
        self._log = f"{PREFIX}run:{run}:log"
        self._cursor = b"0"
        with server.client() as client:
            self._script = client.register_script(Path(__file__).with_suffix(".lua").read_text("utf-8"))

    def _keys(self, batch: int) -> list[str]:
        return [self._log, f"{PREFIX}run:{self._run}:batch:{batch}"]

    def _files_key(self, report: Report) -> str:
        return f"{PREFIX}run:{self._run}:files:{report.trial}"

    def _call(self, batch: int, *arguments: object) -> BatchState:
        with self._server.client():
            return BatchState(self._script(self._keys(batch), arguments).decode())

    # The worker's side.

    def hold(self, batch: int, token: str, reports: Iterable[Report] = ()) -> bool:
        """Claim the batch or renew the lease, and commit reports. False if it is no longer ours to run."""
        pairs = [part for report in reports for part in (report.trial, _encode(self._without_files(report)))]
        return self._call(batch, "hold", token, LEASE_SECONDS, *pairs) is BatchState.HELD

    def _without_files(self, report: Report) -> Report:
        """Store a report's files under a key of their own, since they would not fit in an event."""
        if not (files := report.finding.files):
            return report
        with self._server.client() as client:
            client.set(self._files_key(report), msgspec.msgpack.encode(files), ex=_FILES_SECONDS)
        return replace(report, finding=replace(report.finding, files=dict.fromkeys(files, b"")))

    def context(self, name: str) -> Context | None:
        """Return the context with this hash, or None if the server has lost it or it is damaged."""
        with self._server.client() as client:
            encoded = client.get(_context_key(name))
        is_intact = encoded and digest(encoded) == name
        return decode_or_warn(encoded, Context, f"context of run {self._run}") if is_intact else None

    def hand_back(self, batch: int, token: str, refusal: str = "") -> None:
        self._call(batch, "close", token, _encode(BatchClosed(batch, False, refusal)))

    # The coordinator's side.

    def publish(self, name: str, encoded: bytes) -> None:
        """Keep a context on the server for a while longer. It is sent only if the server lacks it."""
        with self._server.client() as client:
            if not client.expire(_context_key(name), _KEEP_SECONDS):
                client.set(_context_key(name), encoded, ex=_KEEP_SECONDS)

    def offer(self, batch: int, *more: int) -> None:
        with self._server.client() as client:
            pipeline = client.pipeline()
            for _, key in map(self._keys, (batch, *more)):
                pipeline.hset(key, "offered", 1).expire(key, _KEEP_SECONDS)
            pipeline.execute()

    def withdraw(self, batch: int) -> None:
        """Close the batch, unless a worker holds it."""
        self.hand_back(batch, "")

    def inspect(self, batches: Sequence[int], grace: float) -> dict[int, BatchState]:
        """Keep the batches alive, and close those whose lease ran out more than `grace` seconds ago."""
        with self._server.client() as client:
            pipeline = client.pipeline(transaction=False)
            for batch in batches:
                events = [_encode(BatchClosed(batch, lost)) for lost in (False, True)]
                self._script(self._keys(batch), ["inspect", "", _KEEP_SECONDS, grace, *events], pipeline)
            states = [BatchState(reply.decode()) for reply in pipeline.execute()]
            return dict(zip(batches, states, strict=True))

    def discard(self, batches: Iterable[int]) -> None:
        """Forget batches that are finished or no longer wanted, and the events that have been read."""
        with self._server.client() as client:
            pipeline = client.pipeline(transaction=False)
            for batch in batches:
                pipeline.delete(self._keys(batch)[1])
            pipeline.xtrim(self._log, minid=self._cursor).execute()

    def read(self, wait: float) -> list[Event]:
        """Return the events since the last call. Wait up to `wait` seconds for the first."""
        with self._server.client() as client:
            reply = client.xread({self._log: self._cursor}, _MOST_EVENTS, max(1, int(wait * 1000)))
        events = []
        for self._cursor, (_, event, *_) in reply[0][1] if reply else ():
            try:
                if len(event) > _MOST_EVENT_BYTES:
                    raise ValueError(f"it has {len(event):,} bytes, past the limit of {_MOST_EVENT_BYTES:,}")
                if isinstance(decoded := _decode_event(event), Report) and decoded.finding.files:
                    decoded = self._with_files(decoded)
                events.append(decoded)
            except MALFORMED as error:
                _log.warning("dropped a malformed event of run %s: %.200s", self._run, error)
        return events

    def _with_files(self, event: Report) -> Report:
        files, key = {}, self._files_key(event)
        with suppress(ServerError), self._server.client() as client:
            if 0 < client.strlen(key) <= _MOST_FILE_BYTES:
                files = msgspec.msgpack.decode(client.getdel(key) or b"", type=dict[str, bytes])
        return replace(event, finding=replace(event.finding, files=files))

    def close(self, batches: Iterable[int]) -> None:
        """Remove these batches and the log. If the server is away, they expire by themselves."""
        with suppress(ServerError), self._server.client() as client:
            client.delete(self._log, *(self._keys(batch)[1] for batch in batches))


def _context_key(name: str) -> str:
    return f"{PREFIX}context:{name}"
