"""All the kernels that a run can choose from: the built-in ones, and then those of its packs."""

from functools import cache
from pathlib import Path

from kernels import rnn
from kernels.declaration import Kernel
from kernels.errors import InputError
from kernels.packs.folder import Pack, read_pack
from kernels.packs.manifest import kernels_of

# Folders of this package that are packs like any user's.
_BUILT_IN_PACKS = ("lstm", "matmul")


@cache
def built_in() -> tuple[Kernel, ...]:
    packs = [read_pack(Path(__file__).parent / name) for name in _BUILT_IN_PACKS]
    return (*rnn.KERNELS, *(kernel for pack in packs for kernel in kernels_of(pack, built_in=True)))


@cache
def with_packs(packs: tuple[Pack, ...]) -> tuple[Kernel, ...]:
    """Raises `InputError` for any mistake in a manifest."""
    kernels = {kernel.name: kernel for kernel in built_in()}
    for kernel in (kernel for pack in packs for kernel in kernels_of(pack)):
        if other := kernels.get(kernel.name):
            owner = f"a kernel of {other.origin}" if other.origin else "a built-in kernel"
            raise InputError(f"{kernel.origin}: kernel '{kernel.name}': name: {owner} has it already")
        kernels[kernel.name] = kernel
    return tuple(kernels.values())
