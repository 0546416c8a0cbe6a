"""Lists cases, and starts, resumes and reruns runs."""

import logging
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from farm import added_cases
from farm.client.client import Client
from farm.config.options import Options
from farm.config.plans import is_plan, plan_of
from farm.history.replication import is_whole
from farm.history.store import Superseded
from farm.model.records import Gate, Run
from farm.model.request import Request
from farm.model.scoreboard import Scoreboard, is_running
from farm.remote.farm_history import NO_SERVE, FarmHistory
from farm.remote.orders import Orders, order_for
from farm.reports.result_files import ResultFiles
from farm.runs.display import DisplayFactory
from farm.runs.gates import gate_of
from farm.runs.launcher import Launcher, connect, new_run
from farm.runs.lookup import RunLookup
from farm.runs.scratch import scratch_farm
from farm.runs.slowdowns import with_slowdowns
from farm.scheduler.availability import Availability
from farm.scheduler.case_list import CaseList, DigestCounter
from farm.scheduler.workload import Workload, case_lists, failures_of, require_cases, workloads_of
from kernels.errors import FarmError, InputError
from suites.model.context import Context
from workers.transport.address import Address

if TYPE_CHECKING:
    from farm.runs.budget import Forecast

_log = logging.getLogger(__name__)


class PendingRun(NamedTuple):
    """A run whose input has been read and checked, and that has no coordinator yet."""

    client: Client
    run: Run
    address: Address | None
    files: ResultFiles
    workloads: Sequence[Workload] = ()  # A run that is resumed has none, since its cases are stored.
    fuzz_file: Path | None = None

    def execute(self, display_for: DisplayFactory) -> Scoreboard:
        """Coordinate the run to its end. Call this from the main thread, since signals stop the run."""
        with connect(self.run, self.address, self.client.history) as launcher:
            return launcher.coordinate(self._store(launcher), display_for, conclude=with_slowdowns)

    def detach(self) -> Run:
        """Hand the run to `clfarm serve`."""
        if self.run.request.own_program:
            raise InputError("--exec is for a local run, which cannot be detached")
        if not self.address:
            raise InputError("--detach hands the run to `clfarm serve`, so it needs --farm URL or CLFARM_URL")
        if any(workload.request.fuzz for workload in self.workloads):
            raise InputError("fuzzing cannot be detached; `clfarm schedule add` takes a plan that fuzzes")
        if any(self.files):
            raise InputError("a detached run writes no files here; give --json or --junit to `clfarm watch`")
        if any(part.request.icd or part.request.build for part in self.run.parts):
            raise InputError(
                "a run with --icd or --build cannot be detached, since its files are sent from here"
            )
        with connect(self.run, self.address, self.client.history) as launcher:
            farm_history = FarmHistory(launcher.server, launcher.history)
            if not farm_history.daemons():
                raise FarmError(f"{NO_SERVE} to hand the run to")
            if not farm_history.hand_over(run := self._store(launcher)):
                raise FarmError(f"`clfarm serve` did not take run {run.id}; its log says why")
            Orders(launcher.server).place(order_for(run))
            return launcher.history.update(replace(run, host=""))

    def _store(self, launcher: Launcher) -> Run:
        if self.workloads:
            fuzz_file = self.fuzz_file or Path(f"fuzz-{self.run.id}.toml")
            return added_cases.begin(launcher, self.run, self.workloads, fuzz_file)
        run = self.run
        if self.address:  # We hold the claim, so whoever had the run since we looked it up has gone.
            Orders(launcher.server).set_cancelled(run.id, False)
            run = launcher.history.get(run.id) or run
        try:
            gate = replace(run.gate, budget=None, max_fail=None)
            return launcher.take_over(replace(run, deadline=None, gate=gate))
        except Superseded:
            raise InputError(
                f"another command has just resumed run {run.id}; `clfarm watch {run.id}` follows it"
            ) from None


def prepare(client: Client, options: Options, detach: bool) -> PendingRun:
    started, plan = time.time(), client.plan(options)
    if plan.options.get("prepare"):
        _log.warning("only a sweep runs the plan's `prepare`; this run takes the files as they are")
    workloads = workloads_of(plan.parts)
    sources = [source for request in (plan.whole, *plan.parts) for source in request.selection.sources]
    files = ResultFiles.checked(options if detach else plan.options, sources)
    run = replace(new_run(plan.whole, client.address, workloads), gate=gate_of(plan.options, client.lookup))
    run = replace(run, started=started) if run.gate.budget else run  # The time to read and to look up counts.
    return PendingRun(client, run, client.address, files, workloads)


def prepare_fuzzing(client: Client, options: Options, file: Path | None) -> PendingRun:
    if file and not is_plan(file.name):
        raise InputError(f"--out {file}: what fuzzing finds is a plan, so its name must end in .toml")
    if file and file.exists():
        raise InputError(f"--out {file}: it exists, and may hold earlier finds; name a new file")
    return prepare(client, options, detach=False)._replace(fuzz_file=file)


def prepare_resume(client: Client, run: Run, files: ResultFiles) -> PendingRun:
    # On a farm the claim decides, since it outlives a killed coordinator by seconds.
    farm_history = client.lookup.farm_history
    if farm_history.is_ordered(run.id) if farm_history else is_running(run):
        raise InputError(f"run {run.id} is still running; `clfarm watch {run.id}` follows it")
    if not is_whole(client.history, run):
        raise InputError(f"run {run.id} ended before all its cases were stored; start it anew")
    return PendingRun(client, run, client.lookup.address, files)


def prepare_rerun(client: Client, name: str | None, files: ResultFiles) -> PendingRun:
    run = client.lookup.find(name, allow_stale=False)
    if not (workloads := failures_of(run, client.history)):
        raise FarmError(f"run {run.id} has no failures, so nothing ran")
    request = replace(run.request, require={}, labels={**run.request.labels, "rerun-of": run.id})
    address = client.lookup.address
    if against := run.gate.against:
        RunLookup(client.history, address).find(against)
    again = replace(new_run(request, address, workloads), gate=Gate(against=against))
    return PendingRun(client, again, address, files, workloads)


def dry_run(client: Client, request: Request, workloads: Sequence[Workload]) -> Availability:
    """Return the run with its targets and gaps, and its units, without running or storing it."""
    with scratch_farm(request, client.address, workloads) as launcher:
        run, units = launcher.assign_targets(new_run(request, client.address, workloads))
        return Availability(launcher.list_tests(run, workloads), units)


def forecast(client: Client, options: Options) -> "tuple[Run, list[Workload], Forecast]":
    """Return what `--dry-run` tells."""
    from farm.runs.budget import Forecast

    plan = client.plan(options)
    workloads, gate = workloads_of(plan.parts), gate_of(plan.options, client.lookup)
    run, units = dry_run(client, plan.whole, workloads)
    return (run := replace(run, gate=gate)), workloads, Forecast(run, workloads, units, client.lookup)


def list_cases(client: Client, options: Options) -> list[tuple[Request, CaseList]]:
    """Return the cases of each part. Only a program's own tests need a device and a server."""
    parts = list(case_lists(plan_of(options).parts))
    if waiting := [Workload(request, Context(), cases) for request, cases in parts if cases.awaits_tests]:
        for gap in dry_run(client, client.plan(options).whole, waiting).run.gaps:
            _log.warning(gap)
    return parts


def case_ids(parts: Sequence[tuple[Request, CaseList]]) -> Iterator[str]:
    seen = DigestCounter()
    return (case.id for _, cases in parts for case in cases.numbered(seen))


def check_listed(parts: Sequence[tuple[Request, CaseList]]) -> None:
    """Raise if a source could not be read, or if there are no cases."""
    if unreadable := [problem for _, cases in parts for problem in cases.unreadable]:
        raise InputError("\nerror: ".join(unreadable))
    require_cases(parts)
