"""Tells a good revision from a bad one: by a failure, which may be rare, or by a time."""

import math
from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple

from farm.model.records import Attempt
from farm.model.verdicts import symptom
from kernels.errors import FarmError
from suites.model.case import Outcome
from workers.protocol import FAILURES

Tries = Callable[[int], list[Attempt]]  # Runs the case so many times at one revision.

_FIRST_TRIES, _MOST_TRIES, _ENOUGH_FAILURES = 8, 512, 4
_FEWEST_PASSES = 5  # Even of a failure that came every time, which may have been luck.
_MISSED = 0.001  # The chance that a bad revision passes every try.
_TIMINGS = 3
_RETIMINGS = 6  # Rounds, for a time that lies between the two ends.
_LEAST_SLOWDOWN = 1.2


class Judgement(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"


class Judged(NamedTuple):
    judgement: Judgement
    reason: str


def _described(attempt: Attempt) -> str:
    return f"{attempt.finding.outcome}: {attempt.finding.message}".partition("\n")[0].removesuffix(": ")


class FailureJudge:
    def __init__(self, first: list[Attempt], at_bad: Tries) -> None:
        """It measures how often the bad revision fails, beginning with the `first` attempts there."""
        attempts = list(first)
        while not _is_measured(attempts):
            attempts += at_bad(max(len(attempts), _FIRST_TRIES - len(attempts)))
        if not (failures := [each for each in attempts if each.finding.outcome in FAILURES]):
            seen = (
                f"{_described(attempts[0])} in {len(attempts)} tries"
                if attempts[1:]
                else _described(attempts[0])
            )
            raise FarmError(
                f"the case does not fail at the bad revision ({seen}); --mode perf bisects a slowdown"
            )
        self._symptoms = {symptom(each.finding) for each in failures}
        self.at_bad = Judged(
            Judgement.BAD, f"{_described(failures[0])} ({len(failures)} of {len(attempts)} tries)"
        )
        rate = len(failures) / len(attempts)
        # The true rate may well be half of that.
        self._passes = _FEWEST_PASSES if rate == 1 else math.ceil(math.log(_MISSED) / math.log1p(-rate / 2))

    def __call__(self, tries: Tries) -> Judged:
        passes = 0
        while passes < self._passes:
            for attempt in tries(min(self._passes - passes, 1 + 8 * passes)):
                if attempt.finding.outcome is not Outcome.PASS:
                    is_alike = symptom(attempt.finding) in self._symptoms
                    return Judged(Judgement.BAD if is_alike else Judgement.SKIPPED, _described(attempt))
                passes += 1
        return Judged(Judgement.GOOD, f"{passes} passes")


def _is_measured(attempts: list[Attempt]) -> bool:
    outcomes = [attempt.finding.outcome for attempt in attempts]
    if set(outcomes) == {Outcome.TIMEOUT} or not set(outcomes) & {Outcome.PASS, *FAILURES}:
        return True  # Another try would take long, or say the same.
    failures = sum(outcome in FAILURES for outcome in outcomes)
    return len(outcomes) >= _MOST_TRIES or (len(outcomes) >= _FIRST_TRIES and failures >= _ENOUGH_FAILURES)


class TimeJudge:
    """A disturbance only adds time. So the best of several counts, and a slow one is timed again."""

    def __init__(self, slow: float, fast: float) -> None:
        if slow < _LEAST_SLOWDOWN * fast:
            raise FarmError(f"the bad revision passes, and takes {slow / fast:.2f}x the time of the good one")
        self._fast, self._middle = fast, math.sqrt(slow * fast)
        self._nearly_slow = math.sqrt(slow * self._middle)

    def judged(self, time_us: float) -> Judged:
        reason = f"{time_us:,.1f} µs, {time_us / self._fast:.2f}x the good one's"
        return Judged(Judgement.BAD if time_us > self._middle else Judgement.GOOD, reason)

    def __call__(self, tries: Tries) -> Judged:
        best = _best(attempts := tries(_TIMINGS))
        for again in range(_RETIMINGS):
            if isinstance(best, Judged) or best <= self._middle or (again and best > self._nearly_slow):
                break
            best = _best(attempts := attempts + tries(2 * _TIMINGS))
        return best if isinstance(best, Judged) else self.judged(best)


def time_at(end: str, tries: Tries) -> float:
    if isinstance(best := _best(tries(2 * _TIMINGS)), Judged):
        raise FarmError(f"the case gives no time at the {end} revision ({best.reason})")
    return best


def _best(attempts: list[Attempt]) -> float | Judged:
    for attempt in attempts:
        if attempt.finding.outcome is not Outcome.PASS or not attempt.finding.timings:
            return Judged(Judgement.SKIPPED, _described(attempt))
    return min(attempt.finding.timings[0].median_us for attempt in attempts)
