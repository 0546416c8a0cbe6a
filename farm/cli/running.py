"""`clfarm list`, `run`, `resume` and `rerun`."""

import atexit
import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Context, Exit, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.past import check_outputs, conclude, display_for, lookup_in, open_history, present
from farm.cli.talk import note, warn
from kernels.errors import FarmError, InputError

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from farm.history import History
    from farm.launch import Site
    from farm.records import Run
    from farm.request import Request
    from farm.scoreboard import Scoreboard
    from farm.workload import Load
    from workers.address import Address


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
    from farm.planning import Seen
    from farm.plans import plan_of
    from farm.workload import Load, case_list, require_cases
    from suites.model import context

    whole, requests, *_ = plan_of(options.typed(command))
    lists = [case_list(request) for request in requests]
    pairs = zip(requests, lists, strict=True)
    if waiting := [Load(request, context.Context(), cases) for request, cases in pairs if cases.awaits_tests]:
        options.check_fits_farm(whole, address := options.address_of(farm))
        for gap in with_setup_offered(lambda: _planned(whole, waiting, address)).gaps:
            warn(gap)
    if count:
        print(sum(cases.count() for cases in lists))
    else:
        seen = Seen()
        sys.stdout.writelines(f"{one.id}\n" for cases in lists for one in cases.numbered(seen))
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
    from farm.plans import plan_of
    from farm.workload import loads_of

    plan, address = plan_of(options.typed(command)), options.address_of(farm)
    options.check_fits_farm(plan.whole, address)
    loads = loads_of(plan.parts, warn)
    if dry_run:
        with_setup_offered(lambda: _rehearse(plan.whole, loads, address))
        return
    named = [source for request in (plan.whole, *plan.parts) for source in request.selection.sources]
    files = (json_file, junit_file) if detach else (plan.json_file, plan.junit_file)
    check_outputs(*files, named)
    with open_history() as history:
        _start(plan.whole, loads, address, history, detach, *files)


def resume(
    run: options.RunName = None,
    farm: options.Farm = None,
    detach: options.Detach = False,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Go on with a run that was stopped, killed or cut short. No case that has a result runs again."""
    from msgspec.structs import replace

    from farm import launch
    from farm.history.copying import is_whole
    from farm.scoreboard import is_running

    check_outputs(json_file, junit_file)
    with open_history() as history:
        lookup = lookup_in(history, farm)
        found = lookup.find(run)
        if found.finished and not found.gaps and history.done(found) == found.expected:
            note(f"run {found.id} is complete; `clfarm rerun` runs its failures again")
            present(found, history, json_file, junit_file)
        library = lookup.library
        # On a farm the claim decides, since it outlives a killed coordinator by seconds.
        if library.is_ordered(found.id) if library else is_running(found):
            raise InputError(f"run {found.id} is still running; `clfarm watch {found.id}` follows it")
        if not is_whole(history, found):
            raise InputError(f"run {found.id} ended before all its cases were stored; start it anew")

        def take_over(site: "Site") -> "Run":
            if library:
                from farm.hub.orders import Orders

                Orders(site.server).set_cancelled(found.id, False)
            latest = replace(history.get(found.id) or found, deadline=None)
            return launch.take_over(latest, site, history, warn)

        _carry_out(found, take_over, lookup.address, history, detach, json_file, junit_file)


def rerun(
    run: options.RunName = None,
    farm: options.Farm = None,
    detach: options.Detach = False,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Run a run's failures again. It is a new run, with each where it failed."""
    from msgspec.structs import replace

    from farm.workload import failures_of

    check_outputs(json_file, junit_file)
    with open_history() as history:
        lookup = lookup_in(history, farm)
        found = lookup.find(run)
        if not (loads := failures_of(found, history, warn)):
            raise FarmError(f"run {found.id} has no failures, so nothing ran")
        request = replace(found.request, require={}, labels={**found.request.labels, "rerun-of": found.id})
        _start(request, loads, lookup.address, history, detach, json_file, junit_file)


def _start(
    request: "Request",
    loads: "Sequence[Load]",
    address: "Address | None",
    history: "History",
    detach: bool,
    *files: Path | None,
) -> None:
    from farm import launch

    new = launch.with_parts(launch.new_run(request, address), loads)
    _carry_out(
        new, lambda site: launch.begin(new, loads, site, history, warn), address, history, detach, *files
    )


def _carry_out(
    run: "Run",
    prepare: "Callable[[Site], Run]",
    address: "Address | None",
    history: "History",
    detach: bool,
    *files: Path | None,
) -> None:
    from farm import launch

    if detach and not address:
        raise InputError("--detach hands the run to `clfarm serve`, so it needs --farm URL or CLFARM_URL")
    if detach and any(files):
        raise InputError("a detached run writes no files here; give --json or --junit to `clfarm watch`")

    def attempt() -> "Scoreboard":
        with launch.site_of(run, address, warn) as site:
            if detach:
                _hand_over(prepare, site, history)
            return launch.conduct(prepare(site), site, history, display_for)

    atexit.register(gc.freeze)  # Or Python would walk all of Celery several times on its way out.
    with launch.rare_collections():
        board = with_setup_offered(attempt)
    conclude(board, history, *files)


def _hand_over(prepare: "Callable[[Site], Run]", site: "Site", history: "History") -> None:
    from msgspec.structs import replace

    from farm.hub.library import NO_SERVE, Library
    from farm.hub.orders import Orders, order_for

    library = Library(site.server, history)
    if not library.serves():
        raise FarmError(f"{NO_SERVE} to hand the run to")
    run = prepare(site)
    if not library.hand_over(run):
        raise FarmError(f"`clfarm serve` did not take run {run.id}; its log says why")
    Orders(site.server).place(order_for(run))
    history.update(replace(run, host=""))
    print(run.id)
    note(f"`clfarm watch {run.id}` follows it")
    raise Exit


def _planned(request: "Request", loads: "Sequence[Load]", address: "Address | None") -> "Run":
    from farm import launch

    planned = launch.with_parts(launch.new_run(request, address), loads)
    with launch.site_of(planned, address, warn) as site:
        return launch.with_tests(launch.staffed(planned, site, warn).run, loads, site, warn)


def _rehearse(request: "Request", loads: "Sequence[Load]", address: "Address | None") -> None:
    from farm.printable import printable

    planned = _planned(request, loads, address)
    for part, load in zip(planned.parts, loads, strict=True):
        count, which = load.cases.count(), f" of {part.request.subject}" * (len(loads) > 1)
        for target in part.targets:
            print(printable(f"{count:,} cases{which} on {planned.targets[target].title}"))
    if planned.gaps:
        raise FarmError(f"the run would be incomplete: {'; '.join(planned.gaps)}")
