"""`clfarm list`, `run`, `resume` and `rerun`."""

import atexit
import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Exit, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.messages import note, warn
from farm.cli.past_runs import check_outputs, conclude, display_for, lookup_in, open_history, present
from kernels.errors import FarmError, InputError

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from farm.history import History
    from farm.model.records import Run
    from farm.model.request import Request
    from farm.model.scoreboard import Scoreboard
    from farm.runs.lifecycle import FarmConnection
    from farm.scheduler.workload import Workload
    from workers.transport.address import Address


def list_cases(
    command: Context,
    sources: options.Sources = None,
    benchdnn: options.Benchdnn = None,
    case: options.Cases = None,
    driver: options.Driver = None,
    dialect: options.Dialect = None,
    generation: options.Generation = None,
    match: options.Match = None,
    fraction: options.Fraction = 1,
    program: options.Program = None,
    config: options.Config = None,
    farm: options.Farm = None,
    count: Annotated[bool, Option("--count", help="Print only their number.")] = False,
) -> None:
    """Print case ids, one a line. Needs no device and no server, but for a gtest program's tests."""
    from farm.config.plans import plan_of
    from farm.scheduler.case_list import DigestCounter
    from farm.scheduler.workload import Workload, case_list, require_cases
    from suites.model import context

    whole, requests, *_ = plan_of(options.typed(command))
    lists = [case_list(request) for request in requests]
    pairs = zip(requests, lists, strict=True)
    if waiting := [
        Workload(request, context.Context(), cases) for request, cases in pairs if cases.awaits_tests
    ]:
        options.check_fits_farm(whole, address := options.address_of(farm))
        for gap in with_setup_offered(lambda: _planned(whole, waiting, address)).gaps:
            warn(gap)
    if count:
        print(sum(cases.count() for cases in lists))
    else:
        seen = DigestCounter()
        sys.stdout.writelines(f"{planned.id}\n" for cases in lists for planned in cases.numbered(seen))
    if unreadable := [problem for cases in lists for problem in cases.unreadable]:
        raise InputError("\nerror: ".join(unreadable))
    require_cases(list(zip(requests, lists, strict=True)), warn)


def run(
    command: Context,
    sources: options.Sources = None,
    benchdnn: options.Benchdnn = None,
    case: options.Cases = None,
    driver: options.Driver = None,
    dialect: options.Dialect = None,
    generation: options.Generation = None,
    match: options.Match = None,
    fraction: options.Fraction = 1,
    skip: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="A skip list, or a folder of lists by platform. Repeatable."),
    ] = None,
    check_skips: Annotated[
        bool, Option("--check-skips", help="Run the skipped cases too, and list those that now pass.")
    ] = False,
    expect: Annotated[
        str | None, Option(metavar="DIR", help="Baselines, flakes and skips for each device model.")
    ] = None,
    platform: options.Platform = "",
    backend: options.Backends = None,
    config: options.Config = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="SEL[=N]", help="Without so many healthy units the run is incomplete."),
    ] = None,
    spread: Annotated[
        Literal["model", "unit", "any"],
        Option(help="Run each case on every model and driver, on every unit, or once anywhere."),
    ] = "model",
    kernels: options.Kernels = None,
    kernel: options.Kernel = None,
    untuned: Annotated[bool, Option("--untuned", help="Ignore what `clfarm tune` has stored.")] = False,
    build_options: options.BuildOptions = "",
    program: options.Program = None,
    mode: Annotated[
        Literal["check", "perf"], Option(help="perf checks every eligible kernel, and then times it.")
    ] = "check",
    allow_unimplemented: Annotated[
        bool, Option("--allow-unimplemented", help="A case that no kernel covers does not fail the run.")
    ] = False,
    timeout: options.Timeout = None,
    patience: Annotated[
        float, Option(metavar="SECONDS", help="How long to wait for a model's last unit, or for the server.")
    ] = 30,
    retries: Annotated[int, Option(metavar="N", min=0, help="How often a failure is tried again.")] = 1,
    repeat: options.Repeat = 1,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
    label: Annotated[
        list[str] | None, Option(metavar="KEY=VALUE", help="Record a commit or a build with the run.")
    ] = None,
    detach: options.Detach = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would run where.")] = False,
) -> None:
    """Run cases on this machine or on a farm, with the live console."""
    from farm.config.plans import plan_of
    from farm.scheduler.workload import workloads_of

    plan, address = plan_of(options.typed(command)), options.address_of(farm)
    options.check_fits_farm(plan.whole, address)
    workloads = workloads_of(plan.parts, warn)
    if dry_run:
        with_setup_offered(lambda: _dry_run(plan.whole, workloads, address))
        return
    named = [source for request in (plan.whole, *plan.parts) for source in request.selection.sources]
    files = (json_file, junit_file) if detach else (plan.json_file, plan.junit_file)
    check_outputs(*files, named)
    with open_history() as history:
        _start(plan.whole, workloads, address, history, detach, *files)


def resume(
    run: options.RunName = None,
    farm: options.Farm = None,
    detach: options.Detach = False,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Go on with a run that was stopped, killed or cut short. No case that has a result runs again."""
    from msgspec.structs import replace

    from farm.history.replication import is_whole
    from farm.model.scoreboard import is_running
    from farm.runs import lifecycle

    check_outputs(json_file, junit_file)
    with open_history() as history:
        lookup = lookup_in(history, farm)
        found = lookup.find(run)
        if found.finished and not found.gaps and history.done(found) == found.expected:
            note(f"run {found.id} is complete; `clfarm rerun` runs its failures again")
            present(found, history, json_file, junit_file)
        farm_history = lookup.farm_history
        # On a farm the claim decides, since it outlives a killed coordinator by seconds.
        if farm_history.is_ordered(found.id) if farm_history else is_running(found):
            raise InputError(f"run {found.id} is still running; `clfarm watch {found.id}` follows it")
        if not is_whole(history, found):
            raise InputError(f"run {found.id} ended before all its cases were stored; start it anew")

        def take_over(connection: "FarmConnection") -> "Run":
            if farm_history:
                from farm.remote.orders import Orders

                Orders(connection.server).set_cancelled(found.id, False)
            latest = replace(history.get(found.id) or found, deadline=None)
            return lifecycle.take_over(latest, connection, history, warn)

        _execute(found, take_over, lookup.address, history, detach, json_file, junit_file)


def rerun(
    run: options.RunName = None,
    farm: options.Farm = None,
    detach: options.Detach = False,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Run a run's failures again. It is a new run, with each where it failed."""
    from msgspec.structs import replace

    from farm.scheduler.workload import failures_of

    check_outputs(json_file, junit_file)
    with open_history() as history:
        lookup = lookup_in(history, farm)
        found = lookup.find(run)
        if not (workloads := failures_of(found, history, warn)):
            raise FarmError(f"run {found.id} has no failures, so nothing ran")
        request = replace(found.request, require={}, labels={**found.request.labels, "rerun-of": found.id})
        _start(request, workloads, lookup.address, history, detach, json_file, junit_file)


def _start(
    request: "Request",
    workloads: "Sequence[Workload]",
    address: "Address | None",
    history: "History",
    detach: bool,
    *files: Path | None,
) -> None:
    from farm.runs import lifecycle

    new = lifecycle.with_parts(lifecycle.new_run(request, address), workloads)
    _execute(
        new,
        lambda connection: lifecycle.begin(new, workloads, connection, history, warn),
        address,
        history,
        detach,
        *files,
    )


def _execute(
    run: "Run",
    prepare: "Callable[[FarmConnection], Run]",
    address: "Address | None",
    history: "History",
    detach: bool,
    *files: Path | None,
) -> None:
    from farm.runs import lifecycle

    if detach and not address:
        raise InputError("--detach hands the run to `clfarm serve`, so it needs --farm URL or CLFARM_URL")
    if detach and any(files):
        raise InputError("a detached run writes no files here; give --json or --junit to `clfarm watch`")

    def attempt() -> "Scoreboard":
        with lifecycle.connect(run, address, warn) as connection:
            if detach:
                _hand_over(prepare, connection, history)
            return lifecycle.coordinate(prepare(connection), connection, history, display_for)

    atexit.register(gc.freeze)  # Or Python would walk all of Celery several times on its way out.
    with lifecycle.rare_collections():
        board = with_setup_offered(attempt)
    conclude(board, history, *files)


def _hand_over(
    prepare: "Callable[[FarmConnection], Run]", connection: "FarmConnection", history: "History"
) -> None:
    from msgspec.structs import replace

    from farm.remote.farm_history import NO_SERVE, FarmHistory
    from farm.remote.orders import Orders, order_for

    farm_history = FarmHistory(connection.server, history)
    if not farm_history.daemons():
        raise FarmError(f"{NO_SERVE} to hand the run to")
    run = prepare(connection)
    if not farm_history.hand_over(run):
        raise FarmError(f"`clfarm serve` did not take run {run.id}; its log says why")
    Orders(connection.server).place(order_for(run))
    history.update(replace(run, host=""))
    print(run.id)
    note(f"`clfarm watch {run.id}` follows it")
    raise Exit


def _planned(request: "Request", workloads: "Sequence[Workload]", address: "Address | None") -> "Run":
    from farm.runs import lifecycle

    planned = lifecycle.with_parts(lifecycle.new_run(request, address), workloads)
    with lifecycle.connect(planned, address, warn) as connection:
        return lifecycle.with_tests(
            lifecycle.assign_targets(planned, connection, warn).run, workloads, connection, warn
        )


def _dry_run(request: "Request", workloads: "Sequence[Workload]", address: "Address | None") -> None:
    from farm.printable import printable

    planned = _planned(request, workloads, address)
    for part, workload in zip(planned.parts, workloads, strict=True):
        count, which = workload.cases.count(), f" of {part.request.subject}" * (len(workloads) > 1)
        for target in part.targets:
            print(printable(f"{count:,} cases{which} on {planned.targets[target].title}"))
    if planned.gaps:
        raise FarmError(f"the run would be incomplete: {'; '.join(planned.gaps)}")
