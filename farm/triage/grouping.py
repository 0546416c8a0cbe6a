"""Sorts a run's failures into groups that are likely to have one cause each."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from farm.records import Result, Verdict
from farm.triage.blame import Blame, blame
from farm.triage.traits import separation, traits_of
from suites.case import Outcome
from suites.programs.messages import signature
from workers.protocol import Unit

_SAMPLE = 500  # Cases on each side, when looking for what they share.
# Where every case of a kernel fails on a unit, its twins need not have run the very same ones.
_FEWEST_FOR_ALL = 3


class Origin(NamedTuple):
    first: str  # The id of the first run that showed a group.
    last_good: str | None  # None where history has no pass before that.
    changes: tuple[str, ...]  # Between the two.


@dataclass(slots=True)
class Group:
    kernel: str | None
    pattern: str  # That of its mismatch, or else its outcome or verdict.
    message: str | None = None  # What a program's failures have in common.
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
    def is_intermittent(self) -> bool:
        return any(result.verdict is Verdict.FLAKY for result in self.results)


def pattern_of(result: Result) -> str:
    finding = result.finding
    if finding.diagnosis:
        return finding.diagnosis.pattern
    is_about_baseline = result.verdict in (Verdict.FIXED, Verdict.CHANGED_FAILURE, Verdict.LOST_SUPPORT)
    return result.verdict if is_about_baseline else finding.outcome


def key_of(result: Result) -> tuple[str | None, str, str | None]:
    """What the results of one group share."""
    finding = result.finding
    if finding.build:
        return None, pattern_of(result), signature(finding.message)
    return finding.kernel, pattern_of(result), None


def groups_of(results: Callable[[bool], Iterable[Result]]) -> list[Group]:
    """The largest first. `results` gives a run's results: the red ones alone, or all."""
    groups: dict[tuple[str | None, str, str | None], Group] = {}
    for result in results(True):
        key = key_of(result)
        groups.setdefault(key, Group(*key)).results.append(result)

    kernels = {group.kernel for group in groups.values()}
    passed: defaultdict[tuple[str | None, Unit], set[str]] = defaultdict(set)
    for result in results(False) if groups else ():
        for attempt in result.attempts:
            if (finding := attempt.finding).outcome is Outcome.PASS:
                for kernel in kernels & ({None} if finding.build else {finding.kernel, *finding.also_passed}):
                    passed[kernel, attempt.unit].add(result.case.id)
    for group in groups.values():
        _examine(group, {unit: cases for (kernel, unit), cases in passed.items() if kernel == group.kernel})
    return sorted(groups.values(), key=lambda group: -len(group.results))


def _examine(group: Group, passed: dict[Unit, set[str]]) -> None:
    cases, failing = set(group.cases), group.units
    fine_there = sorted({case for unit in failing for case in passed.get(unit, ())} - cases)
    fails_all = not fine_there and len(cases) >= _FEWEST_FOR_ALL
    group.blame = blame(
        failing, [u for u, some in passed.items() if u not in failing and (fails_all or some & cases)]
    )
    if not group.is_intermittent:
        samples = (ids[:: 1 + len(ids) // _SAMPLE] for ids in (group.cases, fine_there))
        group.shared = separation(*([traits_of(case) for case in ids] for ids in samples))
