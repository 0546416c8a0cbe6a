"""Shrinks a failing case on the unit where it fails, for `clfarm shrink`."""

from collections.abc import Sequence
from typing import NamedTuple

from farm.model.records import Result, Run
from farm.runs.launcher import Launcher
from farm.triage.failing_case import FailingCase
from farm.triage.shrinker import Shrinker, TriedCase
from kernels.errors import InputError
from suites.catalog import needs_data, parse_case
from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Case, Finding, Sized


class MinimalCase(NamedTuple):
    smallest: TriedCase
    neighbour: TriedCase | None
    tried: int
    run: Run  # The run that gave `result`.
    result: Result  # The result of the smallest case.


def sized_case(case_id: str) -> Sized:
    if needs_data(case_id):
        raise InputError(
            f"{case_id} has no sizes to shrink, since its numbers are written out; "
            "`clfarm repro` singles out the operation at fault"
        )
    if not isinstance(case := parse_case(case_id), Sized):
        raise InputError(f"{case_id} has no sizes to shrink")
    return case


def minimize(failing: FailingCase, launcher: Launcher, with_neighbour: bool = True) -> MinimalCase:
    case, failing = sized_case(failing.case_id), failing.plain()
    run, failure = failing.failure(launcher)
    failing = failing.on(failure.unit.id).like(failure)
    known = {case.resized(case.sizes()).id: (run, failure)}

    def findings(cases: Sequence[Case]) -> list[Finding]:
        run, results = failing.tried(launcher, [case.id for case in cases])
        known.update({result.case.id: (run, result) for result in results if result.case.id not in known})
        return [result.finding for result in results]

    domains = case.domains(failing.context) if isinstance(case, KernelTestCase) else None
    shrinker = Shrinker(case, failure.finding, findings, domains)
    shrinker.shrink()
    neighbour = shrinker.passing_neighbour() if with_neighbour else None
    return MinimalCase(shrinker.smallest, neighbour, shrinker.tried, *known[shrinker.smallest.case.id])
