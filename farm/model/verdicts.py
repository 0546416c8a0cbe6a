"""Pure functions that turn attempts into a verdict, and verdicts into an exit status."""

from collections.abc import Callable, Sequence
from enum import IntEnum

from msgspec.structs import replace

from farm.model.records import Attempt, PlannedCase, Result, Verdict
from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Pattern
from suites.model.expectations import Expected
from suites.programs.messages import signature
from workers.protocol import FAILURES

_PASS, _OK = Outcome.PASS, Verdict.OK  # Python 3.11 is slow to look them up.
# deqp-runner's words. It has none for `error` and `unimplemented`, which are thus a Fail there.
_BASELINE_STATUSES = {
    **dict.fromkeys((Outcome.FAIL, Outcome.ERROR, Outcome.UNIMPLEMENTED), "Fail"),
    Outcome.CRASH: "Crash",
    Outcome.TIMEOUT: "Timeout",
}


class Status(IntEnum):
    GREEN = 0
    RED = 1
    BAD_INPUT = 2
    INCOMPLETE = 3


def _is_one_pass(attempts: Sequence[Attempt]) -> bool:
    """Nearly every result is a single pass, so that case is worth a short cut."""
    return len(attempts) == 1 and attempts[0].finding.outcome is _PASS and not attempts[0].void


def wants_another(attempts: Sequence[Attempt], repeat: int, retries: int) -> bool:
    if _is_one_pass(attempts):
        return repeat > 1
    outcomes = [attempt.finding.outcome for attempt in attempts if not attempt.void]
    if attempts[-1].void:
        return True
    if outcomes[-1] is not Outcome.PASS and outcomes[-1] not in FAILURES:
        return False
    return len(outcomes) < repeat + (0 if Outcome.PASS in outcomes else retries)


def judge(
    case: PlannedCase,
    target: int,
    attempts: Sequence[Attempt],
    allow_unimplemented: bool,
    passed_before: Callable[[], bool] = lambda: False,
) -> Result:
    """Give a case its verdict. The first failure decides, whatever later attempts did."""
    if _is_one_pass(attempts):
        return Result(case, target, _OK, tuple(attempts), 0)
    outcomes = {index: attempt.finding.outcome for index, attempt in enumerate(attempts) if not attempt.void}
    decisive = next((index for index, outcome in outcomes.items() if outcome in FAILURES), min(outcomes))
    if (outcome := outcomes[decisive]) in FAILURES:
        verdict = Verdict.FLAKY if Outcome.PASS in outcomes.values() else Verdict.NEW_FAILURE
    elif outcome is Outcome.UNIMPLEMENTED and not (allow_unimplemented or case.allow_unimplemented):
        verdict = Verdict.NEW_FAILURE
    elif outcome is Outcome.UNSUPPORTED and passed_before():
        verdict = Verdict.LOST_SUPPORT
    else:
        verdict = Verdict.OK
    return Result(case, target, verdict, tuple(attempts), decisive)


def baseline_status(outcome: Outcome) -> str | None:
    """Return the word that a baseline uses for a failing outcome."""
    return _BASELINE_STATUSES.get(outcome)


def as_expected(result: Result, expected: Expected) -> Result:
    """Adjust a verdict for a model's baseline and flake list."""
    outcomes = set(result.outcomes)
    listed, verdict = expected.status(result.case.id), result.verdict
    if Outcome.SKIPPED in outcomes or verdict is Verdict.LOST_SUPPORT:
        return result
    # Without protected pages, an access far outside a buffer is a crash. A baseline may have it as one.
    is_stray = (
        outcomes == {Outcome.FAIL} and (d := result.finding.diagnosis) and d.pattern is Pattern.OUTSIDE_BUFFER
    )
    if listed and (set(map(baseline_status, outcomes)) == {listed} or (listed == "Crash" and is_stray)):
        verdict = Verdict.EXPECTED_FAILURE
    elif expected.is_flaky(result.case.id) and (outcomes & FAILURES or (listed and Outcome.PASS in outcomes)):
        verdict = Verdict.KNOWN_FLAKE
    elif listed and verdict is not Verdict.FLAKY:
        verdict = Verdict.FIXED if outcomes == {Outcome.PASS} else Verdict.CHANGED_FAILURE
    return replace(result, verdict=verdict)


def symptom(finding: Finding) -> tuple[object, ...]:
    """Two failures with the same symptom fail in the same way. A message's numbers do not count."""
    is_told_by_message = finding.build or finding.outcome is Outcome.ERROR
    pattern = finding.diagnosis and finding.diagnosis.pattern
    return finding.outcome, pattern, finding.failed_on, is_told_by_message and signature(finding.message)


def excused_by(result: Result, earlier: Sequence[Result]) -> Result:
    """Adjust a red verdict for the same case's failures in the run of `--against`.

    A fix is green. A flake excuses only a flake, since to fail every time is worse.
    """
    if result.verdict is Verdict.FIXED:
        has_failed = any(each.finding.outcome is not Outcome.PASS for each in earlier)
        return replace(result, verdict=Verdict.OK) if has_failed else result
    alike = [each for each in earlier if Outcome.PASS in result.outcomes or Outcome.PASS not in each.outcomes]
    is_known = _symptoms([result]) <= _symptoms(alike)
    return replace(result, verdict=Verdict.EXPECTED_FAILURE) if is_known else result


def _symptoms(results: Sequence[Result]) -> set[tuple[object, ...]]:
    findings = (attempt.finding for result in results for attempt in result.attempts if not attempt.void)
    return {symptom(finding) for finding in findings if finding.outcome is not Outcome.PASS}


def exit_status(red: int, ran: int, complete: bool) -> Status:
    """Any red verdict makes a run red. To be green it must be complete, and a case must have run."""
    if red:
        return Status.RED
    return Status.GREEN if complete and ran else Status.INCOMPLETE
