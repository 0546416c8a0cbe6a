"""All the kernels that a run can choose from: the built-in ones, and then those of its packs."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from kernels.descriptors.registry import FAMILIES
from kernels.errors import InputError
from kernels.packs.folder import SUFFIXES, Pack
from kernels.packs.manifest import kernels_of
from kernels.planning.kernel import Kernel


@cache
def built_in() -> tuple[Kernel[Any], ...]:
    return tuple(kernel for family in FAMILIES for kernel in _kernels_of_family(family))


def _kernels_of_family(family: str) -> Iterator[Kernel[Any]]:
    folder = Path(__file__).parents[1] / "builtin" / family
    if (folder / "kernels.toml").exists():
        paths = sorted(path for path in folder.iterdir() if path.suffix in SUFFIXES)
        pack = Pack(str(folder), tuple((path.name, path.read_text("utf-8")) for path in paths))
        yield from kernels_of(pack, built_in=True)
    yield from getattr(import_module(f"kernels.builtin.{family}"), "KERNELS", ())


@cache
def with_packs(packs: tuple[Pack, ...]) -> tuple[Kernel[Any], ...]:
    """Raises `InputError` for any mistake in a manifest."""
    kernels = {kernel.name: kernel for kernel in built_in()}
    for kernel in (kernel for pack in packs for kernel in kernels_of(pack)):
        if other := kernels.get(kernel.name):
            owner = f"a kernel of {other.origin}" if other.origin else "a built-in kernel"
            raise InputError(f"{kernel.origin}: kernel '{kernel.name}': name: {owner} has it already")
        kernels[kernel.name] = kernel
    return tuple(kernels.values())
