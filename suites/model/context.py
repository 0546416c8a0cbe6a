"""What is the same for all cases of a run. It travels to each worker once, under its hash."""

import hashlib
from enum import StrEnum
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from kernels.packs.folder import Pack
from kernels.planning.kernel import Kernel
from kernels.selection.tunings import Tuning, Variant
from suites.model.build import Build
from suites.model.data_sets import DATA_VERSION, USUAL
from suites.model.expectations import Expectations
from suites.model.skips import SkipList

if TYPE_CHECKING:
    from kernels.descriptors.operation import Operation
    from kernels.devices import DeviceFacts
    from kernels.selection.selector import Candidate


class Mode(StrEnum):
    CHECK = "check"
    PERF = "perf"  # Check every eligible kernel, and then time it.


class TestFolder(Struct, frozen=True):
    """Python tests, with the files that they need."""

    pack: Pack
    tests: dict[str, str]  # Each test file's path in the pack, by its name in ids.


class Context(Struct, frozen=True, kw_only=True, omit_defaults=True):
    packs: tuple[Pack, ...] = ()
    kernel: str | None = None  # The only one that may run.
    variant: Variant | None = None  # Tunables that are forced too, and whose they are.
    tunings: tuple[Tuning, ...] | None = None  # In the order of their problems. None until a run begins.
    build_options: tuple[str, ...] = ()
    mode: Mode = Mode.CHECK
    skips: tuple[SkipList, ...] = ()
    check_skips: bool = False
    expectations: tuple[Expectations, ...] = ()
    program: str | None = None  # The name of a worker's own, which runs in place of the kernels.
    data: str = USUAL  # As `--data` says.
    data_version: int = DATA_VERSION  # But a case in a baseline gets that of its entry.
    recheck: bool = False  # Every element goes to the reference.
    tests: tuple[TestFolder, ...] = ()
    sources: dict[str, str] = {}  # What `clfarm build` compiles, by the files' names in ids.
    build: Build | None = None

    @property
    def brings_code(self) -> bool:
        """On a CPU device a kernel is native code, and a compiler option can load any."""
        return bool(self.packs or self.build_options or self.sources)

    def folder_of_test(self, file: str | None) -> TestFolder | None:
        return next((folder for folder in self.tests if file in folder.tests), None)

    def kernels(self) -> tuple[Kernel[Any], ...]:
        from kernels.selection.library import with_packs

        return with_packs(self.packs)

    def allows(self, kernel: Kernel[Any]) -> bool:
        return self.kernel is None or kernel.answers_to(self.kernel)

    def select(
        self, operation: "Operation", device: "DeviceFacts", forced: str | None = None
    ) -> list["Candidate"]:
        """The eligible kernels, the pick first. Where there is none, raises the refusal."""
        from kernels.selection.selector import select

        return select(operation, device, self.kernels(), self.forced(forced), self.tunings or ())

    def forced(self, kernel: str | None) -> Variant | None:
        if self.variant and self.variant.kernel == kernel:
            return self.variant
        return Variant.parse(kernel) if kernel else None

    def with_tunings(self, tunings: tuple[Tuning, ...]) -> "Context":
        """One that has been given its own keeps them, and a user's program has no use for any."""
        return self if self.tunings is not None or self.program else replace(self, tunings=tunings)

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)


def digest(encoded: bytes) -> str:
    return hashlib.sha256(encoded).hexdigest()
