"""What is the same for all cases of a run. It travels to each worker once, under its hash."""

import hashlib
from enum import StrEnum
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from kernels.declaration import Kernel, Value
from kernels.packs.folder import Pack
from kernels.tunings import Tuning, Variant
from suites.expected import Expectations
from suites.skips import SkipList

if TYPE_CHECKING:
    from kernels.descriptors.tensor import Operation
    from kernels.devices import DeviceFacts
    from kernels.selector import Candidate


class Mode(StrEnum):
    CHECK = "check"
    PERF = "perf"  # Check every eligible kernel, and then time it.


class Context(Struct, frozen=True, kw_only=True, omit_defaults=True):
    packs: tuple[Pack, ...] = ()
    kernel: str | None = None  # The only one that may run.
    tunables: dict[str, Value] = {}  # Those of its own that are forced too.
    tunings: tuple[Tuning, ...] = ()  # In the order of their problems.
    build_options: tuple[str, ...] = ()
    mode: Mode = Mode.CHECK
    skips: tuple[SkipList, ...] = ()
    check_skips: bool = False
    expectations: tuple[Expectations, ...] = ()
    program: str | None = None  # The name of a worker's own, which runs in place of the kernels.

    @property
    def brings_code(self) -> bool:
        """On a CPU device a kernel is native code, and a compiler option can load any."""
        return bool(self.packs or self.build_options)

    def kernels(self) -> tuple[Kernel, ...]:
        from kernels.library import with_packs

        return with_packs(self.packs)

    def select(
        self, operation: "Operation", device: "DeviceFacts", forced: str | None = None
    ) -> list["Candidate"]:
        """The eligible kernels, the pick first. Where there is none, raises the refusal."""
        from kernels.selector import select

        variant = Variant(forced, self.tunables) if forced and forced == self.kernel else forced
        return select(operation, device, self.kernels(), variant, self.tunings)

    def encoded(self) -> bytes:
        return msgspec.json.encode(self)


def digest(encoded: bytes) -> str:
    return hashlib.sha256(encoded).hexdigest()
