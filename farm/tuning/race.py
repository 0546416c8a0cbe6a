"""The search for one problem on one model and driver: who enters, which heats come next, and who has won."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from kernels.descriptors.tensor import Operation
from kernels.devices import DeviceFacts
from kernels.errors import ManifestError
from kernels.planning.kernel import Kernel, Tunables
from kernels.selection.library import built_in
from kernels.selection.selector import Candidate, held_back, rank, support, takes
from kernels.selection.tunings import Tuning, Variant, problem_of
from suites.model.case import Finding, Outcome
from suites.model.context import Context
from suites.tuning.case import Entrant
from workers.protocol import FAILURES

_FINALISTS = 3
_HOPELESS = 8  # Times the yardstick's time. No setting of a built-in kernel makes up for that.
_SHORT_US = 20_000  # Laps that are quicker cost nothing to repeat.
_PATIENCE, _LEAST_SECONDS = 30, 5.0  # A lap counts as hung after so many of the yardstick's, or seconds.


@dataclass(slots=True, eq=False)
class Runner:
    entrant: Entrant
    is_built_in: bool
    outcome: Outcome | None = None  # None until it has run.
    message: str = ""
    time_us: float | None = None  # Only while it has been right each time.
    is_confirmed: bool = False  # By a final.

    @property
    def variant(self) -> Variant:
        return self.entrant.variant


class Race:
    """The untuned built-in pick runs first, as the yardstick by which the others get their deadline."""

    def __init__(self, operation: Operation, device: DeviceFacts, context: Context, most: int) -> None:
        self.problem, self.device = problem_of(operation), device
        self.runners: list[Runner] = []
        self.notes: dict[str, None] = {}
        forced = context.forced(context.kernel)
        for kernel in context.kernels():
            if context.kernel in (None, kernel.name):
                self.runners += itertools.islice(_runners(kernel, operation, device, forced), most)
        self.refusal = (
            "" if self.runners else str(support(operation, device, context.kernels(), forced).refusal)
        )
        own = [kernel for kernel in built_in() if kernel.name == context.kernel]
        self.untuned = self._entered(operation, context.kernels(), forced)
        self._yardstick = self._entered(operation, own or built_in(), forced if own else None)

    def _entered(
        self, operation: Operation, kernels: Sequence[Kernel], forced: Variant | None
    ) -> Runner | None:
        """The untuned pick among `kernels`."""
        kernels = [kernel for kernel in kernels if not forced or kernel.name == forced.kernel]
        try:
            pick = next(
                (one for one in rank(operation, self.device, kernels, forced) if one.is_eligible), None
            )
        except ManifestError:
            return None
        if pick is None:
            return None
        return next((one for one in self.runners if one.variant == pick.variant), _runner(pick))

    @property
    def _pace_us(self) -> float | None:
        return self._yardstick.time_us if self._yardstick else None

    @property
    def timeout(self) -> float | None:
        return self._pace_us and max(_LEAST_SECONDS, _PATIENCE * self._pace_us / 1e6)

    @property
    def hopeless_us(self) -> float | None:
        return self._pace_us and max(_SHORT_US, _HOPELESS * self._pace_us)

    @property
    def standings(self) -> list[Runner]:
        """Those that were right, from the fastest down."""
        return sorted((one for one in self.runners if one.time_us), key=lambda one: one.time_us or 0)

    @property
    def winner(self) -> Runner | None:
        return next(iter(self.standings), None)

    def next_heats(self) -> list[list[Runner]]:
        """There are none when it is over."""
        if self.runners and self._yardstick and not self._yardstick.outcome:
            return [[self._yardstick]]
        openers = {one.variant.kernel: one for one in reversed(self.runners)}
        waiting = [
            one
            for one in self.runners
            if not one.outcome and (not one.is_built_in or self._may_run(one, openers[one.variant.kernel]))
        ]
        if waiting:
            return [[one] for one in waiting]
        if not self.standings[1:] or self.standings[0].is_confirmed:
            return []
        # The heats ran at different times, and perhaps on different twins.
        finalists = dict.fromkeys((*self.standings[:_FINALISTS], *filter(None, [self.untuned])))
        limit = max(_SHORT_US, 2 * (self.standings[0].time_us or 0))
        final = [one for one in finalists if one.time_us and one.time_us <= limit]
        return [final] if final[1:] else []

    def _may_run(self, runner: Runner, opener: Runner) -> bool:
        """A built-in kernel's first setting shows whether its others are worth their builds."""
        if runner is opener:
            return True
        too_slow = opener.time_us and self._pace_us and opener.time_us > _HOPELESS * self._pace_us
        return opener.outcome not in (None, Outcome.TIMEOUT) and not too_slow

    def record(self, heat: Sequence[Runner], finding: Finding) -> None:
        self.notes |= dict.fromkeys(finding.notes)
        if finding.outcome is Outcome.PASS:
            for runner, timing in zip(heat, finding.timings, strict=True):
                runner.outcome, runner.is_confirmed = Outcome.PASS, len(heat) > 1
                runner.time_us = timing.median_us if timing.median_us > 0 else None
            return
        # Where a final names no culprit the leader goes, since it must not win unconfirmed.
        runner = next((one for one in heat if str(one.variant) == finding.kernel), heat[0])
        runner.outcome, runner.message, runner.time_us = finding.outcome, finding.message, None

    def tunings(self, case: str, now: float) -> list[Tuning]:
        """Each kernel's best. One that never was right has no time, and so ranks behind the others."""
        failed = [one for one in self.runners if one.outcome in FAILURES and one.entrant.source]
        best = {one.variant.kernel: one for one in reversed((*self.standings, *failed))}
        return [
            Tuning(
                problem=self.problem,
                model=self.device.model,
                driver=self.device.driver,
                kernel=kernel,
                source=one.entrant.source,
                tunables=one.variant.tunables,
                time_us=one.time_us,
                case=case,
                made=now,
            )
            for kernel, one in best.items()
        ]


def _runner(candidate: Candidate) -> Runner:
    return Runner(Entrant(candidate.variant, candidate.source), not candidate.kernel.origin)


def _runners(
    kernel: Kernel, operation: Operation, device: DeviceFacts, forced: Variant | None
) -> Iterator[Runner]:
    """Its default first. A pack's other settings are shuffled, so that any number are a sample."""
    if not takes(kernel, operation):
        return
    settings: list[Tunables] = list(kernel.tuner.settings(operation, device)) if kernel.tuner else []
    if kernel.origin:
        random.Random(0).shuffle(settings)
    is_called = forced or settings or not held_back(kernel, operation, device)
    seen: set[str] = set()
    for setting in ({}, *settings) if is_called else ():
        wanted = {**setting, **(forced.tunables if forced else {})}
        try:
            candidate = Candidate(kernel, operation, device, wanted)
            runner = _runner(candidate) if candidate.is_eligible else None
        except ManifestError as error:
            whole = {**(kernel.tuner.default(operation, device) if kernel.tuner else {}), **wanted}
            runner = Runner(Entrant(Variant(kernel.name, whole), ""), False, Outcome.ERROR, str(error))
        if runner and str(runner.variant) not in seen:
            seen.add(str(runner.variant))
            yield runner
