"""Filters the messages of a unit's queue, since stock Celery stops at one that it cannot parse."""

import base64
import logging
import uuid
from queue import Empty
from typing import Any

import msgspec
from kombu.transport import redis
from msgspec import Struct

TASK = "clfarm.run_batch"
MOST_BYTES = 64 << 20

_log = logging.getLogger(__name__)


class _Headers(Struct):
    task: str


class _Envelope(Struct):
    body: str
    headers: _Headers


def sanitize(message: object, queue: str) -> dict[str, Any]:
    """Put the message's argument in a new envelope, since Celery obeys much else that a sender may add.

    Raises ValueError unless the message calls our task.
    """
    envelope = msgspec.convert(message, _Envelope)
    if envelope.headers.task != TASK:
        raise ValueError("it calls an unknown task")
    if len(envelope.body) > MOST_BYTES:
        raise ValueError(f"it has {len(envelope.body):,} bytes, past the limit of {MOST_BYTES:,}")
    arguments, *_ = msgspec.json.decode(base64.b64decode(envelope.body), type=tuple[tuple[str], Any, Any])
    name = str(uuid.uuid4())
    return {
        "body": msgspec.json.encode([arguments, {}, {}]),
        "content-type": "application/json",
        "content-encoding": "utf-8",
        "headers": {"task": TASK, "id": name, "argsrepr": ""},
        "properties": {"delivery_tag": name, "delivery_info": {"exchange": "", "routing_key": queue}},
    }


class _FilteringChannel(redis.Channel):
    # The batch tracker recovers lost batches. kombu would put them back as it closes the channel, and dump
    # them into the temporary folder if the server has gone.
    do_restore = False

    def _brpop_read(self, **options: Any) -> Any:
        try:
            return super()._brpop_read(**options)  # type: ignore[no-untyped-call]
        except (ValueError, KeyError, TypeError, RecursionError) as error:
            _log.warning("dropped a malformed message: %.200s", error)
            raise Empty from None


class FilteringTransport(redis.Transport):
    Channel = _FilteringChannel

    def _deliver(self, message: object, queue: str) -> None:
        super()._deliver(sanitize(message, queue), queue)  # type: ignore[no-untyped-call]
