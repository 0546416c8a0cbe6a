"""The process that serves one unit. It is the unit's Celery worker, and sends its heartbeat."""

import gc
import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from kernels.errors import DriverError
from suites.model.context import Context, Mode
from workers.device.batch_runner import BatchRunner, Refused, UnitWorkerConfig
from workers.device.executor_pool import ExecutorPool, ExecutorSlot
from workers.device.health import Recovery
from workers.device.supervisor import DriverChanged
from workers.processes import die_with_parent
from workers.protocol import Heartbeat, TrialBatch, UnitState
from workers.transport.batch_tracker import BatchTracker
from workers.transport.lease import Lease, LeaseLost
from workers.transport.roster import Roster
from workers.transport.server import Server, ServerError

DRIVER_CHANGED = 75  # The exit status that asks the agent to look at the devices again.

_KEPT_CONTEXTS = 8
_HEARTBEAT_SECONDS = 0.25
_PROBE_AGAIN_SECONDS = 10.0
# Idle for so long with a message waiting, Celery has lost its connection. It backs off for up to 32 s.
_UNRESPONSIVE_SECONDS = 6.0

_log = logging.getLogger(__name__)


class UnitWorker:
    def __init__(self, config: UnitWorkerConfig) -> None:
        self._unit = config.unit
        self._pool = ExecutorPool(config.unit.executors, config.location, Path(config.caches))
        self._recovery = Recovery(config.worker.recover, config.unit, config.location)
        self._changed, self._needs_probe = threading.Event(), threading.Event()
        self._set(UnitState.STARTING)
        # The executor loads its driver while we load redis-py and Celery.
        threading.Thread(target=self._keep_probed, daemon=True).start()

        self._server = Server(config.address)
        self._runner = BatchRunner(config, self._server, self._quarantine)
        self._contexts: dict[str, Context] = {}

    def _set(self, state: UnitState, problem: str = "") -> None:
        """Record the unit's health. Its slots tell whether a healthy unit is busy."""
        self._health, self._since = Heartbeat(state, problem=problem), time.monotonic()

    @property
    def _is_quarantined(self) -> bool:
        return self._health.state is UnitState.QUARANTINED

    def _keep_probed(self) -> None:
        recovery_error = ""  # How the latest `recover` command went wrong.
        while True:
            self._needs_probe.clear()
            if self._is_quarantined:
                with self._pool.acquire_all():  # So that no case is running when the device is reset.
                    pass
                self._pool.stop_spares(unused_for=0)
                recovery_error = self._recovery.run() if self._recovery.is_due else recovery_error
            if not self._health.is_healthy:
                with self._pool.acquire_all() as slot:
                    self._probe(slot, recovery_error)
                self._changed.set()
            self._pool.stop_spares()
            self._needs_probe.wait(_PROBE_AGAIN_SECONDS)

    def _probe(self, slot: ExecutorSlot, recovery_error: str) -> None:
        try:
            if self._is_quarantined:
                slot.supervisor.stop()  # It may be another executor that failed.
            slot.supervisor.start()
        except DriverChanged:
            self.leave(DRIVER_CHANGED)
        except DriverError as error:
            self._quarantine("; ".join(filter(None, (str(error), recovery_error))))
        else:
            if self._is_quarantined:
                _log.warning("%s passes its probe again, and is back in service", self._unit.id)
                self._recovery.succeeded()
            self._set(UnitState.IDLE)

    def _quarantine(self, problem: str) -> None:
        before = self._health
        if before.problem != problem:
            _log.warning("%s is quarantined: %s", self._unit.id, problem)
            self._set(UnitState.QUARANTINED, problem)
            self._changed.set()
        if before.state is not UnitState.QUARANTINED:
            self._needs_probe.set()

    def send_heartbeats(self) -> None:
        from workers.transport.task_queue import has_waiting

        roster, missed_polls = Roster(self._server), 0
        while missed_polls * _HEARTBEAT_SECONDS < _UNRESPONSIVE_SECONDS:
            health = replace(self._health, seconds=time.monotonic() - self._since)
            heartbeat = self._pool.heartbeat() if health.is_healthy else health
            with suppress(ServerError):
                roster.send_heartbeat(self._unit, heartbeat)
                is_free = not any(slot.is_taken for slot in self._pool.all)
                resting = heartbeat.state is UnitState.IDLE and heartbeat.seconds > 1 and is_free
                missed_polls = missed_polls + 1 if resting and has_waiting(self._server, self._unit) else 0
            self._changed.wait(_HEARTBEAT_SECONDS)
            self._changed.clear()
        _log.warning("%s no longer reads its queue", self._unit.id)
        self.leave(1)

    def run_batch(self, batch: TrialBatch) -> None:
        tracker = BatchTracker(self._server, batch.run)
        with suppress(LeaseLost, ServerError):
            context = self._context(batch.context, tracker)
            is_exclusive = context is not None and (context.program is not None or context.mode is Mode.PERF)
            with self._pool.acquire_all() if is_exclusive else self._pool.acquire(batch.width) as slot:
                if not self._is_quarantined:  # Its coordinator withdraws what it offered to such a unit.
                    slot.lease = Lease(tracker, batch.number)
                    self._serve(batch, context, slot, slot.lease)

    def _serve(self, batch: TrialBatch, context: Context | None, slot: ExecutorSlot, lease: Lease) -> None:
        try:
            lease.confirm()
            if context is None:
                lease.hand_back("it cannot read the run's context")
                return
            left = len(batch.trials)
            for report in self._runner.reports(batch, context, slot):
                lease.add(report)
                left -= 1
                if self._is_quarantined:
                    break
            lease.confirm()
            if left:
                lease.hand_back()
        except Refused as refusal:
            lease.hand_back(str(refusal))
        except DriverChanged:
            self.leave(DRIVER_CHANGED)
        except DriverError as error:
            if self._pool.close(slot):
                _log.warning("%s goes on with one executor fewer: %s", self._unit.id, error)
            else:
                self._quarantine(str(error))
            lease.hand_back()

    def _context(self, name: str, tracker: BatchTracker) -> Context | None:
        if (context := self._contexts.get(name)) is None and (context := tracker.context(name)):
            self._contexts = dict(list(self._contexts.items())[-_KEPT_CONTEXTS:]) | {name: context}
        return context

    def leave(self, status: int) -> None:
        """Hand the batches back and exit. The executors die with this process."""
        for slot in self._pool.all:
            if lease := slot.lease:
                lease.hand_back()
        os._exit(status)


def main() -> None:
    die_with_parent()
    gc.set_threshold(100_000)  # Or the collector would walk Celery many times as it loads.
    config = msgspec.json.decode(sys.stdin.buffer.read(), type=UnitWorkerConfig)
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    unit_worker = UnitWorker(config)
    signal.signal(signal.SIGTERM, lambda *_: unit_worker.leave(0))

    from workers.transport.task_queue import consume

    heartbeat = threading.Thread(target=unit_worker.send_heartbeats, daemon=True)
    consume(config.address, config.unit, unit_worker.run_batch, ready=heartbeat.start)
    os._exit(1)  # Celery gave up. The agent starts another unit worker.


if __name__ == "__main__":
    main()
