"""What a kernel asks the runtime to do, as plain data."""

import hashlib
import math
import re
import secrets
from collections.abc import Iterable, Sequence
from enum import Enum, StrEnum
from functools import lru_cache
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from kernels.descriptors.tensor import Tensor
from kernels.planning.arguments import Argument

# One size for all general kernels, where it fits, because PoCL compiles again for every new one.
GROUP_SIZE = 64


class Sums(StrEnum):
    """What adds up a kernel's products. Its bounds depend on that."""

    F32 = "f32"
    MATRIX = "matrix"  # Matrix units, which truncate.
    EMULATED = "emulated"  # Plain arithmetic that does as those would.


class Program(Struct, frozen=True, cache_hash=True):
    """Files of this package, and then `text`, compiled as one source."""

    files: tuple[str, ...]
    options: tuple[str, ...] = ()
    text: str = ""
    # A built-in kernel does nothing when all its numeric arguments are zero. The runtime launches it so once,
    # since some drivers finish compiling only then, and that time is no part of a case.
    is_built_in: bool = True
    local_memory: int = 0  # Bytes that it may use, where a probe has shown more than the device reports.

    def source(self) -> str:
        # `#include` would hide the headers from the caches' keys, and breaks on paths with spaces.
        folder = Path(__file__).parents[1]
        files = (f'#line 1 "{name}"\n{(folder / name).read_text("utf-8")}\n' for name in self.files)
        return "".join((*files, self.text))


class Launch(Struct, frozen=True):
    program: Program
    entry: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None  # None leaves it to the driver.
    arguments: tuple[Argument, ...]
    # It is right in smaller groups too, and, if it states its flops, in pieces with a global offset.
    is_divisible: bool = False
    flops: int = 0  # Of a launch that can take long.
    place: str = ""  # The line of a Python test that asks for it.
    subgroup_size: int | None = None  # The only one in which it is right.
    is_timed: bool = True  # Not where it only serves the check.

    @classmethod
    def over(cls, items: int, program: Program, entry: str, *arguments: Argument, flops: int = 0) -> "Launch":
        """A one-dimensional, divisible launch of at least `items` work items."""
        groups = -(-items // GROUP_SIZE)
        return cls(program, entry, (groups * GROUP_SIZE,), (GROUP_SIZE,), arguments, True, flops)

    @property
    def group_size(self) -> int:
        return math.prod(self.local_size or ())

    def within(self, most_items: int) -> "Launch":
        """The same in groups of no more work items, if it is divisible."""
        if not (self.is_divisible and self.local_size and self.group_size > most_items):
            return self
        sizes: list[int] = []
        for size in self.local_size:
            room = min(size, most_items // math.prod(sizes))
            sizes.append(max(n for n in range(1, room + 1) if size % n == 0))
        return replace(self, local_size=tuple(sizes))


class View(Struct, frozen=True):
    """Some bytes of a buffer."""

    buffer: str
    offset: int
    size: int


class Plan(Struct, frozen=True):
    """Launches that run in order, on the operation's tensors and on scratch tensors of their own."""

    launches: tuple[Launch, ...]
    scratch: dict[str, Tensor] = {}
    tables: dict[str, Sequence[int]] = {}  # Buffers of `int`, for what does not fit in arguments.
    views: dict[str, View] = {}  # Further names that its launches use.
    sums: Sums = Sums.F32

    def fingerprint(self) -> str:
        """It changes when a source does, or an option that the kernel itself brings."""
        programs = dict.fromkeys(launch.program for launch in self.launches)
        return combined(map(_fingerprint, programs))

    @property
    def has_atomics(self) -> bool:
        """Only with these can a kernel without races give other bits each time."""
        return any(_has_atomics(launch.program) for launch in self.launches)

    def within(self, most_items: int) -> "Plan":
        return replace(self, launches=tuple(launch.within(most_items) for launch in self.launches))

    def with_options(self, options: tuple[str, ...]) -> "Plan":
        if not options:
            return self
        programs = dict.fromkeys(launch.program for launch in self.launches)
        changed = {program: replace(program, options=program.options + options) for program in programs}
        launches = (replace(launch, program=changed[launch.program]) for launch in self.launches)
        return replace(self, launches=tuple(launches))


def salt() -> str:
    """A line for the end of a source, after which no cache has seen that source."""
    return f"\n__constant int clfarm_{secrets.token_hex(8)} = 0;\n"


def combined(parts: Iterable[str]) -> str:
    """A short hash of them all."""
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:8]


@lru_cache(maxsize=1024)
def _fingerprint(program: Program) -> str:
    return combined((program.source(), *program.options))


@lru_cache(maxsize=1024)
def _has_atomics(program: Program) -> bool:
    return bool(re.search(r"\batom(?:ic)?_\w+\s*\(", program.source()))


@lru_cache(maxsize=None, typed=True)  # Members of two StrEnums can be equal.
def number_of(member: Enum) -> int:
    """The number by which the OpenCL headers know a member: its position in its enumeration."""
    return list(type(member)).index(member)
