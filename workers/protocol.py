"""What coordinators and workers say to each other. All of it travels as JSON, and none of it is code."""

import logging
import time
from collections.abc import Iterable
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kernels.devices import DeviceFacts
from kernels.drivers import Driver
from suites.model.case import Finding, Outcome, Phase
from suites.programs.program import ExternalProgram, ProgramKind

# Raised when an older peer would misread a message. A new field with a default does not raise it.
VERSION = 1
# Of a batch for a user's program. A worker that knows of none drops it, and so runs no kernels in its place.
PROGRAM_VERSION = 2

# What decoding raises for a message of the wrong shape, one that is not UTF-8, and one nested without end.
MALFORMED = (ValueError, RecursionError)

# Something went wrong on the way, and might not a second time.
FAILURES = frozenset({Outcome.FAIL, Outcome.CRASH, Outcome.TIMEOUT, Outcome.ERROR})

_Record = TypeVar("_Record")


def decode_or_warn(record: bytes | str, kind: type[_Record], what: str) -> _Record | None:
    """Decode JSON from another machine. A malformed record is logged and dropped, so that work goes on."""
    try:
        return msgspec.json.decode(record, type=kind)
    except MALFORMED as error:
        logging.getLogger(__name__).warning("dropped a malformed %s: %.200s", what, error)
        return None


class DeviceLocation(Struct, frozen=True):
    """Where on its machine a device is found."""

    driver: Driver
    index: int  # Among that driver's devices.
    facts: DeviceFacts
    address: str = ""  # A card's UUID or its place on the PCI bus, where the driver gives one.
    own_lock_name: str | None = None  # Under a run's build, that of the device under the worker's own driver.

    @property
    def lock_name(self) -> str:
        """Of the hardware on its host. A CPU has none, since it is the host's own cores and memory."""
        if self.own_lock_name is not None:
            return self.own_lock_name
        return "" if self.facts.kind == "cpu" else f"{self.facts.plain_model}.{self.index}"


class WorkerSettings(Struct, frozen=True):
    """The settings that a worker's owner has chosen."""

    name: str
    tags: tuple[str, ...] = ()
    accepts_kernels: bool = False
    accepts_tests: bool = False
    accepts_builds: bool = False
    platform: str = ""  # ARCH-OS, for skip lists. By default this machine's.
    backends: tuple[str, ...] = ()  # For skip lists. By default it is the unit's kind.
    build_options: tuple[str, ...] = ()  # For every build.
    recover: tuple[str, ...] = ()  # The command for a unit that failed its probe.
    programs: tuple[ExternalProgram, ...] = ()
    executors: int = 0  # For each unit. With 0 it depends on the device and the host's cores.
    build_cache: float = 0.0  # Gigabytes. With 0 it has the default.


class Unit(Struct, frozen=True, kw_only=True, dict=True, cache_hash=True):
    """One device of one named worker."""

    worker: str
    ordinal: int  # Among that worker's devices of this model.
    facts: DeviceFacts
    host: str
    tags: tuple[str, ...] = ()
    accepts_kernels: bool = False  # Its owner lets runs bring packs and build options.
    accepts_tests: bool = False  # And Python tests.
    accepts_builds: bool = False  # And drivers, programs' builds and variables.
    platform: str = ""
    backends: tuple[str, ...] = ()
    build_options: tuple[str, ...] = ()  # The options that its owner adds to every build.
    programs: tuple[tuple[str, ProgramKind], ...] = ()  # Their names. Their commands stay on the worker.
    executors: int = 1  # How many batches it can work on at a time.
    release: str = ""  # The version of clfarm that its worker runs.
    protocol: int = VERSION
    own_id: str = ""  # Under a run's build, which may show it as another model, its id on the roster.

    @cached_property
    def id(self) -> str:
        return self.own_id or f"{self.worker}:{self.facts.model}:{self.ordinal}"

    def under(self, facts: DeviceFacts) -> "Unit":
        """The same unit, as the driver of a run's build shows it."""
        return replace(self, facts=facts, own_id=self.id)

    @property
    def plain_id(self) -> str:
        """What its id is without a suffix to its model."""
        return f"{self.worker}:{self.facts.plain_model}:{self.ordinal}"

    def refusal(self, brings_code: bool, brings_tests: bool, brings_build: bool = False) -> str:
        """Why its owner does not let it take such a run, or else an empty string."""
        if brings_build and not self.accepts_builds:
            return "its worker takes --icd, --build and --env only when started with --accept-builds"
        if brings_tests and not self.accepts_tests:
            return "its worker runs Python tests only when started with --accept-tests"
        if brings_code and not self.accepts_kernels:
            return "its worker takes kernel packs and build options only when started with --accept-kernels"
        return ""

    @cached_property
    def twin_key(self) -> tuple[str, str]:
        """Units with the same model and driver are twins, and can stand in for each other."""
        return self.facts.model, self.facts.driver


def program_refusal(programs: Iterable[tuple[str, ProgramKind]], name: str, has_problems: bool | None) -> str:
    """Return why a unit with these programs cannot run the named one, or an empty string.

    `has_problems` says whether the run brings benchdnn's cases, where that is known.
    """
    own = dict(programs)
    if name not in own:
        others = f", only {', '.join(own)}" if own else ""
        return f"its worker has no program named {name}{others}"
    if has_problems in (None, own[name] is ProgramKind.BENCHDNN):
        return ""
    if not has_problems:
        return f"its program {name} is a benchdnn, so the run must name a batch"
    return f"its program {name} is a {own[name]}, which lists its own tests; name no source, and use --match"


class Priority(IntEnum):
    """A coordinator leaves a unit alone while one of a higher priority uses it."""

    SOAK = 0
    SWEEP = 1
    RUN = 2


class UnitState(StrEnum):
    STARTING = "starting"  # Not probed yet.
    IDLE = "idle"
    BUSY = "busy"
    QUARANTINED = "quarantined"  # It failed its probe.
    FAULTY = "faulty"  # Its worker cannot, or will not, take batches.
    DRAINED = "drained"
    RESERVED = "reserved"  # For a user other than the one who asks.
    ABSENT = "absent"  # No heartbeat.


class Reservation(Struct, frozen=True, kw_only=True):
    format: int = 1
    holder: str
    until: float
    reason: str = ""

    def __str__(self) -> str:
        until = time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(self.until))
        return f"{self.holder} has it until {until}" + (f", for {self.reason}" if self.reason else "")


class Heartbeat(Struct, frozen=True, omit_defaults=True):
    """A unit's sign of life."""

    state: UnitState
    seconds: float = 0.0  # Since it fell idle, or began the case.
    case: str = ""
    phase: Phase | None = None
    problem: str = ""  # Why it is out of service.
    is_drained: bool = False  # The roster adds this field and the next.
    reservation: Reservation | None = None

    @property
    def is_healthy(self) -> bool:
        return self.state in (UnitState.IDLE, UnitState.BUSY)

    @property
    def why_unavailable(self) -> str:
        if self.state in (UnitState.QUARANTINED, UnitState.DRAINED, UnitState.RESERVED):
            return f"it is {self.state}: {self.problem}" if self.problem else f"it is {self.state}"
        if self.state is UnitState.STARTING:
            return "it has not finished its probe"
        if self.state is UnitState.ABSENT:
            return "its worker is not running" + (f", and it is {self.problem}" if self.problem else "")
        return self.problem


class Trial(Struct, frozen=True, omit_defaults=True, gc=False):
    """One attempt at one case."""

    number: int  # Unique in its run.
    case: str
    data: bytes | None = None  # What defines the case, where its id does not.
    alone: bool = False  # It is to share no process of a program with other cases.
    verified: tuple[bytes, ...] = ()  # The case's entries in the store of digests.


class TrialBatch(Struct, frozen=True, kw_only=True):
    run: str  # The name of its batch tracker.
    number: int
    trials: tuple[Trial, ...]
    context: str  # The hash under which the batch tracker has it.
    timeout: float | None = None  # Seconds on the device, for each trial.
    width: int = 1  # No further executor is started for it while so many are at work.
    listing: bool = (
        False  # In place of trials, it asks for the context's program's tests, or else the device.
    )
    protocol: int = VERSION


class Evidence(Struct, frozen=True):
    """What an executor left when it crashed or hung, or a user's program when it failed."""

    phase: Phase
    signal: str | None
    backtrace: str
    stderr: str
    command: str = ""  # Of a program: a line for a shell on the worker, which runs the case again.


class Report(Struct, frozen=True, omit_defaults=True, gc=False, tag="report"):
    """How a trial went."""

    trial: int
    finding: Finding
    seconds: float  # By the wall clock, with the reference and any build.
    evidence: Evidence | None = None
    driver: str = ""  # The version that really ran.
    driver_hash: str = ""
    void: str = ""  # Why the finding says nothing of the case.
    startup: float = 0.0  # Seconds that a program took before its first case.
    tests: tuple[str, ...] = ()  # A page of a listing. An empty one ends it.
    device: DeviceFacts | None = None  # In a listing: the unit's, under the context's build.
    verified: tuple[bytes, ...] = ()  # New entries for the store of digests.


class BatchClosed(Struct, frozen=True, tag="closed"):
    """No more reports will come from this batch."""

    batch: int
    lost: bool  # Its holder fell silent, so one of its trials may have killed it.
    refusal: str = ""  # Why its holder could not begin.


Event = Report | BatchClosed
