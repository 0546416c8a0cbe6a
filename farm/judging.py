"""From attempts to a verdict, and from verdicts to an exit status. All pure."""

from collections.abc import Sequence
from enum import IntEnum

from farm.records import Attempt, PlannedCase, Result, Verdict
from suites.case import Outcome

# Something went wrong on the way, and might not a second time.
FAILURES = frozenset({Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT, Outcome.ERROR})


class Status(IntEnum):
    GREEN = 0
    RED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


def wants_another(attempts: Sequence[Attempt], repeat: int, retries: int) -> bool:
    outcomes = [attempt.finding.outcome for attempt in attempts]
    if outcomes[-1] is not Outcome.PASS and outcomes[-1] not in FAILURES:
        return False
    return len(outcomes) < repeat + (0 if Outcome.PASS in outcomes else retries)


def judge(case: PlannedCase, target: int, attempts: Sequence[Attempt], allow_unimplemented: bool) -> Result:
    """The first failure stands, whatever follows it."""
    outcomes = [attempt.finding.outcome for attempt in attempts]
    failed = next((index for index, outcome in enumerate(outcomes) if outcome in FAILURES), None)
    if failed is not None:
        verdict = Verdict.FLAKY if Outcome.PASS in outcomes else Verdict.NEW_FAILURE
    elif outcomes[0] is Outcome.UNIMPLEMENTED and not (allow_unimplemented or case.allow_unimplemented):
        verdict = Verdict.NEW_FAILURE
    else:
        verdict = Verdict.OK
    return Result(case, target, verdict, tuple(attempts), failed or 0)


def exit_status(red: int, passed: int, complete: bool) -> Status:
    """A red verdict is true however much is missing. Green needs all results, and a pass among them."""
    if red:
        return Status.RED
    return Status.GREEN if complete and passed else Status.INCOMPLETE
