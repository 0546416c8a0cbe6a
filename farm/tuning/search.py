"""The search for one problem on one model and driver: who enters, which heats come next, and who has won."""

import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from kernels.descriptors.operation import Operation
from kernels.devices import DeviceFacts
from kernels.errors import ManifestError
from kernels.planning.kernel import Kernel
from kernels.selection.library import built_in
from kernels.selection.selector import Candidate, held_back, rank, support, takes
from kernels.selection.tunings import Tuning, Variant, problem_of
from suites.model.case import Finding, Outcome
from suites.model.context import Context
from suites.tuning.request import Contender
from workers.protocol import FAILURES

_FINALISTS = 3
_HOPELESS = 8  # Times the yardstick's time. No setting of a built-in kernel makes up for that.
_SHORT_US = 20_000  # Laps that are quicker cost nothing to repeat.
_HUNG_FACTOR, _LEAST_SECONDS = 30, 5.0  # A lap counts as hung after so many of the yardstick's, or seconds.


@dataclass(slots=True, eq=False)
class TuningCandidate:
    entrant: Contender
    is_built_in: bool
    outcome: Outcome | None = None  # None until it has run.
    message: str = ""
    time_us: float | None = None  # Only while it has been right each time.
    is_confirmed: bool = False  # By a final.

    @property
    def variant(self) -> Variant:
        return self.entrant.variant


class Search:
    """The untuned built-in pick runs first, as the yardstick by which the others get their deadline."""

    def __init__(self, operation: Operation, device: DeviceFacts, context: Context, most: int) -> None:
        self.problem, self.device = problem_of(operation), device
        self.candidates: list[TuningCandidate] = []
        self.notes: dict[str, None] = {}
        forced = context.forced(context.kernel)
        for kernel in context.kernels():
            if context.allows(kernel):
                self.candidates += itertools.islice(_candidates_of(kernel, operation, device, forced), most)
        self.refusal = (
            "" if self.candidates else str(support(operation, device, context.kernels(), forced).refusal)
        )
        own = [kernel for kernel in built_in() if context.kernel and kernel.answers_to(context.kernel)]
        self.untuned = self._entered(operation, context.kernels(), forced)
        self._baseline = self._entered(operation, own or built_in(), forced if own else None)

    def _entered(
        self, operation: Operation, kernels: Sequence[Kernel[Any]], forced: Variant | None
    ) -> TuningCandidate | None:
        """The untuned pick among `kernels`."""
        kernels = [kernel for kernel in kernels if not forced or kernel.answers_to(forced.kernel)]
        try:
            pick = next(
                (ranked for ranked in rank(operation, self.device, kernels, forced) if ranked.is_eligible),
                None,
            )
        except ManifestError:
            return None
        if pick is None:
            return None
        return next(
            (candidate for candidate in self.candidates if candidate.variant == pick.variant),
            _candidate_of(pick),
        )

    @property
    def _pace_us(self) -> float | None:
        return self._baseline.time_us if self._baseline else None

    @property
    def timeout(self) -> float | None:
        return self._pace_us and max(_LEAST_SECONDS, _HUNG_FACTOR * self._pace_us / 1e6)

    @property
    def hopeless_us(self) -> float | None:
        return self._pace_us and max(_SHORT_US, _HOPELESS * self._pace_us)

    @property
    def ranking(self) -> list[TuningCandidate]:
        """Those that were right, from the fastest down."""
        return sorted(
            (candidate for candidate in self.candidates if candidate.time_us),
            key=lambda candidate: candidate.time_us or 0,
        )

    @property
    def winner(self) -> TuningCandidate | None:
        return next(iter(self.ranking), None)

    def next_measurements(self) -> list[list[TuningCandidate]]:
        """There are none when it is over."""
        if self.candidates and self._baseline and not self._baseline.outcome:
            return [[self._baseline]]
        first_settings = {candidate.variant.kernel: candidate for candidate in reversed(self.candidates)}
        waiting = [
            candidate
            for candidate in self.candidates
            if not candidate.outcome
            and (
                not candidate.is_built_in
                or self._may_run(candidate, first_settings[candidate.variant.kernel])
            )
        ]
        if waiting:
            return [[candidate] for candidate in waiting]
        if not self.ranking[1:] or self.ranking[0].is_confirmed:
            return []
        # The heats ran at different times, and perhaps on different twins.
        finalists = dict.fromkeys((*self.ranking[:_FINALISTS], *filter(None, [self.untuned])))
        limit = max(_SHORT_US, 2 * (self.ranking[0].time_us or 0))
        final = [candidate for candidate in finalists if candidate.time_us and candidate.time_us <= limit]
        return [final] if final[1:] else []

    def _may_run(self, candidate: TuningCandidate, first_setting: TuningCandidate) -> bool:
        """A built-in kernel's first setting shows whether its others are worth their builds."""
        if candidate is first_setting:
            return True
        too_slow = (
            first_setting.time_us and self._pace_us and first_setting.time_us > _HOPELESS * self._pace_us
        )
        return first_setting.outcome not in (None, Outcome.TIMEOUT) and not too_slow

    def record(self, measurement: Sequence[TuningCandidate], finding: Finding) -> None:
        self.notes |= dict.fromkeys(finding.notes)
        if finding.outcome is Outcome.PASS:
            for candidate, timing in zip(measurement, finding.timings, strict=True):
                candidate.outcome, candidate.is_confirmed = Outcome.PASS, len(measurement) > 1
                candidate.time_us = timing.median_us if timing.median_us > 0 else None
            return
        # Where a final names no culprit the leader goes, since it must not win unconfirmed.
        candidate = next(
            (measured for measured in measurement if str(measured.variant) == finding.kernel), measurement[0]
        )
        candidate.outcome, candidate.message, candidate.time_us = finding.outcome, finding.message, None

    def tunings(self, case: str, now: float) -> list[Tuning]:
        """Each kernel's best. One that never was right has no time, and so ranks behind the others."""
        failed = [
            candidate
            for candidate in self.candidates
            if candidate.outcome in FAILURES and candidate.entrant.source
        ]
        best = {candidate.variant.kernel: candidate for candidate in reversed((*self.ranking, *failed))}
        return [
            Tuning(
                problem=self.problem,
                model=self.device.model,
                driver=self.device.driver,
                kernel=kernel,
                source=candidate.entrant.source,
                tunables=candidate.variant.tunables,
                time_us=candidate.time_us,
                case=case,
                made=now,
            )
            for kernel, candidate in best.items()
        ]


def _candidate_of(candidate: Candidate) -> TuningCandidate:
    return TuningCandidate(Contender(candidate.variant, candidate.source), not candidate.kernel.origin)


def _candidates_of(
    kernel: Kernel[Any], operation: Operation, device: DeviceFacts, forced: Variant | None
) -> Iterator[TuningCandidate]:
    """Its default first. A pack's other settings are shuffled, so that any number are a sample."""
    if not takes(kernel, operation):
        return
    settings = list(kernel.settings(operation, device))
    if kernel.origin:
        random.Random(0).shuffle(settings)
    is_called = forced or settings or not held_back(kernel, operation, device)
    seen: set[str] = set()
    for setting in ({}, *settings) if is_called else ():
        wanted = {**setting, **(forced.tunables if forced else {})}
        try:
            ranked = Candidate(kernel, operation, device, wanted)
            candidate = _candidate_of(ranked) if ranked.is_eligible else None
        except ManifestError as error:
            whole = {**kernel.default_tunables(operation, device), **wanted}
            candidate = TuningCandidate(
                Contender(Variant(kernel.name, whole), ""), False, Outcome.ERROR, str(error)
            )
        if candidate and str(candidate.variant) not in seen:
            seen.add(str(candidate.variant))
            yield candidate
