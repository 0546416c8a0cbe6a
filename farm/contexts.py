"""Reads what a run's options bring along: packs, a forced kernel, build options."""

from collections.abc import Iterable
from pathlib import Path

from kernels.errors import InputError
from kernels.packs.folder import read_pack
from kernels.packs.formula import unknown
from kernels.packs.manifest import split_options
from suites.context import Context, Mode


def read_context(
    folders: Iterable[str], kernel: str | None, build_options: str = "", mode: Mode = Mode.CHECK
) -> Context:
    """Raises `InputError` for any mistake in them, before anything runs."""
    try:
        options = split_options(build_options)
    except ValueError as error:
        raise InputError(f"--build-options '{build_options}': {error}") from None
    unique = {Path(folder).resolve(): Path(folder) for folder in folders}
    context = Context(
        packs=tuple(map(read_pack, unique.values())), kernel=kernel, build_options=options, mode=mode
    )
    if context.packs or kernel is not None:
        names = [one.name for one in context.kernels()]
        if kernel not in (None, *names):
            raise InputError(f"--kernel: {unknown('kernel', str(kernel), names)}")
    return context
