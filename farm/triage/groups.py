"""Sorts a run's failures into groups that are likely to have one cause each."""

import itertools
import random
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from farm.history import History
from farm.history.columns import Columns
from farm.model.records import EXCUSED_VERDICTS, Result, Run, Verdict
from farm.triage.blame import OUTDATED_BASELINE, Blame, Culprit, blame
from farm.triage.traits import separation, traits_of
from suites.kernel_tests.case import is_test
from suites.model.case import Outcome
from suites.model.expectations import KnownFailure
from suites.programs.messages import signature
from workers.protocol import Unit

_SAMPLE = 500  # Cases on each side, when looking for what they share.
# Where every case of a kernel fails on a unit, its twins need not have run the very same ones.
_FEWEST_FOR_ALL = 3


class Origin(NamedTuple):
    first: str  # The id of the first run that showed a group.
    last_good: str | None  # None for a fix, and where history has no pass before that.
    changes: tuple[str, ...]  # Between the two, or between a fix and the last failure.
    diff: tuple[str, ...] = ()  # Of the kernel's source, likewise.


@dataclass(slots=True)
class Group:
    kernel: str | None
    pattern: str  # That of its mismatch, or else its outcome or verdict.
    message: str | None = None  # What a program's failures have in common, or the line of a test's errors.
    failed_on: str | None = None  # The hard set, if its cases pass on the usual data.
    results: list[Result] = field(default_factory=list)
    blame: Blame = field(init=False)
    shared: str | None = None
    origin: Origin | None = None

    @property
    def cases(self) -> list[str]:
        return list(dict.fromkeys(result.case.id for result in self.results))

    @property
    def units(self) -> list[Unit]:
        return sorted({result.unit for result in self.results}, key=lambda unit: unit.id)

    @property
    def reasons(self) -> list[KnownFailure]:
        """What a baseline gives for those of its cases that it lists."""
        return list(dict.fromkeys(known.reason for result in self.results if (known := result.finding.known)))

    @property
    def is_fix(self) -> bool:
        """Its cases pass, and are red only because a baseline lists them."""
        return self.pattern == Verdict.FIXED

    @property
    def is_intermittent(self) -> bool:
        return any(result.verdict is Verdict.FLAKY for result in self.results)


class KnownGroup(NamedTuple):
    """Excused results with one reason."""

    reason: KnownFailure
    results: list[Result]


def known_groups(run: Run, history: History) -> list[KnownGroup]:
    """The largest first."""
    groups: dict[KnownFailure, KnownGroup] = {}
    for result in history.results_with(run, EXCUSED_VERDICTS):
        reason = (result.finding.known or KnownFailure()).reason
        groups.setdefault(reason, KnownGroup(reason, [])).results.append(result)
    return sorted(groups.values(), key=lambda group: -len(group.results))


def results_by_number(red: Iterable[Group], known: Iterable[KnownGroup]) -> dict[int, list[Result]]:
    """As triage numbers its groups: the known ones follow the red."""
    return dict(enumerate([*(group.results for group in red), *(group.results for group in known)], 1))


def pattern_of(result: Result) -> str:
    finding = result.finding
    if finding.diagnosis:
        return finding.diagnosis.pattern
    is_about_baseline = result.verdict in (Verdict.FIXED, Verdict.CHANGED_FAILURE, Verdict.LOST_SUPPORT)
    return result.verdict if is_about_baseline else finding.outcome


class GroupKey(NamedTuple):
    """What the results of one group have in common."""

    kernel: str | None
    pattern: str
    message: str | None = None
    failed_on: str | None = None


def key_of(result: Result) -> GroupKey:
    finding = result.finding
    if finding.build:
        return GroupKey(None, pattern_of(result), signature(finding.message))
    if finding.outcome is Outcome.ERROR and is_test(result.case.id):  # Each mistake names its line first.
        return GroupKey(
            finding.kernel, pattern_of(result), finding.message.partition(": ")[0], finding.failed_on
        )
    return GroupKey(finding.kernel, pattern_of(result), None, finding.failed_on)


def groups_of(red_results: Iterable[Result], columns: Columns) -> list[Group]:
    """Return the groups of a run's red results, the largest first."""
    groups: dict[GroupKey, Group] = {}
    for result in red_results:
        key = key_of(result)
        groups.setdefault(key, Group(*key)).results.append(result)
    if not groups:
        return []

    # By kernel and hard set. A case that did not get a set says nothing about a failure on it.
    passed = {(group.kernel, group.failed_on): dict[Unit, set[int]]() for group in groups.values()}
    for unit, ran, numbers in columns.executions():
        if ran.outcome is Outcome.PASS:
            kernels = (None,) if ran.build else (ran.kernel, *ran.also_passed)
            for tried in passed.keys() & itertools.product(kernels, (None, *ran.hard_sets)):
                passed[tried].setdefault(unit, set()).update(numbers)
    for group in groups.values():
        _examine(group, passed[group.kernel, group.failed_on], columns)
    return sorted(groups.values(), key=lambda group: -len(group.results))


def _examine(group: Group, passed: dict[Unit, set[int]], columns: Columns) -> None:
    if group.is_fix:
        group.blame = OUTDATED_BASELINE
        return
    if group.kernel is None and group.pattern == Outcome.ERROR and is_test(group.results[0].case.id):
        group.blame = Blame(Culprit.UNKNOWN, "the test ends in an error before any kernel runs")
        return
    cases, failing = {result.case.number for result in group.results}, group.units
    fine_there = set[int]().union(*(passed.get(unit, ()) for unit in failing))
    fine_there -= cases
    fails_all = not fine_there and len(cases) >= _FEWEST_FOR_ALL
    comparable = [unit for unit, numbers in passed.items() if fails_all or numbers & cases]
    group.blame = blame(failing, [unit for unit in comparable if unit not in failing])
    if not group.is_intermittent:
        samples = (columns.ids_of(_sample(numbers)) for numbers in (cases, fine_there))
        group.shared = separation(*([traits_of(case) for case in ids] for ids in samples))


def _sample(numbers: set[int]) -> list[int]:
    """Draw a random sample, since every n-th case of a product of options may share an option."""
    return sorted(random.Random(0).sample(sorted(numbers), min(len(numbers), _SAMPLE)))
