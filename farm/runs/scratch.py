"""Small runs that leave no trace in history, for shrinking, experiments and tuning."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from msgspec.structs import replace

from farm.history import History
from farm.model.records import PlannedCase, Result, Run
from farm.model.request import Request
from farm.runs.launcher import Launcher, connect, new_run
from farm.scheduler.workload import FixedCases, Workload
from kernels.errors import FarmError
from suites.model.context import Context
from workers.transport.address import Address
from workers.transport.server import Server


class Interrupted(FarmError):
    """A small run was stopped, or lost its units."""


@contextmanager
def _scratch_history() -> Iterator[History]:
    with (
        tempfile.TemporaryDirectory(prefix="clfarm-") as folder,
        History(Path(folder) / "history.sqlite") as history,
    ):
        yield history


@contextmanager
def scratch_farm(
    request: Request, address: Address | None, workloads: Sequence[Workload] = ()
) -> Iterator[Launcher]:
    """Give a launcher with a temporary history. A local farm stays up, and warm, between its runs."""
    run = new_run(request, address, workloads)
    with (
        _scratch_history() as history,
        nullcontext(Launcher(Server(address), history))
        if address
        else connect(run, None, history) as launcher,
    ):
        yield launcher


@contextmanager
def with_scratch_history(launcher: Launcher) -> Iterator[Launcher]:
    """The same, on a farm that is already in use."""
    with _scratch_history() as history:
        yield Launcher(launcher.server, history, launcher.agent, user=launcher.user)


def run_cases(
    launcher: Launcher, request: Request, context: Context, case_ids: Sequence[str], data: bytes | None
) -> tuple[Run, list[Result]]:
    """Run all of the cases, or raise `Interrupted`. `data` defines a case whose id does not."""
    cases = [PlannedCase(n, case, case.partition("/")[0], data=data) for n, case in enumerate(case_ids)]
    request = replace(request, sanitize=False)
    workloads = [Workload(request, context, FixedCases(cases))]
    run = launcher.coordinate(launcher.begin(new_run(request, launcher.address, workloads), workloads)).run
    if run.gaps or launcher.history.done(run) < run.expected:
        raise Interrupted(f"the cases did not all run: {'; '.join(run.gaps)}")
    return run, list(launcher.history.results(run))
