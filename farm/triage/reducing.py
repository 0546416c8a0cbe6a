"""`clfarm shrink` on a farm: where a case fails, and what is left of it when it has shrunk."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from farm.history import History
from farm.records import Result, Run
from farm.request import Request, Spread
from farm.triage.laboratory import Trying
from farm.triage.shrinking import Found, Shrinker
from kernels.errors import FarmError, InputError
from suites.case import Case, Finding, Sized, without_ordinal
from suites.catalog import needs_data, parse_case
from suites.context import Context, Mode
from workers.protocol import FAILURES


class Reduction(NamedTuple):
    smallest: Found
    neighbour: Found | None
    tried: int
    run: Run  # That gave the next.
    result: Result  # Of the smallest.


def sized_case(case_id: str) -> Sized:
    case = None if needs_data(case_id) else parse_case(case_id)
    if not isinstance(case, Sized):
        raise InputError(f"{case_id} has no sizes to shrink; benchdnn's and the selector's cases have")
    return case


def setting_of(case_id: str, run: Run, history: History) -> tuple[Request, Context] | None:
    """The options with which the case failed in the run, on the units where it did."""
    failures = [
        result
        for result in history.results(run)
        if without_ordinal(result.case.id) == case_id and result.finding.outcome in FAILURES
    ]
    if not failures:
        return None
    part = run.part_of(failures[0].case)
    context = history.context_of(part)
    return replace(part.request, within=tuple(dict.fromkeys(one.unit.id for one in failures))), context


def reduce(case: Sized, case_id: str, request: Request, context: Context, attempt: Trying) -> Reduction:
    request = replace(request, spread=Spread.UNIT, require={}, retries=0, expect=None)
    context = replace(context, skips=(), check_skips=False, expectations=())
    run, results = attempt(request, context, [case_id])
    if not (failure := next((one for one in results if one.finding.outcome in FAILURES), None)):
        seen = ", ".join(f"{one.finding.outcome} on {one.unit.id}" for one in results)
        raise FarmError(f"{case_id} does not fail ({seen}); if it fails only now and then, give --repeat")

    # Or a smaller case would go to another kernel.
    kernel = next((one.name for one in context.kernels() if one.name == failure.finding.kernel), None)
    request = replace(request, within=(failure.unit.id,), kernel=kernel, mode=Mode.CHECK)
    context = replace(context, kernel=kernel, mode=Mode.CHECK)
    known = {case.resized(case.sizes()).id: (run, failure)}

    def findings(cases: Sequence[Case]) -> list[Finding]:
        run, results = attempt(request, context, [one.id for one in cases])
        known.update({result.case.id: (run, result) for result in results if result.case.id not in known})
        return [result.finding for result in results]

    shrinker = Shrinker(case, failure.finding, findings)
    shrinker.shrink()
    neighbour = shrinker.passing_neighbour()
    return Reduction(shrinker.smallest, neighbour, shrinker.tried, *known[shrinker.smallest.case.id])
