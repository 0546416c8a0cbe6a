"""`clfarm shrink` on a farm: where a case fails, and what is left of it when it has shrunk."""

from collections.abc import Sequence
from typing import NamedTuple

from farm.records import Result, Run
from farm.triage.laboratory import Trying
from farm.triage.shrinking import Found, Shrinker
from farm.triage.subject import Subject
from kernels.errors import InputError
from suites.catalog import needs_data, parse_case
from suites.model.case import Case, Finding, Sized


class Reduction(NamedTuple):
    smallest: Found
    neighbour: Found | None
    tried: int
    run: Run  # That gave the next.
    result: Result  # Of the smallest.


def sized_case(case_id: str) -> Sized:
    if needs_data(case_id):
        raise InputError(
            f"{case_id} has no sizes to shrink, since its numbers are written out; "
            "`clfarm repro` singles out the operation at fault"
        )
    if not isinstance(case := parse_case(case_id), Sized):
        raise InputError(f"{case_id} has no sizes to shrink")
    return case


def reduce(subject: Subject, attempt: Trying) -> Reduction:
    case, subject = sized_case(subject.case_id), subject.plain()
    run, failure = subject.failure(attempt)
    subject = subject.on(failure.unit.id).like(failure)
    known = {case.resized(case.sizes()).id: (run, failure)}

    def findings(cases: Sequence[Case]) -> list[Finding]:
        run, results = subject.tried(attempt, [one.id for one in cases])
        known.update({result.case.id: (run, result) for result in results if result.case.id not in known})
        return [result.finding for result in results]

    shrinker = Shrinker(case, failure.finding, findings)
    shrinker.shrink()
    neighbour = shrinker.passing_neighbour()
    return Reduction(shrinker.smallest, neighbour, shrinker.tried, *known[shrinker.smallest.case.id])
