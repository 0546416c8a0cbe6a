"""The process that serves one unit: its Celery worker, its supervisor and its pulse."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from kernels.errors import DriverError
from suites.case import Finding, Outcome
from suites.context import Context
from workers.address import Address
from workers.processes import tether
from workers.protocol import REFUSES_KERNELS, Batch, Pulse, Report, Socket, State, Unit
from workers.skipping import skipper_for, unless_skipped
from workers.supervisor import Supervisor

if TYPE_CHECKING:
    from workers.lease import Lease

_KEPT_CONTEXTS = 8
_PULSE_SECONDS = 0.25
_PROBE_AGAIN_SECONDS = 10.0
# A batch is meant as a second of work. What is left after this long may be better off with a twin.
_LONGEST_BATCH_SECONDS = 3.0

_log = logging.getLogger(__name__)


class Posting(Struct, frozen=True):
    """A station's orders. They come on standard input, since the address may hold a password."""

    address: Address
    unit: Unit
    socket: Socket
    caches: str


class Station:
    def __init__(self, posting: Posting) -> None:
        self._unit = posting.unit
        self._supervisor = Supervisor(posting.socket, Path(posting.caches))
        self._device = threading.Lock()
        self._changed = threading.Event()
        self._set(State.STARTING)
        # The executor loads its driver while we load redis-py and Celery.
        threading.Thread(target=self._keep_probed, daemon=True).start()

        from workers.server import Server

        self._server = Server(posting.address)
        self._lease: Lease | None = None
        self._contexts: dict[str, Context] = {}

    def _set(self, state: State, case: str = "", problem: str = "") -> None:
        self._status = Pulse(state, case=case, problem=problem), time.monotonic()

    def _keep_probed(self) -> None:
        while True:
            if not self._status[0].is_healthy:
                with self._device:
                    try:
                        self._supervisor.start()
                        self._set(State.IDLE)
                    except DriverError as error:
                        self._fault(error)
                self._changed.set()
            time.sleep(_PROBE_AGAIN_SECONDS)

    def _fault(self, error: DriverError) -> None:
        if self._status[0].problem != str(error):
            _log.warning("%s failed its probe: %s", self._unit.id, error)
        self._set(State.FAULTY, problem=str(error))

    def keep_pulse(self) -> None:
        from workers.roster import Roster
        from workers.server import ServerError

        roster = Roster(self._server)
        while True:
            pulse, since = self._status
            phase = self._supervisor.step.phase if pulse.case else None
            with suppress(ServerError):
                roster.beat(
                    self._unit, msgspec.structs.replace(pulse, seconds=time.monotonic() - since, phase=phase)
                )
            self._changed.wait(_PULSE_SECONDS)
            self._changed.clear()

    def run_batch(self, batch: Batch) -> None:
        from workers.lease import Lease, LeaseLost
        from workers.ledger import Ledger
        from workers.server import ServerError

        ledger = Ledger(self._server, batch.run)
        with self._device:
            lease = self._lease = Lease(ledger, batch.number)
            try:
                lease.confirm()
                if batch.context not in self._contexts and (context := ledger.context(batch.context)):
                    self._contexts = dict(list(self._contexts.items())[-_KEPT_CONTEXTS:]) | {
                        batch.context: context
                    }
                if batch.context in self._contexts and self._work(
                    batch, self._contexts[batch.context], lease
                ):
                    lease.confirm()
                else:
                    lease.hand_back()
            except (LeaseLost, ServerError):
                pass
            except DriverError as error:
                self._fault(error)
                lease.hand_back()
            finally:
                self._lease = None
                if self._status[0].state is State.BUSY:
                    self._set(State.IDLE)

    def _work(self, batch: Batch, context: Context, lease: "Lease") -> bool:
        """Whether it got to the batch's end."""
        started, skipper = time.monotonic(), skipper_for(self._unit, context)
        for trial in batch.trials:
            if time.monotonic() - started > _LONGEST_BATCH_SECONDS:
                return False
            if context.brings_code and not self._unit.accepts_kernels:
                lease.add(Report(trial.number, Finding(Outcome.ERROR, REFUSES_KERNELS), 0.0))
            else:
                self._set(State.BUSY, trial.case)
                run = partial(self._supervisor.run, trial, context, batch.timeout, lease.tick)
                lease.add(unless_skipped(trial, skipper, context.check_skips, run))
        return True

    def leave(self, *_: object) -> None:
        """Give the batch back, and take the executor with us."""
        if lease := self._lease:
            lease.hand_back()
        os._exit(0)


def main() -> None:
    tether()
    posting = msgspec.json.decode(sys.stdin.buffer.read(), type=Posting)
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    station = Station(posting)
    signal.signal(signal.SIGTERM, station.leave)

    from workers.delivery import consume

    pulse = threading.Thread(target=station.keep_pulse, daemon=True)
    consume(posting.address, posting.unit, station.run_batch, ready=pulse.start)
    os._exit(1)  # Celery gave up. The agent starts another station.


if __name__ == "__main__":
    main()
