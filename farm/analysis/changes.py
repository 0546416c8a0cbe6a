"""Classifies the change between two results. It uses outcomes, so that no baseline can hide a change."""

from enum import StrEnum

from farm.history.columns import ResultState
from farm.model.records import Verdict
from suites.model.case import Outcome
from workers.protocol import FAILURES


class ChangeKind(StrEnum):
    """The members are ordered from the worst change to the best."""

    NEW_FAILURE = "new_failure"
    WORSE_FAILURE = "worse_failure"
    LOST_SUPPORT = "lost_support"
    SLOWER = "slower"
    CHANGED_FAILURE = "changed_failure"
    KNOWN_FLAKE = "known_flake"
    SKIPPED = "skipped"
    CHANGED_BITS = "changed_bits"  # Of a case that passes on both sides.
    FIXED = "fixed"
    GAINED_SUPPORT = "gained_support"
    FASTER = "faster"

    @property
    def is_worse(self) -> bool:
        return self in _WORSE

    @property
    def is_better(self) -> bool:
        return self in (ChangeKind.FIXED, ChangeKind.GAINED_SUPPORT, ChangeKind.FASTER)


_WORSE = {ChangeKind.NEW_FAILURE, ChangeKind.WORSE_FAILURE, ChangeKind.LOST_SUPPORT, ChangeKind.SLOWER}


def ran(state: ResultState) -> bool:
    return state.outcome is Outcome.PASS or state.outcome in FAILURES


def word_for(state: ResultState) -> str:
    return state.verdict if state.verdict is Verdict.FLAKY else state.outcome


def _severity(state: ResultState) -> int:
    if state.verdict is Verdict.FLAKY:
        return 0
    return 2 if state.outcome in (Outcome.CRASH, Outcome.TIMEOUT) else 1


def kind_of(before: ResultState, after: ResultState) -> ChangeKind | None:
    failed, fails = before.outcome in FAILURES, after.outcome in FAILURES
    if word_for(before) == word_for(after):
        return None
    if after.outcome is Outcome.SKIPPED:
        return ChangeKind.SKIPPED if ran(before) else None
    if after.verdict is Verdict.KNOWN_FLAKE or (before.verdict is Verdict.KNOWN_FLAKE and not fails):
        return ChangeKind.KNOWN_FLAKE
    if failed and fails:
        is_worse = _severity(after) > _severity(before)
        return ChangeKind.WORSE_FAILURE if is_worse else ChangeKind.CHANGED_FAILURE
    if fails:
        return ChangeKind.NEW_FAILURE
    if after.outcome is Outcome.PASS:
        if failed:
            return ChangeKind.FIXED
        return None if before.outcome is Outcome.SKIPPED else ChangeKind.GAINED_SUPPORT
    if before.outcome is Outcome.PASS:
        return ChangeKind.LOST_SUPPORT
    return ChangeKind.CHANGED_FAILURE if failed else None
