"""Runs a few cases at a time on a farm, and leaves no trace of them in history."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext
from pathlib import Path
from typing import Protocol

from farm import launch
from farm.history import History
from farm.records import PlannedCase, Result, Run
from farm.request import Request
from farm.workload import Known, Load
from kernels.errors import FarmError
from suites.model.context import Context
from workers.address import Address
from workers.server import Server


class Trying(Protocol):
    def __call__(
        self, request: Request, context: Context, case_ids: Sequence[str], data: bytes | None = None
    ) -> tuple[Run, list[Result]]:
        """`data` defines the case, where its id does not."""


@contextmanager
def premises(
    request: Request, address: Address | None, warn: launch.Warn
) -> Iterator[tuple[launch.Site, History]]:
    """`request` says which workers a local farm has. They stay up, and warm, between tries."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="clfarm-"))
        history = stack.enter_context(History(Path(folder) / "history.sqlite"))
        if address:
            site = launch.Site(Server(address), lambda: None)
        else:
            site = stack.enter_context(launch.site_of(launch.new_run(request, None), None, warn))
        yield site, history


@contextmanager
def laboratory(request: Request, address: Address | None, warn: launch.Warn) -> Iterator[Trying]:
    with premises(request, address, warn) as (site, history):

        def attempt(
            request: Request, context: Context, case_ids: Sequence[str], data: bytes | None = None
        ) -> tuple[Run, list[Result]]:
            cases = Known(
                [PlannedCase(n, one, one.partition("/")[0], data=data) for n, one in enumerate(case_ids)]
            )
            new = launch.new_run(request, address)
            run = launch.begin(new, [Load(request, context, cases)], site, history, warn)
            run = launch.conduct(run, site, history, lambda _: nullcontext()).run
            if run.gaps or history.done(run) < run.expected:
                raise FarmError(f"the cases did not all run: {'; '.join(run.gaps)}")
            return run, list(history.results(run))

        yield attempt
