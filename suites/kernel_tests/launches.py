"""A test's kernels, and the launches that it asks of them."""

import posixpath
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from kernels.devices import CAPABILITIES
from kernels.errors import TestError, Unsupported, unknown
from kernels.packs.folder import Pack, split_includes
from kernels.packs.manifest import split_options
from kernels.planning.arguments import Argument, Bytes, Local, Number, Sampler
from kernels.planning.plan import Launch, Program
from kernels.runtime.device import Device
from suites.kernel_tests.tensors import TestTensor, whole_number
from suites.tracing.traced import Traced

UNFINISHED = "the test is not finished: it still has a ... to fill in"
_WHAT_TRAVELS = (
    "a kernel's path is relative to the test; one outside its folder must start with a literal ../"
)


class Scratch(TestTensor):
    """What `t.scratch` returns."""

    @property
    def current(self) -> Any:
        raise TestError("scratch memory is not checked, so no expression can use it")


class Call(NamedTuple):
    """A launch whose tensors have no names yet."""

    program: Program
    entry: str
    global_size: tuple[int, ...]
    local_size: tuple[int, ...] | None
    arguments: tuple[Argument | TestTensor, ...]
    place: str
    subgroup_size: int | None

    def launch(self) -> Launch:
        arguments = tuple(a.argument() if isinstance(a, TestTensor) else a for a in self.arguments)
        launch = Launch(self.program, self.entry, self.global_size, self.local_size, arguments)
        return replace(launch, place=self.place, subgroup_size=self.subgroup_size)


@dataclass(frozen=True)
class TestKernel:
    """What `t.kernel` returns."""

    _program: Program
    _entry: str
    _subgroup_size: int | None
    _device: Device
    _place: Callable[[], str]
    _record: Callable[[Call], None]

    def __call__(self, global_size: Any, local_size: Any, /, *arguments: Any) -> None:
        """Launch it, after those before. A local size of None leaves the groups to the driver."""
        sizes = _sizes(global_size, "the global size")
        groups = None if local_size is None else _sizes(local_size, "the local size")
        if groups and (len(groups) != len(sizes) or not all(groups)):
            raise TestError(f"the local size {groups} does not fit the global size {sizes}")
        if groups and any(size % group for size, group in zip(sizes, groups, strict=True)):
            problem = f"the global size {sizes} is no multiple of the local size {groups}"
            if not any(option.startswith(("-cl-std=CL2", "-cl-std=CL3")) for option in self._program.options):
                raise TestError(problem)
            if not self._device.has_non_uniform_groups:
                raise Unsupported(f"{problem}, and the device has no non-uniform work-groups")
        given = tuple(
            _argument(argument, number, self._entry) for number, argument in enumerate(arguments, 1)
        )
        self._record(
            Call(self._program, self._entry, sizes, groups, given, self._place(), self._subgroup_size)
        )


def _sizes(given: Any, what: str) -> tuple[int, ...]:
    sizes = tuple(given) if isinstance(given, tuple | list) else (given,)
    if any(size is ... for size in sizes):
        raise TestError(UNFINISHED)
    if not 1 <= len(sizes) <= 3 or any(isinstance(size, Traced) for size in sizes):
        raise TestError(
            f"{what} takes one to three numbers; a launch reads kernel(global, local, *arguments)"
        )
    return tuple(whole_number(size, what) for size in sizes)


def _argument(given: Any, number: int, entry: str) -> Argument | TestTensor:
    if given is None or isinstance(given, TestTensor | Local | Sampler):
        return given
    if given is ...:
        raise TestError(UNFINISHED)
    if isinstance(given, bytes) or (isinstance(given, np.ndarray | np.void) and given.dtype.names):
        return Bytes(given if isinstance(given, bytes) else given.tobytes())
    if isinstance(given, Traced):
        problem = "a part of a tensor or an expression; give a whole tensor, and the offset as a number"
    elif isinstance(given, np.ndarray) and given.ndim:
        problem = "a numpy array; give t.input(data=...) for a buffer, or a tuple for a vector"
    else:
        parts = given if isinstance(given, tuple | list) else [given]
        values = [
            np.asarray(part).item() if isinstance(part, np.generic | np.ndarray) else part for part in parts
        ]
        if all(isinstance(value, int | float) for value in values):
            plain = tuple(int(value) if isinstance(value, int) else value for value in values)
            data = given.tobytes() if isinstance(given, np.generic) else b""
            return Number(plain if parts is given else plain[0], data)
        problem = f"{given!r}, which is no tensor, number or tuple of numbers"
    raise TestError(f"argument {number} of {entry} is {problem}")


def program_of(pack: Pack, folder: str, files: Sequence[str], options: str | Sequence[str]) -> Program:
    """The files as one source. They, and the folders of `-I`, are relative to `folder`."""

    def inside(name: str) -> str:
        return posixpath.normpath(posixpath.join(folder, name))

    kept, includes = split_includes(split_options(options if isinstance(options, str) else " ".join(options)))
    known = [name for name, _ in pack.files if not name.endswith(".py")]
    for name in files:
        if inside(name) not in known:
            others = [posixpath.relpath(f"/{other}", f"/{folder}") for other in known]
            problem = unknown("file", name, others) if others else f"there is no file {name}"
            raise TestError(f"{problem}\n{_WHAT_TRAVELS}")
    text = "".join(pack.source(inside(name), list(map(inside, includes))) for name in files)
    return Program((), kept, text, is_built_in=False)


def words_of(given: str | Collection[str]) -> list[str]:
    return given.replace(",", " ").split() if isinstance(given, str) else list(given)


def require(device: Device, needs: str | Collection[str], subgroup_size: int | None = None) -> None:
    """Raises `Unsupported` if the device lacks a capability or an extension."""
    names = words_of(needs) + ["subgroups"] * bool(subgroup_size)
    extensions = {name for name in names if name.startswith(("cl_", "cles_"))}
    if stray := sorted({*names} - extensions - {*CAPABILITIES}):
        raise TestError(f"needs: {unknown('capability', stray[0], CAPABILITIES)}, or an extension's name")
    if lacking := device.facts.lacking(frozenset(names) - extensions) | (extensions - device.extensions):
        raise Unsupported(f"it needs {', '.join(sorted(lacking))}, which the device lacks")
    if subgroup_size and (offer := device.facts.subgroup_sizes) and subgroup_size not in offer:
        raise Unsupported(f"it needs sub-groups of {subgroup_size}, and the device offers {offer}")
