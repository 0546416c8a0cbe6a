"""What a kernel asks the runtime to do, as plain data."""

from enum import Enum
from pathlib import Path

from msgspec import Struct

from kernels.descriptors.tensor import Tensor

# A tensor's name, an `int` or a `float`.
Argument = str | int | float

# One size for all general kernels, because PoCL compiles again for every new one.
GROUP_SIZE = 64


class Program(Struct, frozen=True):
    """Files of this package that are compiled as one source, in order.

    Each of its kernels must do nothing when all its numeric arguments are zero. The runtime launches it
    so once, since some drivers finish compiling only then, and that time is no part of a case.
    """

    files: tuple[str, ...]
    options: tuple[str, ...] = ()

    def source(self) -> str:
        # `#include` would hide the headers from the caches' keys, and breaks on paths with spaces.
        folder = Path(__file__).parent
        return "".join(f'#line 1 "{name}"\n{(folder / name).read_text("utf-8")}\n' for name in self.files)


class Launch(Struct, frozen=True):
    program: Program
    entry: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...]
    arguments: tuple[Argument, ...]

    @classmethod
    def over(cls, items: int, program: Program, entry: str, *arguments: Argument) -> "Launch":
        """A one-dimensional launch of at least `items` work items."""
        groups = -(-items // GROUP_SIZE)
        return cls(program, entry, (groups * GROUP_SIZE,), (GROUP_SIZE,), arguments)


class Plan(Struct, frozen=True):
    """Launches that run in order, on the operation's tensors and on scratch tensors of their own."""

    launches: tuple[Launch, ...]
    scratch: dict[str, Tensor] = {}


def number_of(member: Enum) -> int:
    """The number by which the OpenCL headers know a member: its position in its enumeration."""
    return list(type(member)).index(member)
