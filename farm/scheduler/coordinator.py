"""Sends a run's trials to units, a short window at a time, and turns their reports into results."""

import itertools
import math
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

from msgspec.structs import replace

from farm.history import History
from farm.history.digest_store import next_turn, store_of
from farm.history.earlier_run import EarlierRun
from farm.history.previous_sweeps import PreviousSweeps
from farm.model.records import Attempt, Result, Run
from farm.model.verdicts import as_expected, excused_by, judge, wants_another
from farm.scheduler.availability import with_final_absences
from farm.scheduler.backlog import Job, Pace, Throughput
from farm.scheduler.digest_exchange import DigestExchange
from farm.scheduler.work_queue import Responsiveness, WorkQueue, assign_units, queues_of
from suites.model.case import Finding, Outcome, Phase
from workers import protocol
from workers.protocol import FAILURES, BatchClosed, Priority, Report, Trial, TrialBatch, Unit, UnitState
from workers.transport.batch_tracker import LEASE_SECONDS, BatchState, BatchTracker
from workers.transport.roster import Member, Roster
from workers.transport.server import Server, ServerError
from workers.transport.task_queue import BatchSender

_REFRESH_SECONDS = 0.25
_MEMBERS_A_SECOND = 600  # A larger farm is surveyed less often, but no less than it is inspected.
_INSPECT_SECONDS = 1.0
_UNCLAIMED_SECONDS = 2.0
_MAINTENANCE_SECONDS = 12 * 3600
_MOST_LOSSES = 4
_MOST_VOIDS = 3
_MOST_SENT_JOBS = 200_000  # Jobs, of about 500 bytes each.
_ROUND = 50  # Batches that are offered together.


@dataclass(slots=True)
class _SentBatch:
    unit: Unit
    queue: WorkQueue
    jobs: dict[int, Job]  # Those without a report, by trial.
    sent: float
    pace: Pace


class Coordinator:
    def __init__(self, run: Run, server: Server, history: History, is_unattended: bool = False) -> None:
        self._run, self._history, self._is_unattended = run, history, is_unattended
        self._name = f"{run.id}.{run.epoch}"  # Numbers start at 0 in each epoch.
        self._roster, self._sender = Roster(server), BatchSender(server)
        self._tracker = BatchTracker(server, self._name)
        self._contexts = {part.context: history.context(part.context) for part in run.parts}
        self._queues = [queue for queue in queues_of(run, history) if queue.backlog.unfinished]
        self._previous = PreviousSweeps(history, run)
        self._against = EarlierRun(history, run.gate.against) if run.gate.against else None
        turn = next_turn(server) if run.farm else history.key(run.id)
        self._digests = DigestExchange(store_of(server if run.farm else None), turn)
        self._sent: dict[int, _SentBatch] = {}
        self._retired: list[int] = []  # Finished batches that the batch tracker still has.
        self._batch_of: dict[int, int] = {}  # By trial.
        self._numbers = itertools.count()
        self._paces: defaultdict[tuple[str, int], Pace] = defaultdict(Pace)  # By unit and part.
        self._responsiveness = Responsiveness()
        self._used: set[Unit] = set()  # Units that got a batch since the last refresh.
        self._taken: set[str] = set()  # The units that it leaves to runs of a higher priority.
        self._unfinished: dict[tuple[int, int], list[Attempt]] = {}  # Attempts that are not stored yet.
        self._server_patience = math.inf if is_unattended else run.request.patience
        now = time.monotonic()
        self._refreshed = self._inspected = 0.0
        self._answered, self._outage = now, now - LEASE_SECONDS  # When the server last answered, and failed.
        self.members: list[Member] = []  # The members that the run selects, healthy or not.
        self._gaps: list[str] = []
        self._is_closed = False
        self.trouble = ""  # A current problem with the server or a target.

    @property
    def is_done(self) -> bool:
        return not any(queue.backlog.unfinished for queue in self._queues)

    def step(self) -> list[Result]:
        """Work for about a tenth of a second. Store the new results in history, and return them."""
        try:
            self._refresh_units()
            self._dispatch()
            events = self._tracker.read(0.1)
        except ServerError as error:
            self._wait_for_server(error)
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
        self._digests.flush()
        return results

    def settle_failures(self) -> list[Result]:
        """For a run that ends here: a failure that waits for its retry becomes a result."""
        waiting = [(batch.queue, job) for batch in self._sent.values() for job in batch.jobs.values()]
        waiting += [(queue, job) for queue in self._queues for job in queue.backlog.jobs()]
        results = [self._finished(queue, job) for queue, job in waiting if job.has_counted_failure]
        self._history.add(self._run, results)
        return results

    def long_launches(self, seconds: float) -> list[str]:
        """Describe the run's cases that have been on their devices for so long."""
        ours = {(batch.unit.id, job.case.id) for batch in self._sent.values() for job in batch.jobs.values()}
        return [
            f"{beat.case} had been running on {unit.id} for {beat.seconds:.0f} s"
            for unit, beat in self.members
            if (unit.id, beat.case) in ours and beat.phase is Phase.RUN and beat.seconds > seconds
        ]

    def outcome(self, stop: str) -> Run:
        """Return the run with its gaps and changes. `stop` is the reason if it ends early."""
        run = with_final_absences(self._run, self.members)
        empty = [f"{part.request.subject} gives no cases" for part in run.parts if not part.numbers]
        gaps = (*run.gaps, *self._gaps, *empty, *filter(None, [stop]))
        return replace(run, gaps=gaps, changes=self._previous.changes())

    def close(self) -> None:
        """Remove the run's batches from the server. Workers drop them within a second."""
        if self._is_closed:
            return
        self._is_closed = True
        self._digests.close()
        self._tracker.close([*self._retired, *self._sent])
        self._sender.close()

    def _wait_for_server(self, error: ServerError) -> None:
        self._outage, self.trouble = time.monotonic(), str(error)
        for queue in self._queues:
            queue.last_served = self._outage
        if self._outage - self._answered > self._server_patience:
            self._gaps.append(str(error))
            self._queues = []
        time.sleep(0.2)

    def _refresh_units(self) -> None:
        now = time.monotonic()
        pause = min(max(_REFRESH_SECONDS, len(self.members) / _MEMBERS_A_SECOND), _INSPECT_SECONDS)
        if now - self._refreshed < pause:
            return
        everyone = self._roster.members(user=self._run.user)
        self.members = assign_units(self._queues, everyone, self._responsiveness, now)
        self._refreshed, self.trouble = now, ""
        for queue in [queue for queue in self._queues if queue.has_no_units and queue.backlog.unfinished]:
            title, patience = queue.backlog.target.title, self._patience(queue)
            self.trouble = f"{title} has no healthy unit{queue.problem}; waiting up to {patience:g} s"
            if now - queue.last_served > patience:
                self._abandon(queue, patience)
        if self._run.farm:
            priority = self._run.priority
            self._taken = set(self._roster.in_use([unit for unit, _ in self.members], priority))
            if priority is not Priority.SOAK:
                used = self._used | {batch.unit for batch in self._sent.values()}
                self._roster.mark_in_use(used, priority, self._run.id)
        self._used = set()
        if now - self._inspected >= _INSPECT_SECONDS:
            self._inspect(now)

    def _patience(self, queue: WorkQueue) -> float:
        """Nobody sits waiting for a run under `clfarm serve`, so that can outlast a unit's maintenance."""
        is_long = self._is_unattended and queue.is_drained
        return max(queue.part.request.patience, _MAINTENANCE_SECONDS * is_long)

    def _abandon(self, queue: WorkQueue, patience: float) -> None:
        self._gaps.append(
            f"{queue.backlog.unfinished:,} cases did not run on {queue.backlog.target.title}, "
            f"which had no healthy unit for {patience:g} s{queue.problem}"
        )
        self._queues.remove(queue)
        for number in [number for number, batch in self._sent.items() if batch.queue is queue]:
            self._retire(number)

    def _inspect(self, now: float) -> None:
        """Close the batches whose holders are silent, and those that wait while a unit has nothing to do."""
        for name, encoded in self._contexts.items():
            self._tracker.publish(name, encoded)
        # Nobody could renew a lease while the server was away.
        grace = 1e6 if now - self._outage < LEASE_SECONDS else 0.0
        ignoring, idlers = set(), cache(_idle_units)
        for number, state in self._tracker.inspect(list(self._sent), grace).items():
            batch = self._sent[number]
            if state is BatchState.OFFERED and now - batch.sent > _UNCLAIMED_SECONDS:
                usable, idle = batch.queue.usable, idlers(batch.queue)
                pinned = all(job.unit for job in batch.jobs.values())
                ignoring |= idle & {batch.unit}
                if batch.unit in idle or (idle and not pinned) or all(m.unit != batch.unit for m in usable):
                    self._tracker.withdraw(number)
        for unit in ignoring:
            self._responsiveness.missed(unit, "it has a heartbeat, but does not take its batches")
        self._tracker.discard(self._retired)
        self._retired, self._inspected = [], now

    def _dispatch(self) -> None:
        batches = self._batches()
        while some := list(itertools.islice(batches, _ROUND)):
            self._tracker.offer(*(batch.number for batch, _ in some))
            self._sender.send(some)

    def _batches(self) -> Iterator[tuple[TrialBatch, Unit]]:
        sent_to = Counter(batch.unit.id for batch in self._sent.values())
        throughput_of = cache(self._throughput)
        for queue in () if self._run.gate.budget else self._queues:  # A budget has its own order.
            queue.bring_large_forward()
        # Every unit gets a first batch before any gets a second: one for each executor, and the next.
        widest = max((unit.executors for queue in self._queues for unit, _ in queue.usable), default=0)
        for depth, queue in itertools.product(range(widest + 1), self._queues):
            for unit, _ in queue.usable:
                if sent_to[unit.id] != depth or unit.id in self._taken:
                    continue
                pace, unsent = self._paces[unit.id, queue.part.first], queue.backlog.unsent
                large = queue.backlog.large_seconds / len(queue.usable)
                width = pace.widened(unsent / len(queue.usable), queue.part.request.executors_of(unit), large)
                room = 1 + _MOST_SENT_JOBS // (len(self.members) * (width + 1))
                size = min(room, pace.batch_size(unsent, width * len(queue.usable)))
                if depth > width or throughput_of(queue).outruns(pace, (depth + 1) * size, unsent):
                    continue
                if jobs := queue.backlog.take(unit.id, size):
                    sent_to[unit.id] += 1
                    yield self._new_batch(unit, queue, jobs, pace), unit

    def _throughput(self, queue: WorkQueue) -> Throughput:
        paces = [self._paces[unit.id, queue.part.first] for unit, _ in queue.usable]
        return Throughput.of(paces, time.monotonic())

    def _new_batch(self, unit: Unit, queue: WorkQueue, jobs: Sequence[Job], pace: Pace) -> TrialBatch:
        self._used.add(unit)
        number = next(self._numbers)
        # Record it first. If the offer or the message fails, `_inspect` closes it like any lost batch.
        by_trial = {next(self._numbers): job for job in jobs}
        self._sent[number] = _SentBatch(unit, queue, by_trial, time.monotonic(), pace)
        self._batch_of |= dict.fromkeys(by_trial, number)
        request = queue.part.request
        known = self._digests.known([job.case.id for job in jobs], request)
        pace.sent, pace.known = pace.sent + len(jobs), pace.known + sum(map(bool, known))
        trials = [
            Trial(trial, job.case.id, job.case.data, bool(request.program) and job.has_failed, verified)
            for (trial, job), verified in zip(by_trial.items(), known, strict=True)
        ]
        return TrialBatch(
            run=self._name,
            number=number,
            trials=tuple(trials),
            context=queue.part.context,
            timeout=request.timeout,
            width=pace.width,
            protocol=protocol.PROGRAM_VERSION if request.program else protocol.VERSION,
        )

    def _retire(self, number: int) -> None:
        for trial in self._sent.pop(number).jobs:
            del self._batch_of[trial]
        self._retired.append(number)

    def _reported(self, report: Report) -> Result | None:
        if (number := self._batch_of.pop(report.trial, None)) is None:
            return None  # A server that was restarted from an older state can repeat itself.
        batch = self._sent[number]
        job, queue, unit = batch.jobs.pop(report.trial), batch.queue, batch.unit
        if not batch.jobs:
            self._retire(number)
        self._responsiveness.answered(unit)
        batch.pace.note(report.seconds, report.startup)
        if report.driver != unit.facts.driver or report.driver_hash != unit.facts.driver_hash:
            # It was upgraded while the batch was on its way.
            unit = replace(
                unit, facts=replace(unit.facts, driver=report.driver, driver_hash=report.driver_hash)
            )
            if not queue.backlog.target.takes(unit):
                queue.backlog.put_back([job])
                return None
        job.attempts.append(_attempt(unit, report, job.attempts))
        job.losses, request = 0, queue.part.request
        self._digests.note(job.case.id, request, report)
        is_capped = report.void and not job.attempts[-1].void
        if is_capped or not wants_another(job.attempts, request.repeat, request.retries):
            return self._finished(queue, job)
        if report.finding.outcome in FAILURES:
            self._unfinished[job.case.number, queue.backlog.target.number] = job.attempts
        job.unit = unit.id
        if report.void or sum(not attempt.void for attempt in job.attempts) > request.repeat:
            # The unit is in doubt, or the first retry failed too. So ask a twin.
            tried = Counter(attempt.unit.id for attempt in job.attempts)
            job.unit = min((member.unit.id for member in queue.usable), key=tried.__getitem__, default=None)
        queue.backlog.put_back([job])
        return None

    def _closed(self, event: BatchClosed) -> Iterator[Result]:
        if (batch := self._sent.get(event.batch)) is None:
            return
        self._retire(event.batch)
        if event.refusal:
            self._responsiveness.missed(batch.unit, event.refusal)
        again = []
        for job in batch.jobs.values():
            job.losses += event.lost
            if job.losses < _MOST_LOSSES:
                again.append(job)
            else:
                message = f"the worker fell silent in each of {job.losses} tries to run this case"
                job.attempts.append(
                    Attempt(batch.unit, Finding(Outcome.CRASH, message), finished=time.time())
                )
                yield self._finished(batch.queue, job)
        batch.queue.backlog.put_back(again)

    def _finished(self, queue: WorkQueue, job: Job) -> Result:
        queue.backlog.unfinished -= 1
        target = queue.backlog.target.number
        passed_before = partial(self._passed_before, job, target)
        result = judge(job.case, target, job.attempts, queue.part.request.allow_unimplemented, passed_before)
        result = as_expected(result, queue.expected_of(result.unit)) if queue.expectations else result
        if self._against and result.verdict.is_red:
            return excused_by(result, self._against.failures(job.case.id, result.unit.facts.model))
        return result

    def _passed_before(self, job: Job, target: int) -> bool:
        if self._against:
            return self._against.passed(job.case.id, job.attempts[0].unit.facts.model)
        return self._previous.passed(job.case.id, target)


def _idle_units(queue: WorkQueue) -> set[Unit]:
    return {unit for unit, beat in queue.usable if beat.state is UnitState.IDLE and beat.seconds > 1}


def _attempt(unit: Unit, report: Report, earlier: Sequence[Attempt]) -> Attempt:
    """Make an attempt from a report. If a case keeps bringing its unit down, the failure counts."""
    finding, void = report.finding, report.void
    if void and (voids := 1 + sum(bool(attempt.void) for attempt in earlier)) >= _MOST_VOIDS:
        message = f"{finding.message}\nit went so in {voids} tries; in the last, {void}"
        finding, void = replace(finding, message=message), ""
    return Attempt(unit, finding, report.seconds, report.evidence, void, time.time())
