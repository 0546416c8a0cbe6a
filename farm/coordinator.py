"""Sends a run's trials to units, a short window at a time, and turns their reports into results."""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from msgspec.structs import replace

from farm.backlog import Field, Job, Pace
from farm.history import History
from farm.history.precedents import Precedents
from farm.judging import as_expected, judge, wants_another
from farm.lanes import Hearing, Lane, lanes_of, survey
from farm.muster import closing_muster
from farm.records import Attempt, Result, Run
from suites.model.case import Finding, Outcome
from workers.delivery import Sender
from workers.ledger import LEASE_SECONDS, Ledger, Standing
from workers.protocol import FAILURES, PROGRAM_VERSION, VERSION, Batch, Closed, Report, State, Trial, Unit
from workers.roster import Member, Roster
from workers.server import Server, ServerError

_SURVEY_SECONDS = 0.25
_MEMBERS_A_SECOND = 600  # A larger farm is surveyed less often, but no less than it is inspected.
_INSPECT_SECONDS = 1.0
_UNCLAIMED_SECONDS = 2.0
_MOST_LOSSES = 4
_MOST_VOIDS = 3
_MOST_IN_FLIGHT = 200_000  # Jobs, of about 500 bytes each.
_ROUND = 50  # Batches that are offered together.


@dataclass(slots=True)
class _Flight:
    """A batch that has been sent."""

    unit: Unit
    lane: Lane
    jobs: dict[int, Job]  # Those without a report, by trial.
    sent: float
    pace: Pace


class Coordinator:
    def __init__(self, run: Run, server: Server, history: History, outlasts_server: bool = False) -> None:
        self._run, self._history = run, history
        self._name = f"{run.id}.{run.epoch}"  # Numbers start at 0 in each epoch.
        self._roster, self._ledger, self._sender = Roster(server), Ledger(server, self._name), Sender(server)
        self._contexts = {part.context: history.context(part.context) for part in run.parts}
        self._lanes = [lane for lane in lanes_of(run, history) if lane.backlog.unfinished]
        self._precedents = Precedents(history, run)
        self._flights: dict[int, _Flight] = {}
        self._landed: list[int] = []  # Finished batches that the ledger still has.
        self._batch_of: dict[int, int] = {}  # By trial.
        self._numbers = itertools.count()
        self._paces: defaultdict[tuple[str, int], Pace] = defaultdict(Pace)  # By unit and part.
        self._hearing = Hearing()
        self._used: set[Unit] = set()  # Since the last survey.
        self._reserved: set[str] = set()  # The units that a sweep leaves to other runs.
        self._unfinished: dict[tuple[int, int], list[Attempt]] = {}  # That history is yet to get.
        self._server_patience = math.inf if outlasts_server else run.request.patience
        now = time.monotonic()
        self._surveyed = self._inspected = 0.0
        self._answered, self._outage = now, now - LEASE_SECONDS  # When the server last did, and last did not.
        self.members: list[Member] = []  # That the run asks for, healthy or not.
        self._gaps: list[str] = []
        self.trouble = ""  # With the server or a target, while it lasts.

    @property
    def is_done(self) -> bool:
        return not any(lane.backlog.unfinished for lane in self._lanes)

    def step(self) -> list[Result]:
        """Work for a tenth of a second or so. Returns the new results, which history has by then."""
        try:
            self._survey()
            self._dispatch()
            events = self._ledger.read(0.1)
        except ServerError as error:
            self._sit_out(error)
            return []
        self._answered = time.monotonic()
        results: list[Result] = []
        for event in events:
            if not isinstance(event, Report):
                results += self._closed(event)
            elif result := self._reported(event):
                results.append(result)
        self._history.add(self._run, results, self._unfinished)
        self._unfinished = {}
        return results

    def outcome(self, stop: str) -> Run:
        """The run with what it lacked, and what it changed. `stop` is why it ends early, if it does."""
        run = closing_muster(self._run, self.members)
        empty = [f"{part.request.subject} gives no cases" for part in run.parts if not part.numbers]
        gaps = (*run.gaps, *self._gaps, *empty, *filter(None, [stop]))
        return replace(run, gaps=gaps, changes=self._precedents.changes())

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
        for lane in self._lanes:
            lane.manned = self._outage
        if self._outage - self._answered > self._server_patience:
            self._gaps.append(str(error))
            self._lanes = []
        time.sleep(0.2)

    def _survey(self) -> None:
        now = time.monotonic()
        pause = min(max(_SURVEY_SECONDS, len(self.members) / _MEMBERS_A_SECOND), _INSPECT_SECONDS)
        if now - self._surveyed < pause:
            return
        self.members = survey(self._lanes, self._roster.members(), self._hearing, now)
        self._surveyed, self.trouble = now, ""
        for lane in [lane for lane in self._lanes if lane.is_deserted and lane.backlog.unfinished]:
            title, patience = lane.backlog.target.title, lane.part.request.patience
            self.trouble = f"{title} has no healthy unit{lane.problem}; waiting up to {patience:g} s"
            if now - lane.manned > patience:
                self._abandon(lane)
        if self._run.schedule:
            self._reserved = self._roster.reserved([unit for unit, _ in self.members])
        elif self._run.farm:
            self._roster.reserve(self._used | {flight.unit for flight in self._flights.values()})
        self._used = set()
        if now - self._inspected >= _INSPECT_SECONDS:
            self._inspect(now)

    def _abandon(self, lane: Lane) -> None:
        self._gaps.append(
            f"{lane.backlog.unfinished:,} cases did not run on {lane.backlog.target.title}, "
            f"which had no healthy unit for {lane.part.request.patience:g} s{lane.problem}"
        )
        self._lanes.remove(lane)
        for number in [number for number, flight in self._flights.items() if flight.lane is lane]:
            self._land(number)

    def _inspect(self, now: float) -> None:
        """Close the batches whose holders are silent, and those that wait while a unit has nothing to do."""
        for name, encoded in self._contexts.items():
            self._ledger.publish(name, encoded)
        # Nobody could renew a lease while the server was away.
        grace = 1e6 if now - self._outage < LEASE_SECONDS else 0.0
        ignoring, idlers = set(), cache(_idle_units)
        for number, standing in self._ledger.inspect(list(self._flights), grace).items():
            flight = self._flights[number]
            if standing is Standing.OFFERED and now - flight.sent > _UNCLAIMED_SECONDS:
                crew, idle = flight.lane.crew, idlers(flight.lane)
                pinned = all(job.unit for job in flight.jobs.values())
                ignoring |= idle & {flight.unit}
                if flight.unit in idle or (idle and not pinned) or all(m.unit != flight.unit for m in crew):
                    self._ledger.withdraw(number)
        for unit in ignoring:
            self._hearing.missed(unit, "it has a pulse, but does not take its batches")
        self._ledger.discard(self._landed)
        self._landed, self._inspected = [], now

    def _dispatch(self) -> None:
        batches = self._batches()
        while some := list(itertools.islice(batches, _ROUND)):
            self._ledger.offer(*(batch.number for batch, _ in some))
            self._sender.send_all(some)

    def _batches(self) -> Iterator[tuple[Batch, Unit]]:
        load, field_of = Counter(flight.unit.id for flight in self._flights.values()), cache(self._field)
        for lane in self._lanes:
            lane.bring_large_forward()
        # Every unit gets a first batch before any gets a second: one for each executor, and the next.
        widest = max((unit.executors for lane in self._lanes for unit, _ in lane.crew), default=0)
        for depth, lane in itertools.product(range(widest + 1), self._lanes):
            for unit, _ in lane.crew:
                if load[unit.id] != depth or unit.id in self._reserved:
                    continue
                pace, unsent = self._paces[unit.id, lane.part.first], lane.backlog.unsent
                large = lane.backlog.large_seconds / len(lane.crew)
                width = pace.widened(unsent / len(lane.crew), lane.executors_of(unit), large)
                room = 1 + _MOST_IN_FLIGHT // (len(self.members) * (width + 1))
                size = min(room, pace.batch_size(unsent, width * len(lane.crew)))
                if depth > width or field_of(lane).outruns(pace, (depth + 1) * size, unsent):
                    continue
                if jobs := lane.backlog.take(unit.id, size):
                    load[unit.id] += 1
                    yield self._take_off(unit, lane, jobs, pace), unit

    def _field(self, lane: Lane) -> Field:
        return Field.of((self._paces[unit.id, lane.part.first] for unit, _ in lane.crew), time.monotonic())

    def _take_off(self, unit: Unit, lane: Lane, jobs: Sequence[Job], pace: Pace) -> Batch:
        self._used.add(unit)
        number = next(self._numbers)
        # The flight comes first: if the offer or the message fails, `_inspect` closes it like any lost batch.
        by_trial = {next(self._numbers): job for job in jobs}
        self._flights[number] = _Flight(unit, lane, by_trial, time.monotonic(), pace)
        self._batch_of |= dict.fromkeys(by_trial, number)
        request = lane.part.request
        trials = [
            Trial(trial, job.case.id, job.case.data, bool(request.program) and job.has_failed)
            for trial, job in by_trial.items()
        ]
        return Batch(
            run=self._name,
            number=number,
            trials=tuple(trials),
            context=lane.part.context,
            timeout=request.timeout,
            width=pace.width,
            protocol=PROGRAM_VERSION if request.program else VERSION,
        )

    def _land(self, number: int) -> None:
        for trial in self._flights.pop(number).jobs:
            del self._batch_of[trial]
        self._landed.append(number)

    def _reported(self, report: Report) -> Result | None:
        if (number := self._batch_of.pop(report.trial, None)) is None:
            return None  # A server that was restarted from an older state can repeat itself.
        flight = self._flights[number]
        job, lane, unit = flight.jobs.pop(report.trial), flight.lane, flight.unit
        if not flight.jobs:
            self._land(number)
        self._hearing.answered(unit)
        flight.pace.note(report.seconds, report.startup)
        if report.driver != unit.facts.driver:  # It was upgraded while the batch was on its way.
            unit = replace(unit, facts=replace(unit.facts, driver=report.driver))
            if not lane.backlog.target.takes(unit):
                lane.backlog.put_back([job])
                return None
        job.attempts.append(_attempt(unit, report, job.attempts))
        job.losses, request = 0, lane.part.request
        is_capped = report.void and not job.attempts[-1].void
        if is_capped or not wants_another(job.attempts, request.repeat, request.retries):
            return self._finished(lane, job)
        if report.finding.outcome in FAILURES:
            self._unfinished[job.case.number, lane.backlog.target.number] = job.attempts
        job.unit = unit.id
        if report.void or sum(not one.void for one in job.attempts) > request.repeat:
            # The unit is in doubt, or the first retry failed too. So ask a twin.
            tried = Counter(attempt.unit.id for attempt in job.attempts)
            job.unit = min((member.unit.id for member in lane.crew), key=tried.__getitem__, default=None)
        lane.backlog.put_back([job])
        return None

    def _closed(self, event: Closed) -> Iterator[Result]:
        if (flight := self._flights.get(event.batch)) is None:
            return
        self._land(event.batch)
        if event.refusal:
            self._hearing.missed(flight.unit, event.refusal)
        again = []
        for job in flight.jobs.values():
            job.losses += event.lost
            if job.losses < _MOST_LOSSES:
                again.append(job)
            else:
                message = f"the worker fell silent in each of {job.losses} tries to run this case"
                job.attempts.append(Attempt(flight.unit, Finding(Outcome.CRASH, message)))
                yield self._finished(flight.lane, job)
        flight.lane.backlog.put_back(again)

    def _finished(self, lane: Lane, job: Job) -> Result:
        lane.backlog.unfinished -= 1
        target = lane.backlog.target.number
        passed_before = partial(self._precedents.passed, job.case.id, target)
        result = judge(job.case, target, job.attempts, lane.part.request.allow_unimplemented, passed_before)
        return as_expected(result, lane.expected_of(result.unit)) if lane.expectations else result


def _idle_units(lane: Lane) -> set[Unit]:
    return {unit for unit, pulse in lane.crew if pulse.state is State.IDLE and pulse.seconds > 1}


def _attempt(unit: Unit, report: Report, earlier: Sequence[Attempt]) -> Attempt:
    """A case that brings its unit down each time is to blame after all."""
    if report.void and (voids := 1 + sum(bool(one.void) for one in earlier)) >= _MOST_VOIDS:
        message = f"{report.finding.message}\nit went so in {voids} tries; in the last, {report.void}"
        return Attempt(unit, replace(report.finding, message=message), report.seconds, report.evidence)
    return Attempt(unit, report.finding, report.seconds, report.evidence, report.void)
