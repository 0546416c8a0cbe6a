"""The search for one problem on one model and driver: its candidates, what to measure next, the winner."""

import itertools
import random
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kernels.descriptors.operation import Operation
from kernels.devices import DeviceFacts
from kernels.errors import ManifestError
from kernels.planning.kernel import Kernel
from kernels.selection.library import built_in
from kernels.selection.selector import Candidate, held_back, rank, refusal, takes
from kernels.selection.tunings import Tuning, Variant, problem_of
from suites.kernel_tests.case import KernelTestCase
from suites.model.case import Finding, Outcome
from suites.model.context import Context
from suites.tuning.request import Contender
from workers.protocol import FAILURES

_FINALISTS = 3
_MOST_SETTINGS = 20_000  # Of a test, to draw its candidates from.
_HOPELESS = 8  # Times the baseline's time. No setting of a built-in kernel makes up for that.
_SHORT_US = 20_000  # Runs that are quicker cost nothing to repeat.
_HUNG_FACTOR, _LEAST_SECONDS = 30, 5.0  # A run counts as hung after so many of the baseline's, or seconds.


@dataclass(slots=True, eq=False)
class TuningCandidate:
    contender: Contender
    is_built_in: bool
    outcome: Outcome | None = None  # None until it has run.
    message: str = ""
    time_us: float | None = None  # Only while it has been right each time.
    is_confirmed: bool = False  # It has been timed together with the other finalists.

    @property
    def variant(self) -> Variant:
        return self.contender.variant


class Search:
    """A baseline, such as the untuned built-in pick, is measured first. It sets the others' deadlines."""

    def __init__(self, problem: str, device: DeviceFacts, candidates: Iterable[TuningCandidate]) -> None:
        self.problem, self.device, self.candidates = problem, device, list(candidates)
        self.notes: dict[str, None] = {}
        self.refusal = ""  # Why there are no candidates.
        self.untuned = self._baseline = next(iter(self.candidates), None)

    @classmethod
    def of_operation(cls, operation: Operation, device: DeviceFacts, context: Context, most: int) -> "Search":
        forced, kernels = context.forced(context.kernel), context.kernels()
        settings = (
            _candidates_of(kernel, operation, device, forced) for kernel in filter(context.allows, kernels)
        )
        search = cls(
            problem_of(operation), device, (c for own in settings for c in itertools.islice(own, most))
        )
        search.refusal = "" if search.candidates else str(refusal(operation, device, kernels, forced))
        own = [kernel for kernel in built_in() if context.kernel and kernel.answers_to(context.kernel)]
        search.untuned = search._untuned_pick(operation, kernels, forced)
        search._baseline = search._untuned_pick(operation, own or built_in(), forced if own else None)
        return search

    @classmethod
    def of_test(cls, case: KernelTestCase, device: DeviceFacts, context: Context, most: int) -> "Search":
        """The default setting is the baseline."""
        default, *others = itertools.islice(case.settings(context), _MOST_SETTINGS)
        random.Random(0).shuffle(others)
        contenders = (Contender(variant, case.source(context)) for variant in [default, *others][:most])
        return cls(case.problem, device, (TuningCandidate(contender, False) for contender in contenders))

    def _untuned_pick(
        self, operation: Operation, kernels: Sequence[Kernel[Any]], forced: Variant | None
    ) -> TuningCandidate | None:
        kernels = [kernel for kernel in kernels if not forced or kernel.answers_to(forced.kernel)]
        with suppress(ManifestError):
            for pick in rank(operation, self.device, kernels, forced):
                if pick.is_eligible:
                    known = (other for other in self.candidates if other.variant == pick.variant)
                    return next(known, _candidate_of(pick))
        return None

    @property
    def _baseline_us(self) -> float | None:
        return self._baseline.time_us if self._baseline else None

    @property
    def timeout(self) -> float | None:
        return self._baseline_us and max(_LEAST_SECONDS, _HUNG_FACTOR * self._baseline_us / 1e6)

    @property
    def hopeless_us(self) -> float | None:
        return self._baseline_us and max(_SHORT_US, _HOPELESS * self._baseline_us)

    @property
    def ranking(self) -> list[TuningCandidate]:
        """The correct candidates, from the fastest down."""
        return sorted((c for c in self.candidates if c.time_us), key=lambda candidate: candidate.time_us or 0)

    @property
    def failed(self) -> list[TuningCandidate]:
        return [candidate for candidate in self.candidates if candidate.outcome in FAILURES]

    @property
    def winner(self) -> TuningCandidate | None:
        return next(iter(self.ranking), None)

    def next_measurements(self) -> list[list[TuningCandidate]]:
        """Return the groups of candidates to time together next. The list is empty when all is done."""
        if self.candidates and self._baseline and not self._baseline.outcome:
            return [[self._baseline]]
        firsts = {candidate.variant.kernel: candidate for candidate in reversed(self.candidates)}
        waiting = [c for c in self.candidates if not c.outcome and self._may_run(c, firsts[c.variant.kernel])]
        if waiting:
            return [[candidate] for candidate in waiting]
        if not self.ranking[1:] or self.ranking[0].is_confirmed:
            return []
        # The candidates ran at different times, and perhaps on different twins.
        finalists = dict.fromkeys((*self.ranking[:_FINALISTS], *filter(None, [self.untuned])))
        limit = max(_SHORT_US, 2 * (self.ranking[0].time_us or 0))
        final = [candidate for candidate in finalists if candidate.time_us and candidate.time_us <= limit]
        return [final] if final[1:] else []

    def _may_run(self, candidate: TuningCandidate, first: TuningCandidate) -> bool:
        """A built-in kernel's first setting shows whether its others are worth their builds."""
        if candidate is first or not candidate.is_built_in:
            return True
        too_slow = first.time_us and self._baseline_us and first.time_us > _HOPELESS * self._baseline_us
        return first.outcome not in (None, Outcome.TIMEOUT) and not too_slow

    def record(self, measurement: Sequence[TuningCandidate], finding: Finding) -> None:
        self.notes |= dict.fromkeys(finding.notes)
        if finding.outcome is Outcome.PASS:
            for candidate, timing in zip(measurement, finding.timings, strict=True):
                candidate.outcome, candidate.is_confirmed = Outcome.PASS, len(measurement) > 1
                candidate.time_us = timing.median_us if timing.median_us > 0 else None
            return
        # Where a final names no culprit the leader goes, since it must not win unconfirmed.
        candidate = next((c for c in measurement if str(c.variant) == finding.kernel), measurement[0])
        candidate.outcome, candidate.message, candidate.time_us = finding.outcome, finding.message, None

    def tunings(self, case: str, now: float) -> list[Tuning]:
        """Return each kernel's best tuning. A kernel that always failed gets no time, and ranks last."""
        failed = [candidate for candidate in self.failed if candidate.contender.source]
        best = {candidate.variant.kernel: candidate for candidate in reversed((*self.ranking, *failed))}
        return [
            Tuning(
                problem=self.problem,
                model=self.device.model,
                driver=self.device.driver,
                kernel=kernel,
                source=candidate.contender.source,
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
    """Yield the default setting first. A pack's other settings are shuffled, so any number is a sample."""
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
            contender = Contender(Variant(kernel.name, whole), "")
            candidate = TuningCandidate(contender, False, Outcome.ERROR, str(error))
        if candidate and str(candidate.variant) not in seen:
            seen.add(str(candidate.variant))
            yield candidate
