"""Pure functions that turn attempts into a verdict, and verdicts into an exit status."""

from collections.abc import Callable, Sequence
from enum import IntEnum

from msgspec.structs import replace

from farm.model.records import Attempt, PlannedCase, Result, Verdict
from suites.model.case import Finding, Outcome
from suites.model.diagnosis import Pattern
from suites.model.expectations import Expected, Line
from suites.programs.messages import signature
from workers.protocol import FAILURES

_PASS, _OK = Outcome.PASS, Verdict.OK  # Python 3.11 is slow to look them up.
# deqp-runner's words. It has none for `error` and `unimplemented`, which are thus a Fail there.
_BASELINE_STATUSES = {
    **dict.fromkeys((Outcome.FAIL, Outcome.ERROR, Outcome.UNIMPLEMENTED), "Fail"),
    Outcome.CRASH: "Crash",
    Outcome.TIMEOUT: "Timeout",
}
_GRAVE_PATTERNS = (Pattern.OUTSIDE_BUFFER, Pattern.NEVER_WRITTEN, Pattern.NAN_OR_INF)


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


def how_it_fails(result: Result) -> str:
    """What a baseline keeps beside `Fail`. Finer patterns come and go with the data and with races."""

    def way(finding: Finding) -> str:
        if finding.outcome is not Outcome.FAIL:
            return finding.outcome
        pattern = finding.diagnosis and finding.diagnosis.pattern
        return pattern if pattern and pattern in _GRAVE_PATTERNS else "wrong"

    findings = (attempt.finding for attempt in result.attempts if not attempt.void)
    return "+".join(sorted({way(each) for each in findings if baseline_status(each.outcome) == "Fail"}))


def as_expected(result: Result, expected: Expected) -> Result:
    """Adjust a verdict for a model's baseline and flake list."""
    outcomes, listed = set(result.outcomes), expected.failure(result.case.id)
    if Outcome.SKIPPED in outcomes or result.verdict is Verdict.LOST_SUPPORT:
        return result
    if listed and _fails_as(result, listed):
        return _known(result, Verdict.EXPECTED_FAILURE, listed)
    may_be_flake = outcomes & FAILURES or (listed and Outcome.PASS in outcomes)
    if may_be_flake and (flake := expected.flake(result.case.id)):
        return _known(result, Verdict.KNOWN_FLAKE, flake)
    if listed and result.verdict is not Verdict.FLAKY:
        return _known(
            result, Verdict.FIXED if outcomes == {Outcome.PASS} else Verdict.CHANGED_FAILURE, listed
        )
    return result


def _fails_as(result: Result, listed: Line) -> bool:
    how = how_it_fails(result)
    # Without protected pages, an access far outside a buffer is a crash. A baseline may have it as one.
    if listed.status == "Crash" and set(result.outcomes) == {Outcome.FAIL}:
        return how == Pattern.OUTSIDE_BUFFER
    return set(map(baseline_status, result.outcomes)) == {listed.status} and listed.known.allows(how)


def _known(result: Result, verdict: Verdict, line: Line) -> Result:
    attempts = list(result.attempts)
    attempts[result.decisive] = replace(result.attempt, finding=replace(result.finding, known=line.known))
    return replace(result, verdict=verdict, attempts=tuple(attempts))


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
