"""A run and its results, as history keeps them and as the console and the reports read them."""

from enum import StrEnum

from msgspec import Struct

from farm.request import Request
from suites.case import Finding
from workers.protocol import Evidence, Unit


class Verdict(StrEnum):
    """What an outcome means."""

    OK = "ok"
    NEW_FAILURE = "new_failure"
    FLAKY = "flaky"

    @property
    def is_red(self) -> bool:
        return self is not Verdict.OK


class Target(Struct, frozen=True, omit_defaults=True):
    """Where each case must run once. A field that is None takes any unit."""

    number: int
    title: str
    model: str | None = None
    driver: str | None = None
    unit: str | None = None

    def takes(self, unit: Unit) -> bool:
        pairs = ((self.model, unit.facts.model), (self.driver, unit.facts.driver), (self.unit, unit.id))
        return all(wanted in (None, actual) for wanted, actual in pairs)


class Run(Struct, frozen=True, kw_only=True, omit_defaults=True):
    id: str
    request: Request
    release: str
    farm: str | None  # Its URL, without a password. None for a local run.
    host: str  # Of the coordinator, as is the next.
    pid: int
    started: float
    finished: float | None = None
    targets: tuple[Target, ...] = ()
    suites: dict[str, int] = {}  # How many cases each has.
    context: str = ""  # The hash under which history has it.
    brought: tuple[str, ...] = ()  # The kernels of its packs that may run.
    remarks: tuple[str, ...] = ()  # On its skip lists.
    absent: dict[str, str] = {}  # Units that were asked for and could not work, and why.
    gaps: tuple[str, ...] = ()  # Why the run is incomplete.

    @property
    def expected(self) -> int:
        """How many results it has when complete."""
        return sum(self.suites.values()) * len(self.targets)


class PlannedCase(Struct, frozen=True):
    number: int  # From 0, in the order of the sources.
    id: str  # With its ordinal, if the run has it more than once.
    suite: str
    allow_unimplemented: bool = False
    data: bytes | None = None  # What defines it, where its id does not. Results from history lack it.


class Attempt(Struct, frozen=True):
    unit: Unit
    finding: Finding
    seconds: float = 0.0
    evidence: Evidence | None = None


class Result(Struct, frozen=True):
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
        return self.attempt.finding

    @property
    def unit(self) -> Unit:
        return self.attempt.unit
