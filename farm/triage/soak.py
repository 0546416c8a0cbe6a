"""Keeps units busy with cases that are known to pass, and counts where their results change."""

import time
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm.analysis.steadiness import Steadiness
from farm.model.records import PlannedCase, Result
from farm.model.request import Spread
from farm.model.verdicts import Status, exit_status
from farm.printable import counted
from farm.runs.launcher import DEADLINE_REACHED, Launcher, new_run
from farm.runs.scratch import with_scratch_history
from farm.scheduler.case_list import DigestCounter
from farm.scheduler.workload import FixedCases, Workload
from suites.model.case import Outcome
from workers.protocol import FAILURES, Unit

_ROUND_SECONDS = 10.0  # Units wait for the slowest at the end of each round.


class UnitSoak(NamedTuple):
    unit: Unit
    results: int
    mismatches: int  # Passes with other bits, of kernels that are steady elsewhere.
    failures: int

    @property
    def rate(self) -> float:
        return (self.mismatches + self.failures) / max(1, self.results)


class Soak:
    def __init__(self, workloads: Sequence[Workload], seconds: float) -> None:
        self._workloads, seen = workloads, DigestCounter()
        self._cases = [list(workload.cases.numbered(seen)) for workload in workloads]
        self._deadline, self._steadiness = time.time() + seconds, Steadiness()
        self._results: Counter[Unit] = Counter()
        self._passed: set[str] = set()  # On any unit. Only these cases are known, and so count.
        self._failed: Counter[tuple[Unit, str]] = Counter()
        self._messages: dict[tuple[Unit, str], str] = {}
        self._absent: dict[str, str] = {}
        self.gaps: list[str] = []

    def run(self, launcher: Launcher) -> None:
        """Until its time is up, or it is stopped."""
        repeat = 1
        while not self.gaps and any(self._cases) and (started := time.time()) < self._deadline:
            with with_scratch_history(launcher) as scratch:
                self._round(scratch, repeat)
            self._cases = [[case for case in cases if case.id in self._passed] for cases in self._cases]
            seconds = min(_ROUND_SECONDS, self._deadline - time.time())
            repeat = max(1, min(4 * repeat, int(repeat * seconds / (time.time() - started))))
        self._steadiness.settle()
        if not any(self._steadiness.records.values()):
            self.gaps.append(
                "no case passed twice, so nothing could be compared; give a longer --for, or fewer cases"
            )

    def _round(self, launcher: Launcher, repeat: int) -> None:
        def once_more(workload: Workload, cases: list[PlannedCase]) -> Workload:
            request = replace(workload.request, spread=Spread.UNIT, repeat=repeat, retries=0)
            return Workload(request, workload.context, FixedCases(cases))

        workloads = [once_more(*pair) for pair in zip(self._workloads, self._cases, strict=True) if pair[1]]
        run = new_run(workloads[0].request, launcher.address, workloads)
        run = launcher.begin(replace(run, is_soak=True, deadline=self._deadline), workloads)
        run = launcher.coordinate(run).run
        for result in launcher.history.results(run):
            self._add(result)
        self._absent |= run.absent
        self.gaps += [gap for gap in run.gaps if gap != DEADLINE_REACHED]

    def _add(self, result: Result) -> None:
        self._steadiness.add(result)
        for attempt in result.attempts:
            finding, key = attempt.finding, (attempt.unit, result.case.id)
            if finding.outcome is Outcome.PASS:
                self._passed.add(result.case.id)
                self._results[attempt.unit] += 1
            elif finding.outcome in FAILURES:
                self._failed[key] += 1
                self._messages.setdefault(key, f"{finding.outcome}: {finding.message}".splitlines()[0])

    @property
    def units(self) -> list[UnitSoak]:
        mismatches, failures = Counter[Unit](), Counter[Unit]()
        for suspect in self._steadiness.suspects():
            mismatches[suspect.unit] += suspect.record.mismatches
        for (unit, case), count in self._failed.items():
            failures[unit] += count if case in self._passed else 0
        results = self._results + failures
        units = sorted(results, key=lambda unit: unit.id)
        return [UnitSoak(unit, results[unit], mismatches[unit], failures[unit]) for unit in units]

    @property
    def remarks(self) -> list[str]:
        firsts = {
            unit: (case, said)
            for (unit, case), said in reversed(self._messages.items())
            if case in self._passed
        }
        remarks = [f"{unit.id} failed {case} with {said}" for unit, (case, said) in firsts.items()]
        remarks += self._steadiness.remarks()
        if unknown := {case for _, case in self._failed} - self._passed:
            remarks.append(
                f"{counted(len(unknown), 'case')} passed nowhere and did not count: {min(unknown)}"
            )
        return remarks + [f"{unit} was absent: {reason}" for unit, reason in self._absent.items()]

    @property
    def status(self) -> Status:
        return exit_status(sum(each.rate > 0 for each in self.units), len(self.units), not self.gaps)
