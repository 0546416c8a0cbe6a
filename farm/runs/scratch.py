"""Runs a few cases at a time on a farm, and leaves no trace of them in history."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from farm.history import History
from farm.model.records import PlannedCase, Result, Run
from farm.model.request import Request
from farm.runs import lifecycle
from farm.scheduler.workload import FixedCases, Workload
from kernels.errors import FarmError
from suites.model.context import Context
from workers.transport.address import Address
from workers.transport.server import Server


class CaseRunner(Protocol):
    def __call__(
        self, request: Request, context: Context, case_ids: Sequence[str], data: bytes | None = None
    ) -> tuple[Run, list[Result]]:
        """`data` defines the case, where its id does not."""


@contextmanager
def scratch_farm(
    request: Request, address: Address | None, warn: lifecycle.Warn
) -> Iterator[tuple[lifecycle.FarmConnection, History]]:
    """`request` says which workers a local farm has. They stay up, and warm, between tries."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="clfarm-"))
        history = stack.enter_context(History(Path(folder) / "history.sqlite"))
        if address:
            connection = lifecycle.FarmConnection(Server(address), lambda: None)
        else:
            connection = stack.enter_context(lifecycle.connect(lifecycle.new_run(request, None), None, warn))
        yield connection, history


@contextmanager
def scratch_runner(request: Request, address: Address | None, warn: lifecycle.Warn) -> Iterator[CaseRunner]:
    with scratch_farm(request, address, warn) as (connection, history):

        def run_cases(
            request: Request, context: Context, case_ids: Sequence[str], data: bytes | None = None
        ) -> tuple[Run, list[Result]]:
            cases = FixedCases(
                [
                    PlannedCase(n, case_id, case_id.partition("/")[0], data=data)
                    for n, case_id in enumerate(case_ids)
                ]
            )
            new = lifecycle.new_run(request, address)
            run = lifecycle.begin(new, [Workload(request, context, cases)], connection, history, warn)
            run = lifecycle.coordinate(run, connection, history, lambda _: nullcontext()).run
            if run.gaps or history.done(run) < run.expected:
                raise FarmError(f"the cases did not all run: {'; '.join(run.gaps)}")
            return run, list(history.results(run))

        yield run_cases
