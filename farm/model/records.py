"""A run and its results, as history keeps them and as the console and the reports read them."""

from collections import Counter
from enum import StrEnum
from functools import cached_property

from msgspec import Struct

from farm.model.request import Request
from suites.model.case import Finding, Outcome
from workers.protocol import FAILURES, Evidence, Priority, Unit


class Verdict(StrEnum):
    """A verdict says what an outcome means for the run: green or red, and why."""

    OK = "ok"
    NEW_FAILURE = "new_failure"
    FLAKY = "flaky"
    LOST_SUPPORT = "lost_support"
    EXPECTED_FAILURE = "expected_failure"
    KNOWN_FLAKE = "known_flake"
    CHANGED_FAILURE = "changed_failure"
    FIXED = "fixed"

    @cached_property
    def is_excused(self) -> bool:
        return self in (Verdict.EXPECTED_FAILURE, Verdict.KNOWN_FLAKE)

    @cached_property
    def is_red(self) -> bool:
        return self is not Verdict.OK and not self.is_excused


RED_VERDICTS = tuple(verdict for verdict in Verdict if verdict.is_red)
EXCUSED_VERDICTS = tuple(verdict for verdict in Verdict if verdict.is_excused)


class Target(Struct, frozen=True, omit_defaults=True):
    """A target is a set of units on one of which each case must run. A field of None matches any unit."""

    number: int
    title: str
    model: str | None = None
    driver: str | None = None
    unit: str | None = None

    def takes(self, unit: Unit) -> bool:
        return (
            self.unit in (None, unit.id)
            and self.model in (None, unit.facts.model)
            and self.driver in (None, unit.facts.driver)
        )


class Part(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The cases of a run that share their options: one [[run]] of a plan, or all."""

    request: Request
    targets: tuple[int, ...] = ()
    first: int = 0  # The number of its first case.
    suites: dict[str, int] = {}  # How many cases each has.
    context: str = ""  # The hash under which history has it.

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + sum(self.suites.values()))


class SweepChanges(Struct, frozen=True, omit_defaults=True):
    """How a sweep differs from the one before."""

    since: str  # The id of the previous sweep.
    broken: int = 0
    fixed: int = 0
    first_broken: tuple[str, ...] = ()
    first_fixed: tuple[str, ...] = ()


class Gate(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What decides a run's verdict and its end, beside its results."""

    against: str | None = None  # The id of the run whose failures it excuses.
    budget: float | None = None  # Seconds.
    max_fail: int | None = None
    fails_on_slower: bool = False
    changed: tuple[str, ...] = ()  # The kernels and Python tests that must pass some case within the budget.


class Slowdown(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A kernel that was slower than its device's noise explains, also when it was timed again."""

    target: int
    kernel: str
    cases: int
    example: str  # The id of one of them.
    ratio: float
    limit: float  # Noise explains the ratios up to this.
    since: str  # The id of the earlier run.
    is_drift: bool = False  # It came over many runs, in none of which it stood out.
    cause: str = ""  # What else is known to have changed.


class Run(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    request: Request  # What holds for all parts.
    release: str
    farm: str | None  # Its URL, without a password. None for a local run.
    host: str  # The coordinator's host. It is empty if only the farm knows.
    pid: int  # The coordinator's process id, or 0 if it is known to have gone.
    user: str = ""  # It may use the units that they have reserved. A sweep has none.
    epoch: int = 0  # Rises when another coordinator takes over.
    started: float
    finished: float | None = None
    targets: tuple[Target, ...] = ()
    parts: tuple[Part, ...] = ()
    brought: tuple[str, ...] = ()  # The kernels of its packs that may run.
    remarks: tuple[str, ...] = ()  # On its skip lists, the builds of its programs, and bits that differ.
    absent: dict[str, str] = {}  # Units that were asked for and could not work, and why.
    gaps: tuple[str, ...] = ()  # Why the run is incomplete.
    schedule: str | None = None  # Only a sweep has this field and the next.
    changes: SweepChanges | None = None
    deadline: float | None = None
    is_soak: bool = False
    gate: Gate = Gate()
    left_out: int = 0  # Results that its budget had no time for.
    slowdowns: tuple[Slowdown, ...] = ()

    @property
    def priority(self) -> Priority:
        return Priority.SOAK if self.is_soak else Priority.SWEEP if self.schedule else Priority.RUN

    @property
    def suites(self) -> dict[str, int]:
        return dict(sorted(sum((Counter(part.suites) for part in self.parts), Counter[str]()).items()))

    @property
    def expected(self) -> int:
        """The number of results that the run has when it is complete."""
        return sum(len(part.numbers) * len(part.targets) for part in self.parts)

    def share(self, target: int, suite: str | None = None) -> int:
        """Return how many cases the target has to run, in all or of one suite."""
        parts = [part for part in self.parts if target in part.targets]
        return sum(len(part.numbers) if suite is None else part.suites.get(suite, 0) for part in parts)

    def part_of(self, case_number: int) -> Part:
        return next(part for part in self.parts if case_number in part.numbers)


# There are millions of the next three, and they make no cycles for the collector to find.
class PlannedCase(Struct, frozen=True, gc=False):
    number: int  # From 0, in the order of the sources.
    id: str  # With its ordinal, if the run has it more than once.
    suite: str
    allow_unimplemented: bool = False
    data: bytes | None = None  # What defines it, where its id does not. Results from history lack it.


class Attempt(Struct, frozen=True, gc=False):
    unit: Unit
    finding: Finding
    seconds: float = 0.0
    evidence: Evidence | None = None
    void: str = ""  # Why it says nothing of the case, and so does not count.
    finished: float = 0.0  # When its coordinator heard of it, if that was recorded.


class Result(Struct, frozen=True, gc=False):
    """One case on one target."""

    case: PlannedCase
    target: int
    verdict: Verdict
    attempts: tuple[Attempt, ...]
    decisive: int  # The attempt that stands for all.

    @property
    def attempt(self) -> Attempt:
        return self.attempts[self.decisive]

    @property
    def finding(self) -> Finding:
        return self.attempts[self.decisive].finding

    @property
    def unit(self) -> Unit:
        return self.attempts[self.decisive].unit

    @property
    def key(self) -> tuple[int, int]:
        """The numbers of its case and its target identify a result within its run."""
        return self.case.number, self.target

    @property
    def has_failed(self) -> bool:
        return self.finding.outcome in FAILURES

    @property
    def outcomes(self) -> list[Outcome]:
        """The outcome of each attempt that counts."""
        return [attempt.finding.outcome for attempt in self.attempts if not attempt.void]

    @property
    def label(self) -> str:
        """Its outcome, unless its verdict says more."""
        return self.finding.outcome if self.verdict in (Verdict.OK, Verdict.NEW_FAILURE) else self.verdict
