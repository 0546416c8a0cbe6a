"""All the kernels that a run can choose from: the built-in ones, and then those of its packs."""

from functools import cache
from pathlib import Path

from kernels import (
    basics,
    detection,
    elementwise,
    fixed_point,
    hashing,
    movement,
    normalization,
    primitives,
    products,
    reduction,
    resampling,
    rnn,
    training,
    windows,
)
from kernels.errors import InputError
from kernels.packs.folder import Pack, read_pack
from kernels.packs.manifest import kernels_of
from kernels.planning.kernel import Kernel

# Folders of this package that are packs like any user's.
_BUILT_IN_PACKS = ("lstm", "matmul")
_FAMILIES = (
    basics,
    detection,
    elementwise,
    fixed_point,
    hashing,
    movement,
    normalization,
    primitives,
    reduction,
    resampling,
    training,
    windows,
    products,
)


@cache
def built_in() -> tuple[Kernel, ...]:
    packs = [read_pack(Path(__file__).parents[1] / name) for name in _BUILT_IN_PACKS]
    declared = (kernel for pack in packs for kernel in kernels_of(pack, built_in=True))
    return (*rnn.KERNELS, *declared, *(kernel for family in _FAMILIES for kernel in family.KERNELS))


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
