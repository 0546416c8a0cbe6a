"""Reads what a run's options bring along: packs, tests, build options, skip lists and expectations."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from farm.config.expectations import read_expectations
from farm.model.request import Request
from kernels.errors import InputError, unknown
from kernels.packs.folder import read_pack
from kernels.packs.manifest import split_options
from kernels.selection.tunings import Variant
from suites.kernel_tests.files import read_folders, tests_in
from suites.model.context import Context
from suites.model.skips import SkipList, Skipper, lists_for, read_skips
from workers.protocol import Unit


def context_of(request: Request) -> Context:
    """Read the packs, tests and lists, and check the options. Any mistake raises `InputError`."""
    if request.check_skips and not (request.skip or request.expect):
        raise InputError("--check-skips needs a list to check: give --skip or --expect")
    try:
        options = split_options(request.build_options)
    except ValueError as error:
        raise InputError(f"--build-options '{request.build_options}': {error}") from None
    folders = {Path(folder).resolve(): Path(folder) for folder in request.kernels}
    context = Context(
        packs=tuple(map(read_pack, folders.values())),
        tests=read_folders(request.tests),
        build_options=options,
        mode=request.mode,
        data=request.data,
        recheck=request.recheck,
        skips=tuple(skip_list for path in request.skip for skip_list in read_skips(Path(path))),
        check_skips=request.check_skips,
        expectations=read_expectations(Path(request.expect)) if request.expect else (),
        program=request.program,
        tunings=() if request.untuned else None,
    )
    if context.packs:
        context.kernels()  # It reads their manifests.
    return context if request.kernel is None else _forcing(context, request)


def _forcing(context: Context, request: Request) -> Context:
    """`--kernel` names a kernel or a Python test, and perhaps values of its tunables."""
    spaces = {name: known.space for known in context.kernels() for name in known.former_names}
    spaces |= {known.name: known.space for known in context.kernels()}
    for path in request.tests.values():
        with suppress(InputError):  # A file that cannot be read has a case that says so.
            spaces |= {test.name: test.space for test in tests_in(Path(path)).values()}
    try:
        variant = Variant.parse(request.kernel or "")
        if variant.kernel not in spaces:
            hint = "" if context.packs or context.tests else " (a pack's kernel needs --kernels DIR too)"
            raise ValueError(unknown("kernel", variant.kernel, spaces) + hint)
        variant = replace(variant, tunables=variant.among(spaces[variant.kernel]))
    except ValueError as error:
        raise InputError(f"--kernel: {error}") from None
    return replace(context, kernel=variant.kernel, variant=variant if variant.tunables else None)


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
