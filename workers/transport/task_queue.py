"""Carries each batch to the Celery queue of one unit."""

import logging
from collections.abc import Callable, Sequence

import msgspec
from celery import Celery
from kombu.exceptions import KombuError
from kombu.transport import TRANSPORT_ALIASES
from redis import RedisError

from workers.protocol import PROGRAM_VERSION, VERSION, TrialBatch, Unit, decode_or_warn
from workers.transport import message_filter
from workers.transport.address import SOCKET_OPTIONS, Address
from workers.transport.message_filter import TASK
from workers.transport.server import PREFIX, Server, ServerError

_QUEUE_SECONDS = 600  # Or the messages to a unit that has gone would stay for ever.
_log = logging.getLogger(__name__)


def _app(address: Address) -> Celery:
    app = Celery("clfarm", set_as_current=False, fixups=[])
    app.conf.update(
        # Unlike broker_url, these two yield to no CELERY_BROKER_URL of the user's.
        broker_read_url=address.broker_url,
        broker_write_url=address.broker_url,
        broker_use_ssl=address.tls_options or None,
        # The tracker recovers lost batches. With emulated acks, a cut link can stop a worker for good.
        broker_transport_options={"global_keyprefix": PREFIX, "ack_emulation": False, **SOCKET_OPTIONS},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_publish_retry=False,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
    )
    return app


def _queue(unit: Unit) -> str:
    return f"queue:{unit.id}"


def has_waiting(server: Server, unit: Unit) -> bool:
    with server.client() as client:
        return bool(client.exists(PREFIX + _queue(unit)))


class BatchSender:
    def __init__(self, server: Server) -> None:
        self._server, self._app = server, _app(server.address)

    def send(self, batches: Sequence[tuple[TrialBatch, Unit]]) -> None:
        try:
            with self._app.producer_or_acquire() as producer:
                for batch, unit in batches:
                    self._app.send_task(
                        TASK,
                        [msgspec.json.encode(batch).decode()],
                        queue=_queue(unit),
                        producer=producer,
                        declare=[],  # On Redis a queue is a list, which its first message makes.
                        argsrepr="",
                        ignore_result=True,
                    )
        except (KombuError, RedisError, OSError) as error:
            raise ServerError(f"cannot send a batch through {self._server.address}: {error}") from None
        with self._server.client() as client:
            pipeline = client.pipeline(transaction=False)
            for queue in {_queue(unit) for _, unit in batches}:
                pipeline.expire(PREFIX + queue, _QUEUE_SECONDS)
            pipeline.execute()

    def close(self) -> None:
        self._app.close()


def consume(
    address: Address, unit: Unit, handle: Callable[[TrialBatch], None], ready: Callable[[], None]
) -> None:
    """Be the unit's Celery worker, for ever. `handle` runs on a lasting thread for each of its executors.

    `ready` is called once, when the worker first listens to its queue.
    """
    TRANSPORT_ALIASES["redis"] = TRANSPORT_ALIASES["rediss"] = f"{message_filter.__name__}:FilteringTransport"
    app = _app(address)

    def run_batch(body: str) -> None:
        if not (batch := decode_or_warn(body, TrialBatch, "batch")):
            return
        if batch.protocol in (VERSION, PROGRAM_VERSION):
            handle(batch)
        else:
            _log.warning("dropped a batch of protocol %d; this worker speaks %d", batch.protocol, VERSION)

    app.task(run_batch, name=TASK, lazy=False)
    app.set_current()
    app.set_default()
    app.WorkController(
        hostname=f"clfarm@{unit.id}",
        queues=[_queue(unit)],
        pool="threads",  # Under `solo`, the connection would go unserved during a long case.
        concurrency=unit.executors,
        ready_callback=lambda _: ready(),
        without_mingle=True,
        without_gossip=True,
        without_heartbeat=True,
    ).start()
