"""Runs a failing case again with one thing changed, and says what that did to the failure."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from enum import StrEnum
from typing import NamedTuple

from farm.model.records import Result, Verdict
from farm.runs.launcher import Launcher
from farm.runs.scratch import scratch_farm
from farm.triage.failing_case import FailingCase
from kernels.errors import ClfarmError
from suites.catalog import parse_case
from suites.debug.case import DebugMode, debug_id
from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Lowered, Outcome
from workers.protocol import FAILURES, Unit
from workers.transport.address import Address

_FLAKE_TRIES = 200
_SIMULATED_FLOPS = 2_000_000  # Oclgrind takes about a minute for them.


class Effect(StrEnum):
    FAILS = "fails"  # It fails in the same way as before.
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
        """The number of attempts that failed, and the number of all attempts."""
        outcomes = self.result.outcomes if self.result else []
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


def _symptom(result: Result) -> tuple[object, ...]:
    return result.finding.outcome, result.finding.diagnosis and result.finding.diagnosis.pattern


def _judged(name: str, result: Result, original: Result) -> Experiment:
    if result.finding.outcome is Outcome.PASS:
        return Experiment(name, Effect.PASSES, _MEANINGS[name][0], result)
    if not result.has_failed:
        return Experiment(name, Effect.NOT_RUN, result.finding.message)
    if _symptom(result) == _symptom(original):
        return Experiment(name, Effect.FAILS, _MEANINGS[name][1], result)
    is_verdict = name == "oclgrind" and result.finding.outcome is Outcome.FAIL
    meaning = _MEANINGS[name][1] if is_verdict else "it fails in another way"
    return Experiment(name, Effect.CHANGES, meaning, result)


def experiments(failing: FailingCase, units: Sequence[Unit], address: Address | None) -> Iterator[Experiment]:
    """Yield each experiment, starting with the unchanged case. `units` are those that can work."""
    failing = failing.plain()
    if failing.seen and failing.seen.verdict is Verdict.FLAKY and failing.request.repeat == 1:
        failing = failing.repeated(_FLAKE_TRIES)
    with scratch_farm(failing.request, address) as launcher:
        original = failing.failure(launcher)[1]
        yield Experiment("unchanged", Effect.FAILS, "", original)
        unit, failing = original.unit, failing.forcing(original.finding.kernel)
        if not failing.context.program:
            yield from _on_the_unit(failing, original, launcher)

    willing = [
        other
        for other in units
        if not other.refusal(failing.context.brings_code, bool(failing.context.tests))
    ]
    own = next((other for other in units if other.id == unit.id), unit)  # Without the run's build.
    twins = [other for other in willing if other.twin_key == own.twin_key and other.id != unit.id]
    twins = [other for other in twins if other.accepts_builds or not failing.request.brings_build]
    simulated = failing._replace(request=failing.request.without_build()).repeated(1)
    simulators = [] if failing.context.program else [u for u in willing if u.facts.kind == "simulator"]
    for name, others, tried in (("twin", twins, failing), ("oclgrind", simulators, simulated)):
        if not others:
            yield Experiment(name, Effect.NOT_RUN, "no such unit is in service and takes the case")
        elif others is simulators and _flops(failing) > _SIMULATED_FLOPS:
            yield Experiment(name, Effect.NOT_RUN, "the case is too large to simulate; `clfarm shrink` it")
        else:
            tried = tried.on(others[0].id)
            with scratch_farm(tried.request, address) as launcher:
                yield _judged(name, tried.tried(launcher)[1][0], original)


def _on_the_unit(failing: FailingCase, original: Result, launcher: Launcher) -> Iterator[Experiment]:
    unit = original.unit
    there = failing.on(unit.id)
    for name, kind in (("opt-disable", DebugMode.UNOPTIMISED), ("cold-cache", DebugMode.COLD)):
        yield _judged(name, there.tried(launcher, [debug_id(kind, failing.case_id)])[1][0], original)
    if general := _general_kernel(failing, unit):
        yield _judged("general-kernel", there.forcing(general).tried(launcher)[1][0], original)
    else:
        yield Experiment("general-kernel", Effect.NOT_RUN, "no more general kernel takes the case")


def _general_kernel(failing: FailingCase, unit: Unit) -> str | None:
    """Return the built-in general kernel for the case, or else the one that the selector ranks last."""
    case, forced = parse_case(failing.case_id, failing.data), failing.context.kernel
    with suppress(ClfarmError):
        for operation in case.operations() if isinstance(case, Lowered) else ():
            kernels = [candidate.kernel for candidate in failing.context.select(operation, unit.facts)]
            names = sorted((k.name for k in kernels if not k.origin), key=lambda name: "general" in name)
            if forced in [kernel.name for kernel in kernels] and names and names[-1] != forced:
                return names[-1]
    return None


def _flops(failing: FailingCase) -> int:
    case = parse_case(failing.case_id, failing.data)
    if isinstance(case, KernelTestCase):  # Only its worker knows its work.
        return math.prod(case.sizes().values())
    return sum(operation.flops for operation in case.operations()) if isinstance(case, Lowered) else 0
