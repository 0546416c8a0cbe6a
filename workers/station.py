"""The process that serves one unit: its Celery worker, its supervisors and its pulse."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kernels.errors import DriverError
from suites.model.case import Finding, Outcome, Phase
from suites.model.context import Context, Mode
from suites.programs.program import Program
from workers.address import Address
from workers.bays import Bay, Bays
from workers.health import Recovery, vouched
from workers.processes import tether
from workers.protocol import REFUSES_KERNELS, Batch, Pulse, Report, Socket, State, Trial, Unit
from workers.skipping import skipper_for, unless_skipped
from workers.supervisor import DriverChanged, Supervisor

if TYPE_CHECKING:
    from workers.lease import Lease
    from workers.ledger import Ledger
    from workers.repertoire import Repertoire

DRIVER_CHANGED = 75  # The exit status that asks the agent to look at the devices again.

_KEPT_CONTEXTS = 8
_MOST_THREADS = 4  # Of an executor, so that a run does not wait for its largest case.
_PULSE_SECONDS = 0.25
_PROBE_AGAIN_SECONDS = 10.0
# A batch is meant as a second of work. What is left after this long may be better off with a twin.
_LONGEST_BATCH_SECONDS = 3.0
# Idle for so long with a message waiting, Celery has lost its connection. It backs off for up to 32 s.
_DEAF_SECONDS = 6.0

_log = logging.getLogger(__name__)


class Posting(Struct, frozen=True):
    """A station's orders. They come on standard input, since the address may hold a password."""

    address: Address
    unit: Unit
    socket: Socket
    caches: str
    recover: tuple[str, ...] = ()
    programs: tuple[Program, ...] = ()


class Station:
    def __init__(self, posting: Posting) -> None:
        self._posting, self._unit = posting, posting.unit
        threads = min(self._unit.executors, _MOST_THREADS)
        self._bays = Bays(
            self._unit.executors, partial(Supervisor, posting.socket, Path(posting.caches), threads)
        )
        self._recovery = Recovery(posting.recover, posting.unit, posting.socket)
        self._changed, self._fell_ill = threading.Event(), threading.Event()
        self._set(State.STARTING)
        # The executor loads its driver while we load redis-py and Celery.
        threading.Thread(target=self._keep_probed, daemon=True).start()

        from workers.server import Server

        self._server = Server(posting.address)
        self._contexts: dict[str, Context] = {}

    def _set(self, state: State, problem: str = "") -> None:
        """Whether a healthy unit is busy, its bays say."""
        self._health, self._since = Pulse(state, problem=problem), time.monotonic()

    @property
    def _is_quarantined(self) -> bool:
        return self._health.state is State.QUARANTINED

    def _keep_probed(self) -> None:
        mishap = ""  # Of the latest `recover`.
        while True:
            self._fell_ill.clear()
            if self._is_quarantined:
                with self._bays.whole():  # So that no case is running when the device is reset.
                    pass
                self._bays.stop_spares(unused_for=0)
                mishap = self._recovery.run() if self._recovery.is_due else mishap
            if not self._health.is_healthy:
                with self._bays.whole() as bay:
                    self._probe(bay, mishap)
                self._changed.set()
            self._bays.stop_spares()
            self._fell_ill.wait(_PROBE_AGAIN_SECONDS)

    def _probe(self, bay: Bay, mishap: str) -> None:
        try:
            if self._is_quarantined:
                bay.supervisor.stop()  # It may be another executor that failed.
            bay.supervisor.start()
        except DriverChanged:
            self.leave(DRIVER_CHANGED)
        except DriverError as error:
            self._quarantine("; ".join(filter(None, (str(error), mishap))))
        else:
            if self._is_quarantined:
                _log.warning("%s passes its probe again, and is back in service", self._unit.id)
                self._recovery.succeeded()
            self._set(State.IDLE)

    def _quarantine(self, problem: str) -> None:
        before = self._health
        if before.problem != problem:
            _log.warning("%s is quarantined: %s", self._unit.id, problem)
            self._set(State.QUARANTINED, problem)
            self._changed.set()
        if before.state is not State.QUARANTINED:
            self._fell_ill.set()

    def keep_pulse(self) -> None:
        from workers.delivery import has_waiting
        from workers.roster import Roster
        from workers.server import ServerError

        roster, unheard = Roster(self._server), 0
        while unheard * _PULSE_SECONDS < _DEAF_SECONDS:
            health = replace(self._health, seconds=time.monotonic() - self._since)
            pulse = self._bays.pulse() if health.is_healthy else health
            with suppress(ServerError):
                roster.beat(self._unit, pulse)
                is_free = not any(bay.is_taken for bay in self._bays.all)
                resting = pulse.state is State.IDLE and pulse.seconds > 1 and is_free
                unheard = unheard + 1 if resting and has_waiting(self._server, self._unit) else 0
            self._changed.wait(_PULSE_SECONDS)
            self._changed.clear()
        _log.warning("%s no longer hears its queue", self._unit.id)
        self.leave(1)

    def run_batch(self, batch: Batch) -> None:
        from workers.lease import Lease, LeaseLost
        from workers.ledger import Ledger
        from workers.server import ServerError

        ledger = Ledger(self._server, batch.run)
        with suppress(LeaseLost, ServerError):
            context = self._context(batch.context, ledger)
            is_exclusive = context is not None and (context.program is not None or context.mode is Mode.PERF)
            with self._bays.whole() if is_exclusive else self._bays.one(batch.width) as bay:
                if not self._is_quarantined:  # Its coordinator withdraws what it offered to such a unit.
                    bay.lease = Lease(ledger, batch.number)
                    self._serve(batch, context, bay, bay.lease)

    def _serve(self, batch: Batch, context: Context | None, bay: Bay, lease: "Lease") -> None:
        try:
            lease.confirm()
            if context is None:
                lease.hand_back("it cannot read the run's context")
            elif context.program is not None:
                refusal = self._run_program(batch, context, bay, lease)
                lease.confirm()
                lease.hand_back(refusal)
            elif self._work(batch, context, bay, lease):
                lease.confirm()
            else:
                lease.hand_back()
        except DriverChanged:
            self.leave(DRIVER_CHANGED)
        except DriverError as error:
            if self._bays.close(bay):
                _log.warning("%s goes on with one executor fewer: %s", self._unit.id, error)
            else:
                self._quarantine(str(error))
            lease.hand_back()

    def _context(self, name: str, ledger: "Ledger") -> Context | None:
        if (context := self._contexts.get(name)) is None and (context := ledger.context(name)):
            self._contexts = dict(list(self._contexts.items())[-_KEPT_CONTEXTS:]) | {name: context}
        return context

    def _work(self, batch: Batch, context: Context, bay: Bay, lease: "Lease") -> bool:
        """Whether it got to the batch's end."""
        started, skipper = time.monotonic(), skipper_for(self._unit, context)
        refused = context.brings_code and not self._unit.accepts_kernels
        if own := self._unit.build_options:
            context = replace(context, build_options=(*own, *context.build_options))

        def run(trial: Trial) -> Report:
            return self._vouched(bay.supervisor.run(trial, context, batch.timeout, lease.tick), bay, lease)

        for trial in batch.trials:
            if time.monotonic() - started > _LONGEST_BATCH_SECONDS or self._is_quarantined:
                return False
            if refused:
                report = Report(trial.number, Finding(Outcome.ERROR, REFUSES_KERNELS), 0.0)
            else:
                bay.announce(trial.case)
                report = unless_skipped(trial, skipper, context.check_skips, partial(run, trial))
            lease.add(replace(report, driver=self._unit.facts.driver))
        return True

    def _vouched(self, report: Report, bay: Bay, lease: "Lease") -> Report:
        report, problem = vouched(report, bay.supervisor, lease.tick)
        if problem:
            self._quarantine(problem)
        return report

    @cached_property
    def _repertoire(self) -> "Repertoire":
        from workers.repertoire import Repertoire

        bay = self._bays.all[0]

        def tick() -> None:
            if bay.lease:
                bay.lease.tick()

        announce = partial(bay.announce, phase=Phase.RUN)
        return Repertoire(self._posting.programs, self._unit, self._posting.socket, tick, announce)

    def _run_program(self, batch: Batch, context: Context, bay: Bay, lease: "Lease") -> str:
        """Why it could not, if that is so."""
        from workers.programs import Unusable

        deadline = time.monotonic() + _LONGEST_BATCH_SECONDS
        vouch = partial(self._vouched, bay=bay, lease=lease)
        try:
            for report in self._repertoire.reports(
                batch, context, vouch, lambda: time.monotonic() > deadline
            ):
                lease.add(replace(report, driver=self._unit.facts.driver))
                if self._is_quarantined:
                    break
        except Unusable as error:
            return str(error)
        return ""

    def leave(self, status: int) -> None:
        """Give the batches back, and take the executors with us."""
        for bay in self._bays.all:
            if lease := bay.lease:
                lease.hand_back()
        os._exit(status)


def main() -> None:
    tether()
    posting = msgspec.json.decode(sys.stdin.buffer.read(), type=Posting)
    logging.basicConfig(format="%(asctime)s %(message)s", level=logging.WARNING)
    station = Station(posting)
    signal.signal(signal.SIGTERM, lambda *_: station.leave(0))

    from workers.delivery import consume

    pulse = threading.Thread(target=station.keep_pulse, daemon=True)
    consume(posting.address, posting.unit, station.run_batch, ready=pulse.start)
    os._exit(1)  # Celery gave up. The agent starts another station.


if __name__ == "__main__":
    main()
