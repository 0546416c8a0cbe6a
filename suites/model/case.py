"""The seam between suites and the farm: a case is handed a device and returns a finding."""

from contextlib import AbstractContextManager
from enum import StrEnum
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from msgspec import Struct

from suites.model.diagnosis import Diagnosis
from suites.model.digests import Checked, VerifiedDigests
from suites.model.expectations import KnownFailure

if TYPE_CHECKING:
    from kernels.descriptors.operation import Operation
    from kernels.runtime.device import Device
    from suites.model.context import Context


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
    WAIT = "wait"  # For another executor of the host, which is timing a kernel or in the way of that.
    TEST = "test"  # The code of a Python test.
    FILL = "fill"
    BUILD = "build"
    RUN = "run"
    CHECK = "check"


class Timing(Struct, frozen=True, omit_defaults=True):
    """Of one kernel, in perf mode."""

    kernel: str
    median_us: float
    spread: float  # Between the quartiles, as a share of the median.
    laps: int
    nbytes: int  # Of its tensors, each once.
    host_clock: bool  # The device's own times were impossible.
    source: str | None = None  # The fingerprint of the kernel's plan.
    on_matrix_units: bool = False


class Curve(Struct, frozen=True):
    """The loss of a network in training."""

    epochs: tuple[int, ...]
    got: tuple[float, ...]
    expected: tuple[float, ...]


class Finding(Struct, frozen=True, omit_defaults=True, gc=False):
    outcome: Outcome
    message: str = ""  # Why, for every outcome but a pass.
    kernel: str | None = None
    bound_used: float | None = None  # The largest error as a share of its bound.
    time_us: float | None = None
    flops: int = 0
    also_passed: tuple[str, ...] = ()  # Other kernels than the pick that ran the case.
    timings: tuple[Timing, ...] = ()  # The pick's first.
    notes: tuple[str, ...] = ()  # Limits of what this pass proves, or of its time.
    diagnosis: Diagnosis | None = None  # Of a `fail`.
    source: str | None = None  # The fingerprint of the kernel's plan.
    build: str | None = None  # The SHA-256 of the program that ran the case, where it was a user's.
    curve: Curve | None = None
    files: dict[str, bytes] = {}  # Of a capture, for a reproducer.
    hard_sets: tuple[str, ...] = ()  # Those that it passed, beside the usual data.
    failed_on: str | None = None  # The hard set on which it failed, if the usual data passed.
    digest: str | None = None  # Of the outputs on the usual data, as the kernel that was picked gave them.
    checked: Checked | None = None
    has_atomics: bool = False  # So its bits may rightly differ from run to run.
    on_matrix_units: bool = False  # As its kernel declares.
    data_version: int = 1
    is_inconclusive: bool = False  # An `error` that says nothing against the kernel.
    listed_at: str | None = None  # The file and line of a skip list that names the case.
    known: KnownFailure | None = None  # What a baseline or a flake list says of it, if one has it.
    memory_fault: bool = False  # The process that ran the case can no longer be trusted.

    @property
    def slowdown(self) -> float | None:
        """How many times as long the pick takes as the fastest correct kernel."""
        times = [timing.median_us for timing in self.timings]
        return times[0] / min(times) if times else None


class Harness(Protocol):
    """Where a case runs."""

    @property
    def device(self) -> "Device": ...

    @property
    def context(self) -> "Context": ...

    @property
    def verified(self) -> VerifiedDigests: ...

    def enter(self, phase: Phase, kernel: str | None = None, flops: int = 0, cold: bool = False) -> None:
        """Say what comes next, so that a crash or a hang can be placed and a deadline set.

        A launch is `cold` where the driver may still have compiling to do.
        """

    def use_data(self, hard_set: str | None) -> None:
        """Say which hard set the next phases have, so that a crash or a hang can name it."""

    def reserve(self, on_device: int, on_host: int) -> None:
        """Wait until the case may use so many bytes in all."""

    def alone(self) -> AbstractContextManager[bool]:
        """Keeps other cases off the device, and off the cores of a CPU. Gives whether that worked."""


class Case(Protocol):
    """Small, immutable and self-contained. Making one loads neither numpy nor OpenCL."""

    @property
    def id(self) -> str: ...

    @property
    def suite(self) -> str:
        """Its row in the suite-by-device matrix."""

    def run(self, harness: Harness) -> Finding:
        """May raise the exceptions of `kernels.errors` that stand for an outcome."""


@runtime_checkable
class Lowered(Protocol):
    """A case that comes down to operations for the selector."""

    def operations(self) -> list["Operation"]:
        """They are valid. Raises `Invalid` or `Unimplemented` where there are none."""


@runtime_checkable
class Sized(Protocol):
    """A case of which there are smaller and larger ones."""

    def sizes(self) -> dict[str, int]: ...

    def resized(self, sizes: dict[str, int]) -> Case:
        """It may be invalid."""


class Entry(Struct, frozen=True):
    """A case as a source lists it."""

    case: Case
    allow_unimplemented: bool = False
    data: bytes | None = None  # What defines the case, where its id does not.
