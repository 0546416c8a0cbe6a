"""Runs a failing case again with one thing changed, and says what that did to the failure."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from enum import StrEnum
from typing import NamedTuple

from farm.records import Result, Verdict
from farm.request import Request
from farm.triage.laboratory import Trying
from farm.triage.subject import Subject
from kernels.errors import ClfarmError
from suites.catalog import parse_case
from suites.debug.case import Kind, inquiry_id
from suites.model.case import Lowered, Outcome
from workers.protocol import FAILURES, Unit

_FLAKE_TRIES = 200
_SIMULATED_FLOPS = 2_000_000  # Oclgrind takes about a minute for them.

Laboratory = Callable[[Request], AbstractContextManager[Trying]]


class Effect(StrEnum):
    FAILS = "fails"  # As it did.
    CHANGES = "changes"
    PASSES = "passes"
    NOT_RUN = "not_run"


class Experiment(NamedTuple):
    name: str
    effect: Effect
    meaning: str
    result: Result | None = None

    @property
    def tries(self) -> tuple[int, int]:
        """How many failed, and of how many."""
        outcomes = [
            one.finding.outcome for one in (self.result.attempts if self.result else ()) if not one.void
        ]
        return sum(outcome in FAILURES for outcome in outcomes), len(outcomes)


# What it means when the case passes, and when it still fails.
_MEANINGS = {
    "opt-disable": (
        "the optimiser is wrong, or the kernel relies on undefined behaviour",
        "it is not the optimiser",
    ),
    "cold-cache": ("a cached program was stale or damaged", "it is not a cached program"),
    "general-kernel": ("the fault is particular to the first kernel", "it is not particular to one kernel"),
    "twin": ("the fault is in that unit, or in its worker's configuration", "it is not that unit alone"),
    "oclgrind": ("no bad access or race was found, which points at the driver", "the kernel itself is wrong"),
}


def _way(result: Result) -> tuple[object, ...]:
    return result.finding.outcome, result.finding.diagnosis and result.finding.diagnosis.pattern


def _judged(name: str, result: Result, original: Result) -> Experiment:
    if result.finding.outcome is Outcome.PASS:
        return Experiment(name, Effect.PASSES, _MEANINGS[name][0], result)
    if result.finding.outcome not in FAILURES:
        return Experiment(name, Effect.NOT_RUN, result.finding.message)
    if _way(result) == _way(original):
        return Experiment(name, Effect.FAILS, _MEANINGS[name][1], result)
    is_verdict = name == "oclgrind" and result.finding.outcome is Outcome.FAIL
    return Experiment(
        name, Effect.CHANGES, _MEANINGS[name][1] if is_verdict else "it fails in another way", result
    )


def experiments(subject: Subject, units: Sequence[Unit], laboratory: Laboratory) -> Iterator[Experiment]:
    """The first is the case as it is. `units` are those that can work."""
    subject = subject.plain()
    if subject.seen and subject.seen.verdict is Verdict.FLAKY and subject.request.repeat == 1:
        subject = subject.repeated(_FLAKE_TRIES)
    with laboratory(subject.request) as attempt:
        original = subject.failure(attempt)[1]
        yield Experiment("unchanged", Effect.FAILS, "", original)
        unit, subject = original.unit, subject.forcing(original.finding.kernel)
        if not subject.context.program:
            yield from _on_the_unit(subject, original, attempt)

    willing = [one for one in units if one.accepts_kernels or not subject.context.brings_code]
    kind_of = (unit.facts.model, unit.facts.driver)
    twins = [one for one in willing if (one.facts.model, one.facts.driver) == kind_of and one.id != unit.id]
    simulators = [one for one in willing if one.facts.kind == "simulator" and not subject.context.program]
    for name, others, tried in (("twin", twins, subject), ("oclgrind", simulators, subject.repeated(1))):
        if not others:
            yield Experiment(name, Effect.NOT_RUN, "no such unit is in service and takes the case")
        elif others is simulators and _flops(subject) > _SIMULATED_FLOPS:
            yield Experiment(
                name, Effect.NOT_RUN, "the case is too large to simulate; `clfarm shrink` it first"
            )
        else:
            tried = tried.on(others[0].id)
            with laboratory(tried.request) as attempt:
                yield _judged(name, tried.tried(attempt)[1][0], original)


def _on_the_unit(subject: Subject, original: Result, attempt: Trying) -> Iterator[Experiment]:
    unit = original.unit
    there = subject.on(unit.id)
    for name, kind in (("opt-disable", Kind.UNOPTIMISED), ("cold-cache", Kind.COLD)):
        yield _judged(name, there.tried(attempt, [inquiry_id(kind, subject.case_id)])[1][0], original)
    if general := _general_kernel(subject, unit):
        yield _judged("general-kernel", there.forcing(general).tried(attempt)[1][0], original)
    else:
        yield Experiment("general-kernel", Effect.NOT_RUN, "no more general kernel takes the case")


def _general_kernel(subject: Subject, unit: Unit) -> str | None:
    """The built-in kernel of that name, or else the one that the selector likes least."""
    case, failing = parse_case(subject.case_id, subject.data), subject.context.kernel
    with suppress(ClfarmError):
        for operation in case.operations() if isinstance(case, Lowered) else ():
            kernels = [one.kernel for one in subject.context.select(operation, unit.facts)]
            names = sorted(
                (one.name for one in kernels if not one.origin), key=lambda name: "general" in name
            )
            if failing in [one.name for one in kernels] and names and names[-1] != failing:
                return names[-1]
    return None


def _flops(subject: Subject) -> int:
    case = parse_case(subject.case_id, subject.data)
    return sum(one.flops for one in case.operations()) if isinstance(case, Lowered) else 0
