"""Tells whether a kernel's source differs between two runs, and how."""

import difflib
import re
from collections.abc import Iterable, Iterator, Mapping

from farm.history import History
from farm.model.records import Run
from kernels.errors import ClfarmError
from kernels.packs.declared import DeclaredKernel
from kernels.packs.manifest import kernels_of
from suites.kernel_tests.case import file_in
from suites.model.context import Context

Files = Mapping[str, str]  # Each one's text, by its path.
_MOST_LINES = 200


def brought_sources(context: Context) -> dict[str, Files]:
    """The files of each pack's kernel by its name, and of each file of Python tests by python/FILE."""
    sources: dict[str, Files] = {}
    for pack in context.packs:
        try:
            kernels = kernels_of(pack)
        except ClfarmError:  # Another release may have read it.
            continue
        sources |= {kernel.name: dict(_files_of(kernel, dict(pack.files))) for kernel in kernels}
    for folder in context.tests:
        for name, path in folder.tests.items():
            others = set(folder.tests.values()) - {path}
            sources[f"python/{name}"] = {file: text for file, text in folder.pack.files if file not in others}
    return sources


def _files_of(kernel: DeclaredKernel, files: Files) -> Iterator[tuple[str, str]]:
    included = re.findall(r'^#line 1 "(.*)"$', kernel.program.text, re.MULTILINE)
    yield from ((name, files[name]) for name in included if name in files)
    yield "its manifest", "\n".join(f"{key} = {value!r}" for key, value in kernel.table)


def source_diff(
    history: History, case_id: str, kernel: str | None, *sides: tuple[Run, int]
) -> tuple[str, ...]:
    """A unified diff between two runs, each with its number of the case. History has no built-in sources."""
    name = f"python/{file}" if (file := file_in(case_id)) else kernel or ""
    before, after = (
        brought_sources(history.context_of(run.part_of(number))).get(name) for run, number in sides
    )
    if before is None or after is None:
        return ()
    lines = [line for path in {**before, **after} for line in _diff(path, before, after)]
    return (
        *lines[:_MOST_LINES],
        *[f"and {len(lines) - _MOST_LINES:,} more lines"] * (len(lines) > _MOST_LINES),
    )


def _diff(path: str, *sides: Files) -> Iterable[str]:
    before, after = (files.get(path, "").splitlines() for files in sides)
    return difflib.unified_diff(before, after, path, path, n=2, lineterm="")
