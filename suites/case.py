"""The seam between suites and the farm: a case is handed a device and returns a finding."""

from enum import StrEnum
from typing import TYPE_CHECKING, Protocol

from msgspec import Struct

if TYPE_CHECKING:
    from kernels.runtime.device import Device


class Outcome(StrEnum):
    """What happened. What that means is the verdict's business."""

    PASS = "pass"
    FAIL = "fail"
    CRASH = "crash"
    TIMEOUT = "timeout"
    ERROR = "error"
    UNSUPPORTED = "unsupported"
    UNIMPLEMENTED = "unimplemented"
    INVALID = "invalid"
    SKIPPED = "skipped"


class Phase(StrEnum):
    START = "start"  # Loading the driver.
    FILL = "fill"
    BUILD = "build"
    RUN = "run"
    CHECK = "check"


class Finding(Struct, frozen=True, omit_defaults=True):
    outcome: Outcome
    message: str = ""  # Why, for every outcome but a pass.
    kernel: str | None = None
    bound_used: float | None = None  # The largest error as a share of its bound.
    time_us: float | None = None
    flops: int = 0
    notes: tuple[str, ...] = ()  # Limits of what this pass proves, or of its time.
    memory_fault: bool = False  # The process that ran the case can no longer be trusted.


class Bench(Protocol):
    """Where a case runs."""

    @property
    def device(self) -> "Device": ...

    def enter(self, phase: Phase, kernel: str | None = None, flops: int = 0) -> None:
        """Say what comes next, so that a crash or a hang can be placed and a deadline set."""


class Case(Protocol):
    """Small, immutable and self-contained. Making one loads neither numpy nor OpenCL."""

    @property
    def id(self) -> str: ...

    @property
    def suite(self) -> str:
        """Its row in the suite-by-device matrix."""

    def run(self, bench: Bench) -> Finding:
        """May raise the exceptions of `kernels.errors` that stand for an outcome."""


class Entry(Struct, frozen=True):
    """A case as a source lists it."""

    case: Case
    allow_unimplemented: bool = False
