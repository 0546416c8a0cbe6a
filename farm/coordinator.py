"""Sends a run's trials to units, a short window at a time, and turns their reports into results."""

import itertools
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from farm.backlog import Backlog, Job, Pace
from farm.history import History
from farm.judging import judge, wants_another
from farm.muster import members_for
from farm.records import Attempt, Result, Run
from farm.targets import chosen
from suites.case import Finding, Outcome
from workers.delivery import Sender
from workers.ledger import LEASE_SECONDS, Ledger, Standing
from workers.protocol import Batch, Closed, Report, State, Trial, Unit
from workers.roster import Member, Roster
from workers.server import Server, ServerError

_WINDOW = 2  # Batches in flight for a unit: the one it works on, and the next.
_SURVEY_SECONDS = 0.25
_INSPECT_SECONDS = 1.0
_UNCLAIMED_SECONDS = 2.0
_MOST_LOSSES = 4
# How long a run outlasts the loss of a target's last unit, or of the server.
PATIENCE_SECONDS = 30.0


@dataclass(slots=True)
class _Flight:
    """A batch that has been sent."""

    unit: Unit
    backlog: Backlog
    jobs: dict[int, Job]  # Those without a report, by trial.
    sent: float


class Coordinator:
    def __init__(self, run: Run, server: Server, history: History) -> None:
        self._run, self._history = run, history
        self._roster, self._ledger, self._sender = (
            Roster(server),
            Ledger(server, run.id),
            Sender(server.address),
        )
        self._context = history.context(run)
        total = sum(run.suites.values())
        self._backlogs = [Backlog(target, total, partial(history.cases, run)) for target in run.targets]
        self._flights: dict[int, _Flight] = {}
        self._landed: list[int] = []  # Finished batches that the ledger still has.
        self._batch_of: dict[int, int] = {}  # By trial.
        self._numbers = itertools.count()
        self._paces: defaultdict[str, Pace] = defaultdict(Pace)
        self._crews: dict[int, list[Member]] = {}  # Each target's healthy units.
        now = time.monotonic()
        self._manned = {target.number: now for target in run.targets}  # When each last had a unit.
        self._surveyed = self._inspected = 0.0
        self._answered, self._outage = now, now - LEASE_SECONDS  # When the server last did, and last did not.
        self.members: list[Member] = []  # Of the run's targets, healthy or not.
        self.gaps: list[str] = []
        self.trouble = ""  # With the server, while it lasts.

    @property
    def is_done(self) -> bool:
        return not any(backlog.unfinished for backlog in self._backlogs)

    def step(self) -> list[Result]:
        """Work for a tenth of a second or so. Returns the new results, which history has by then."""
        try:
            self._survey()
            self._dispatch()
            events = self._ledger.read(0.1)
        except ServerError as error:
            self._sit_out(error)
            return []
        self._answered, self.trouble = time.monotonic(), ""
        results: list[Result] = []
        for event in events:
            results += self._reported(event) if isinstance(event, Report) else self._closed(event)
        self._history.add(self._run, results)
        return results

    def close(self) -> None:
        """Workers drop what they hold of this run within a second."""
        try:
            self._ledger.discard([*self._landed, *self._flights])
            self._ledger.erase()
        except ServerError:
            pass  # It all expires.
        self._sender.close()

    def _sit_out(self, error: ServerError) -> None:
        self._outage, self.trouble = time.monotonic(), str(error)
        self._manned = dict.fromkeys(self._manned, self._outage)
        if self._outage - self._answered > PATIENCE_SECONDS:
            self.gaps.append(str(error))
            self._backlogs = []
        time.sleep(0.2)

    def _survey(self) -> None:
        now = time.monotonic()
        if now - self._surveyed < _SURVEY_SECONDS:
            return
        pulses = dict(members_for(self._run.request, self._roster))
        units = chosen(list(pulses), self._run.request.devices)
        self.members = [Member(u, pulses[u]) for u in units if any(t.takes(u) for t in self._run.targets)]
        self._surveyed = now
        for backlog in list(self._backlogs):
            target = backlog.target
            own = [member for member in self.members if target.takes(member.unit)]
            self._crews[target.number] = crew = [member for member in own if member.pulse.is_healthy]
            backlog.unpin({member.unit.id for member in crew})
            if crew or any(member.pulse.state is State.STARTING for member in own):
                self._manned[target.number] = now
            elif backlog.unfinished and now - self._manned[target.number] > PATIENCE_SECONDS:
                self._abandon(backlog, own)
        if now - self._inspected >= _INSPECT_SECONDS:
            self._inspect(now)

    def _abandon(self, backlog: Backlog, members: list[Member]) -> None:
        problem = next((f" ({member.pulse.problem})" for member in members if member.pulse.problem), "")
        self.gaps.append(
            f"{backlog.unfinished:,} cases did not run on {backlog.target.title}, "
            f"which had no healthy unit for {PATIENCE_SECONDS:.0f} s{problem}"
        )
        self._backlogs.remove(backlog)
        for number in [number for number, flight in self._flights.items() if flight.backlog is backlog]:
            self._land(number)

    def _inspect(self, now: float) -> None:
        """Close the batches whose holders are silent, and those that wait while a unit has nothing to do."""
        self._ledger.publish(self._run.context, self._context)
        # Nobody could renew a lease while the server was away.
        grace = PATIENCE_SECONDS if now - self._outage < LEASE_SECONDS else 0.0
        for number, standing in self._ledger.inspect(list(self._flights), grace).items():
            flight = self._flights[number]
            if standing is Standing.OFFERED and now - flight.sent > _UNCLAIMED_SECONDS:
                crew = self._crews[flight.backlog.target.number]
                pinned = all(job.unit for job in flight.jobs.values())
                takers = [pulse for unit, pulse in crew if unit == flight.unit or not pinned]
                idle = any(pulse.state is State.IDLE and pulse.seconds > 1 for pulse in takers)
                if idle or all(member.unit != flight.unit for member in crew):
                    self._ledger.withdraw(number)
        self._ledger.discard(self._landed)
        self._landed, self._inspected = [], now

    def _dispatch(self) -> None:
        load = Counter(flight.unit.id for flight in self._flights.values())
        # Every unit gets a first batch before any gets a second.
        for depth, backlog in itertools.product(range(_WINDOW), self._backlogs):
            crew = self._crews[backlog.target.number]
            for unit, _ in crew:
                if load[unit.id] == depth:
                    size = self._paces[unit.id].batch_size(backlog.unsent, len(crew))
                    if jobs := backlog.take(unit.id, size):
                        load[unit.id] += 1
                        self._send(unit, backlog, jobs)

    def _send(self, unit: Unit, backlog: Backlog, jobs: list[Job]) -> None:
        number = next(self._numbers)
        # The flight comes first: if the offer or the message fails, `_inspect` closes it like any lost batch.
        flight = self._flights[number] = _Flight(unit, backlog, {}, time.monotonic())
        for job in jobs:
            trial = next(self._numbers)
            flight.jobs[trial], self._batch_of[trial] = job, number
        trials = tuple(Trial(trial, job.case.id, job.case.data) for trial, job in flight.jobs.items())
        self._ledger.offer(number)
        run = self._run
        batch = Batch(
            run=run.id, number=number, trials=trials, context=run.context, timeout=run.request.timeout
        )
        self._sender.send(batch, unit)

    def _land(self, number: int) -> None:
        for trial in self._flights.pop(number).jobs:
            del self._batch_of[trial]
        self._landed.append(number)

    def _reported(self, report: Report) -> Iterator[Result]:
        if (number := self._batch_of.pop(report.trial, None)) is None:
            return  # A server that was restarted from an older state can repeat itself.
        flight, request = self._flights[number], self._run.request
        job = flight.jobs.pop(report.trial)
        if not flight.jobs:
            self._land(number)
        self._paces[flight.unit.id].note(report.seconds)
        job.attempts.append(Attempt(flight.unit, report.finding, report.seconds, report.evidence))
        job.losses = 0
        if not wants_another(job.attempts, request.repeat, request.retries):
            yield self._finished(flight.backlog, job)
            return
        job.unit = flight.unit.id
        if len(job.attempts) > request.repeat:  # The first retry failed too, so ask a twin.
            tried = Counter(attempt.unit.id for attempt in job.attempts)
            crew = [member.unit.id for member in self._crews[flight.backlog.target.number]]
            job.unit = min(crew, key=tried.__getitem__, default=None)
        flight.backlog.put_back([job])

    def _closed(self, event: Closed) -> Iterator[Result]:
        if (flight := self._flights.get(event.batch)) is None:
            return
        self._land(event.batch)
        again = []
        for job in flight.jobs.values():
            job.losses += event.lost
            if job.losses < _MOST_LOSSES:
                again.append(job)
            else:
                message = f"the worker fell silent in each of {job.losses} tries to run this case"
                job.attempts.append(Attempt(flight.unit, Finding(Outcome.CRASH, message)))
                yield self._finished(flight.backlog, job)
        flight.backlog.put_back(again)

    def _finished(self, backlog: Backlog, job: Job) -> Result:
        backlog.unfinished -= 1
        return judge(job.case, backlog.target.number, job.attempts, self._run.request.allow_unimplemented)
