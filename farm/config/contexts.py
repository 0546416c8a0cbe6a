"""Reads what a run's options bring along: packs, a forced kernel, build options, skip lists, expectations."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from farm.config.expectations import read_expectations
from farm.model.request import Request
from kernels.errors import InputError, unknown
from kernels.packs.folder import read_pack
from kernels.packs.manifest import split_options
from kernels.selection.tunings import Variant
from suites.model.context import Context, Mode
from suites.model.skips import SkipList, Skipper, lists_for, read_skips
from workers.protocol import Unit


def read_context(
    folders: Iterable[str], kernel: str | None, build_options: str = "", mode: Mode = Mode.CHECK
) -> Context:
    """Read the packs and check the options. Any mistake raises `InputError` before anything runs."""
    try:
        options = split_options(build_options)
    except ValueError as error:
        raise InputError(f"--build-options '{build_options}': {error}") from None
    unique = {Path(folder).resolve(): Path(folder) for folder in folders}
    context = Context(packs=tuple(map(read_pack, unique.values())), build_options=options, mode=mode)
    if not context.packs and kernel is None:
        return context
    kernels = {name: known for known in context.kernels() for name in known.former_names}
    kernels |= {known.name: known for known in context.kernels()}
    if kernel is None:
        return context
    try:
        variant = Variant.parse(kernel)
        if variant.kernel not in kernels:
            hint = "" if context.packs else " (a pack's kernel needs --kernels DIR too)"
            raise ValueError(unknown("kernel", variant.kernel, kernels) + hint)
        variant = replace(variant, tunables=variant.among(kernels[variant.kernel]))
    except ValueError as error:
        raise InputError(f"--kernel: {error}") from None
    return replace(context, kernel=variant.kernel, variant=variant if variant.tunables else None)


def context_of(request: Request) -> Context:
    if request.check_skips and not (request.skip or request.expect):
        raise InputError("--check-skips needs a list to check: give --skip or --expect")
    context = read_context(request.kernels, request.kernel, request.build_options, request.mode)
    skips = tuple(skip_list for path in request.skip for skip_list in read_skips(Path(path)))
    expectations = read_expectations(Path(request.expect)) if request.expect else ()
    return replace(
        context,
        skips=skips,
        check_skips=request.check_skips,
        expectations=expectations,
        program=request.program,
        tunings=() if request.untuned else None,
    )


def remarks_on_skips(context: Context, units: Iterable[Unit], case_ids: Iterable[str]) -> Iterator[str]:
    """Yield a remark for each platform that has no skip list, and each entry that matches no case."""
    if not context.skips:
        return
    used: dict[SkipList, None] = {}
    for platform, backends in dict.fromkeys((unit.platform, unit.backends) for unit in units):
        lists = lists_for(context.skips, platform, backends)
        used |= dict.fromkeys(lists)
        for folder in sorted(
            {skip_list.folder or "" for skip_list in context.skips}
            - {skip_list.folder or "" for skip_list in lists}
        ):
            yield f"{folder} has no skip list for {platform} with the backend {' or '.join(backends)}"
    yield from (f"{entry} matches no case" for entry in Skipper(used).unmatched(case_ids))
