"""The process that serves one unit: its Celery worker, its supervisor and its pulse."""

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
from suites.case import Finding, Outcome, Phase
from suites.context import Context
from suites.programs.program import Program
from workers.address import Address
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
        self._supervisor = Supervisor(posting.socket, Path(posting.caches))
        self._recovery = Recovery(posting.recover, posting.unit, posting.socket)
        self._device = threading.Lock()
        self._changed, self._fell_ill = threading.Event(), threading.Event()
        self._lease: Lease | None = None
        self._set(State.STARTING)
        # The executor loads its driver while we load redis-py and Celery.
        threading.Thread(target=self._keep_probed, daemon=True).start()

        from workers.server import Server

        self._server = Server(posting.address)
        self._contexts: dict[str, Context] = {}

    def _set(self, state: State, case: str = "", problem: str = "", phase: Phase | None = None) -> None:
        self._status = Pulse(state, case=case, phase=phase, problem=problem), time.monotonic()

    def _keep_probed(self) -> None:
        mishap = ""  # Of the latest `recover`.
        while True:
            self._fell_ill.clear()
            if self._status[0].state is State.QUARANTINED and self._recovery.is_due:
                mishap = self._recovery.run()
            if not self._status[0].is_healthy:
                with self._device:
                    self._probe(mishap)
                self._changed.set()
            self._fell_ill.wait(_PROBE_AGAIN_SECONDS)

    def _probe(self, mishap: str) -> None:
        try:
            self._supervisor.start()
        except DriverChanged:
            self.leave(DRIVER_CHANGED)
        except DriverError as error:
            self._quarantine("; ".join(filter(None, (str(error), mishap))))
        else:
            if self._status[0].state is State.QUARANTINED:
                _log.warning("%s passes its probe again, and is back in service", self._unit.id)
                self._recovery.succeeded()
            self._set(State.IDLE)

    def _quarantine(self, problem: str) -> None:
        before = self._status[0]
        if before.problem != problem:
            _log.warning("%s is quarantined: %s", self._unit.id, problem)
            self._set(State.QUARANTINED, problem=problem)
            self._changed.set()
        if before.state is not State.QUARANTINED:
            self._fell_ill.set()

    def keep_pulse(self) -> None:
        from workers.delivery import has_waiting
        from workers.roster import Roster
        from workers.server import ServerError

        roster, unheard = Roster(self._server), 0
        while unheard * _PULSE_SECONDS < _DEAF_SECONDS:
            pulse, since = self._status
            phase = pulse.phase or (self._supervisor.step.phase if pulse.case else None)
            with suppress(ServerError):
                roster.beat(
                    self._unit, pulse := replace(pulse, seconds=time.monotonic() - since, phase=phase)
                )
                resting = pulse.state is State.IDLE and pulse.seconds > 1 and not self._lease
                unheard = unheard + 1 if resting and has_waiting(self._server, self._unit) else 0
            self._changed.wait(_PULSE_SECONDS)
            self._changed.clear()
        _log.warning("%s no longer hears its queue", self._unit.id)
        self.leave(1)

    def run_batch(self, batch: Batch) -> None:
        from workers.lease import Lease, LeaseLost
        from workers.ledger import Ledger
        from workers.server import ServerError

        if self._status[0].state is State.QUARANTINED:
            return  # Its coordinator withdraws what it offered to a unit that is not healthy.
        ledger = Ledger(self._server, batch.run)
        with self._device:
            lease = self._lease = Lease(ledger, batch.number)
            try:
                lease.confirm()
                if (context := self._context(batch.context, ledger)) is None:
                    lease.hand_back("it cannot read the run's context")
                elif context.program is not None:
                    refusal = self._run_program(batch, context, lease)
                    lease.confirm()
                    lease.hand_back(refusal)
                elif self._work(batch, context, lease):
                    lease.confirm()
                else:
                    lease.hand_back()
            except (LeaseLost, ServerError):
                pass
            except DriverChanged:
                self.leave(DRIVER_CHANGED)
            except DriverError as error:
                self._quarantine(str(error))
                lease.hand_back()
            finally:
                self._lease = None
                if self._status[0].state is State.BUSY:
                    self._set(State.IDLE)

    def _context(self, name: str, ledger: "Ledger") -> Context | None:
        if name not in self._contexts and (context := ledger.context(name)):
            self._contexts = dict(list(self._contexts.items())[-_KEPT_CONTEXTS:]) | {name: context}
        return self._contexts.get(name)

    def _work(self, batch: Batch, context: Context, lease: "Lease") -> bool:
        """Whether it got to the batch's end."""
        started, skipper = time.monotonic(), skipper_for(self._unit, context)
        refused = context.brings_code and not self._unit.accepts_kernels
        if own := self._unit.build_options:
            context = replace(context, build_options=(*own, *context.build_options))
        for trial in batch.trials:
            is_late = time.monotonic() - started > _LONGEST_BATCH_SECONDS
            if is_late or self._status[0].state is State.QUARANTINED:
                return False
            if refused:
                report = Report(trial.number, Finding(Outcome.ERROR, REFUSES_KERNELS), 0.0)
            else:
                self._set(State.BUSY, trial.case)
                run = partial(self._run, trial, context, batch.timeout, lease)
                report = unless_skipped(trial, skipper, context.check_skips, run)
            lease.add(replace(report, driver=self._unit.facts.driver))
        return True

    def _run(self, trial: Trial, context: Context, timeout: float | None, lease: "Lease") -> Report:
        return self._vouched(self._supervisor.run(trial, context, timeout, lease.tick), lease)

    def _vouched(self, report: Report, lease: "Lease") -> Report:
        report, problem = vouched(report, self._supervisor, lease.tick)
        if problem:
            self._quarantine(problem)
        return report

    @cached_property
    def _repertoire(self) -> "Repertoire":
        from workers.repertoire import Repertoire

        def announce(case: str) -> None:
            self._set(State.BUSY, case, phase=Phase.RUN)

        def tick() -> None:
            if self._lease:
                self._lease.tick()

        return Repertoire(self._posting.programs, self._unit, self._posting.socket, tick, announce)

    def _run_program(self, batch: Batch, context: Context, lease: "Lease") -> str:
        """Why it could not, if that is so."""
        from workers.programs import Unusable

        deadline = time.monotonic() + _LONGEST_BATCH_SECONDS
        vouch = partial(self._vouched, lease=lease)
        try:
            for report in self._repertoire.reports(
                batch, context, vouch, lambda: time.monotonic() > deadline
            ):
                lease.add(replace(report, driver=self._unit.facts.driver))
                if self._status[0].state is State.QUARANTINED:
                    break
        except Unusable as error:
            return str(error)
        return ""

    def leave(self, status: int) -> None:
        """Give the batch back, and take the executor with us."""
        if lease := self._lease:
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
