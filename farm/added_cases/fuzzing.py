"""Runs drawn cases for a length of time, and shrinks each distinct failure."""

import json
import logging
import secrets
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from msgspec.structs import replace

from farm import output_files
from farm.added_cases.additions import Additions
from farm.added_cases.case_facts import work_of
from farm.added_cases.drawing import Drawing, starting_cases
from farm.config.durations import seconds_in
from farm.history.tuning_store import tunings_of
from farm.model.records import Result, Run
from farm.printable import counted
from farm.runs.launcher import Launcher, new_run
from farm.runs.scratch import Interrupted, run_cases, with_scratch_history
from farm.scheduler.case_list import CaseList
from farm.scheduler.workload import Workload
from farm.triage.failing_case import FailingCase
from farm.triage.minimal_case import minimize
from farm.triage.shrinker import symptom
from kernels.errors import FarmError
from kernels.tomlfile import FORMAT
from suites.catalog import parse_case
from suites.model.case import Case, Entry, Outcome
from suites.model.data_sets import EVERY, HARD

_FIRST_ROUND = 16  # Cases.
_ROUND_SECONDS = 15.0
_REPORT_SECONDS = 60.0
_log = logging.getLogger(__name__)


def fuzzed(launcher: Launcher, run: Run, workloads: Sequence[Workload], file: Path) -> Additions:
    """All the run's workloads. One that fuzzes gives way to its failures and a pass of each operation."""
    additions, failures = Additions(), list[FailingCase]()
    for workload in workloads:
        if not workload.request.fuzz:
            additions.workloads.append(workload)
            continue
        output_files.check_writable(file)
        search = _Search(launcher, run, workload)
        try:
            with with_scratch_history(launcher) as scratch:
                search.run(scratch)
        except FarmError as error:
            additions.gaps.append(f"fuzzing stopped early, since {error}")
        finally:
            if failures := failures + search.failures:
                output_files.write(file, _plan_lines(failures))
        additions.add(search.request, search.context, [Entry(case) for case in search.passes.values()])
        for failing in search.failures:
            additions.add(failing.request, failing.context, [Entry(parse_case(failing.case_id))])
        additions.remarks.append(search.report())
        additions.gaps += search.gaps
    if failures:
        additions.remarks.append(f"`clfarm run {file}` runs what fuzzing found")
    if not additions.workloads:
        raise FarmError("; ".join(additions.remarks + additions.gaps))
    return additions


class _Search:
    def __init__(self, launcher: Launcher, run: Run, workload: Workload) -> None:
        request, context, cases = workload
        assert request.fuzz and isinstance(cases, CaseList)
        starts = starting_cases(cases.cases(), context, request.op)
        units = launcher.assign_targets(replace(run, parts=new_run(request, None, [workload]).parts)).units
        # Building a drawn case's program takes far longer than every set of data does.
        data = EVERY if request.data == HARD else request.data
        self.request = replace(request, fuzz=None, op=(), seed=None, data=data)
        self.context = replace(context, data=data).with_tunings(
            tunings_of(units, launcher.server if run.farm else None)
        )
        self._seed = secrets.randbelow(1 << 30) if request.seed is None else request.seed
        devices = list({unit.twin_key: unit.facts for unit in units}.values())
        self._drawn = iter(Drawing(starts, self.context, devices, self._seed))
        self._reason_to_stop = partial(launcher.reason_to_stop, run)
        self._seconds, self._started = seconds_in(request.fuzz, "fuzz"), time.monotonic()
        self._tried, self._outcomes, self._symptoms = 0, Counter[str](), set[object]()
        self.passes: dict[str, Case] = {}  # The first of each operation.
        self.failures: list[FailingCase] = []
        self.gaps: list[str] = []

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def run(self, launcher: Launcher) -> None:
        size, reported = _FIRST_ROUND, 0.0
        while self._elapsed < self._seconds or not self._tried:
            if reason := self._reason_to_stop():
                raise Interrupted(reason)
            before = self._elapsed
            if not (drawn := list(islice(self._drawn, size))):
                return
            failures = self._round(launcher, drawn)
            rate = len(drawn) / (self._elapsed - before)
            for failure in failures:
                self._shrink(launcher, failure)
            size = max(1, min(4 * size, round(rate * min(_ROUND_SECONDS, self._seconds - self._elapsed))))
            if self._elapsed - reported >= _REPORT_SECONDS and self._elapsed < self._seconds:
                reported = self._elapsed
                _log.info("%s", self.report())

    def _round(self, launcher: Launcher, drawn: Sequence[tuple[str, Case]]) -> list[Result]:
        """Gives the failures, the smallest first."""
        # A retry would turn a failure that comes now and then into a pass.
        request = replace(self.request, retries=0)
        results = run_cases(launcher, request, self.context, [case.id for _, case in drawn], None)[1]
        self._tried += len(drawn)
        findings = (result.finding for result in results)
        self._outcomes.update("inconclusive" if each.is_inconclusive else each.outcome for each in findings)
        failures = [result for result in results if result.has_failed and not result.finding.is_inconclusive]
        passed = {result.case.number for result in results if result.finding.outcome is Outcome.PASS}
        for number in sorted(passed - {failure.case.number for failure in failures}):
            self.passes.setdefault(*drawn[number])
        return sorted(failures, key=lambda failure: work_of(drawn[failure.case.number][1], self.context))

    def _shrink(self, launcher: Launcher, failure: Result) -> None:
        finding = failure.finding
        if (
            kind := (symptom(finding), finding.failed_on, finding.kernel or failure.case.suite)
        ) in self._symptoms:
            return
        self._symptoms.add(kind)
        _log.info("shrinking %s, a %s on %s", failure.case.id, finding.outcome, failure.unit.id)
        self.failures.append(
            failing := FailingCase(failure.case.id, self.request, self.context).like(failure)
        )
        try:
            minimal = minimize(failing.on(failure.unit.id), launcher, with_neighbour=False)
        except Interrupted:
            raise
        except FarmError:
            said = finding.message.partition("\n")[0]
            self.gaps.append(f"{failure.case.id} failed on {failure.unit.id} once, and not again: {said}")
        else:
            self.failures[-1] = failing._replace(case_id=minimal.smallest.case.id)

    def report(self) -> str:
        results = ", ".join(f"{count:,} {outcome}" for outcome, count in self._outcomes.most_common())
        return (
            f"fuzzing with --seed {self._seed} tried {counted(self._tried, 'case')} in {self._elapsed:.0f} s "
            f"({results or 'no results'}), and found {counted(len(self.failures), 'distinct failure')}"
        )


def _plan_lines(failures: Sequence[FailingCase]) -> Iterator[str]:
    yield f"# The smallest case of each failure that `clfarm fuzz` found.\nformat = {FORMAT}\n"
    for failing in failures:
        request = failing.request
        table = {
            "case": [failing.case_id],
            "sources": [path for name, path in request.tests.items() if f"/{name}/" in failing.case_id],
            "kernels": request.kernels,
            "kernel": request.kernel,
            "build_options": request.build_options,
            "data": request.data,
        }
        yield "\n[[run]]\n"
        yield from (
            f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in table.items() if value
        )
