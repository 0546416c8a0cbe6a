"""What can be done with a kernel's file before it has a test: start one, and compile it on every model."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from farm.client.client import Client
from farm.config.contexts import context_of
from farm.config.options import Options
from farm.config.plans import plan_of
from farm.model.records import PlannedCase, Result
from farm.runs.launcher import new_run
from farm.runs.scratch import scratch_farm
from farm.scheduler.workload import FixedCases, Workload
from kernels.errors import InputError
from kernels.packs.folder import split_includes
from kernels.packs.manifest import split_options
from suites.kernel_tests.building import SUITE, BuildCase
from suites.kernel_tests.files import absolute, source_of
from suites.kernel_tests.starter import starter


def new_tests(kernels: Path, prefixes: Sequence[Path], tests: Path) -> str:
    """Return the text of a file of tests to fill in, which is to be saved as `tests`."""
    file, *before = (os.path.relpath(absolute(path), absolute(tests).parent) for path in (kernels, *prefixes))
    return starter(source_of(kernels), file, before)


def build(
    client: Client, files: Sequence[str], prefixes: Sequence[Path], options: Options
) -> tuple[list[tuple[str, Result]], list[str]]:
    """Return each file with its result on each model, and the reasons why some models are missing."""
    request, files = plan_of(options).whole, list(dict.fromkeys(files))
    if client.address:
        request.check_fits_shared_farm()
    try:
        kept, includes = split_includes(split_options(request.build_options))
    except ValueError as error:
        raise InputError(f"--build-options '{request.build_options}': {error}") from None
    prefix = "".join(source_of(path, includes) for path in prefixes)
    sources = {str(number): prefix + source_of(Path(file), includes) for number, file in enumerate(files)}
    context = replace(context_of(request), sources=sources, build_options=kept, tunings=())
    request = replace(request, kernels=tuple(files), retries=0)
    cases = [PlannedCase(int(number), BuildCase(number).id, SUITE) for number in sources]
    workloads = [Workload(request, context, FixedCases(cases))]
    with scratch_farm(request, client.address, workloads) as launcher:
        run = launcher.coordinate(launcher.begin(new_run(request, client.address, workloads), workloads)).run
        return [(files[result.case.number], result) for result in launcher.history.results(run)], list(
            run.gaps
        )
