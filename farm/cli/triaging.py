"""`clfarm triage`, `shrink` and `baseline`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.past import lookup_in, open_history
from farm.cli.talk import note, warn
from kernels.errors import InputError

if TYPE_CHECKING:
    from farm.triage.reducing import Reduction


def triage(
    run: options.RunName = None, farm: options.Farm = None, as_json: options.JsonLines = False
) -> None:
    """Sort a run's failures into groups, each with its pattern and whom it blames."""
    from farm.console.cells import print_lines
    from farm.console.triaging import group_lines
    from farm.reports.json_lines import group_line
    from farm.triage.grouping import groups_of

    with open_history() as history:
        found = lookup_in(history, farm).find(run, warn)
        with history.snapshot():
            groups = groups_of(lambda red_only: history.results(found, red_only))
            if missing := found.expected - history.done(found):
                warn(f"run {found.id} lacks {missing:,} of its {found.expected:,} results")
    if as_json:
        sys.stdout.writelines(group_line(found, group) for group in groups)
    else:
        print_lines(group_lines(found, groups))


def baseline(
    out: Annotated[Path, Option(metavar="DIR", help="The folder that `run --expect` takes.")],
    run: options.RunName = None,
    farm: options.Farm = None,
    by_driver: Annotated[bool, Option("--by-driver", help="Expect this only of the run's drivers.")] = False,
) -> None:
    """Write a run's failures and flakes as what is expected of each model."""
    from farm.printable import printable
    from farm.triage.baselines import write_baselines

    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out}: it is a file, and a folder is needed")
    with open_history() as history:
        found = lookup_in(history, farm).find(run, warn)
        changes = list(write_baselines(history.results(found), out, by_driver, warn))
    sys.stdout.writelines(f"{printable(change)}\n" for change in changes)
    if not changes:
        note(f"run {found.id} changes nothing in {out}")


def shrink(
    command: Context,
    case: Annotated[str, Argument(metavar="CASE", help="The id of a case that fails.")],
    run: Annotated[
        str | None, Option("--run", metavar="RUN", help="Take the options and the unit from this run.")
    ] = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    kernels: options.Kernels = None,
    kernel: options.Kernel = None,
    build_options: options.BuildOptions = "",
    config: options.Config = None,
    timeout: options.Timeout = None,
    repeat: options.Repeat = 1,
    as_json: Annotated[bool, Option("--json", help="One object.")] = False,
) -> None:
    """Find the smallest case that fails in the same way, and its nearest neighbour that passes."""
    from msgspec.structs import replace

    from farm.contexts import context_of
    from farm.plans import plan_of
    from farm.triage.laboratory import laboratory
    from farm.triage.reducing import reduce, setting_of, sized_case
    from suites.case import without_ordinal

    case_id, typed = without_ordinal(case), options.typed(command)
    sized, address = sized_case(case_id), options.address_of(farm)
    request = plan_of(typed | {"case": [case_id]}).whole
    context = context_of(request)
    is_own = bool(typed.keys() & {"kernels", "kernel", "build_options", "config"})
    if run and is_own:
        raise InputError("--run brings its own kernels and options; give it or them")
    with open_history() as history:
        if run or (not is_own and history.runs(1)):
            lookup = lookup_in(history, farm)
            found = lookup.find(run, warn)
            if setting := setting_of(case_id, found, history):
                note(f"with the options of run {found.id}")
                given = {name: getattr(request, name) for name in typed.keys() & {"timeout", "repeat"}}
                given |= {"devices": request.devices, "within": ()} if device else {}
                request, context = replace(setting[0], **given), setting[1]
                address = address or options.address_of(found.farm)
            elif run:
                raise InputError(f"{case_id} did not fail in run {found.id}")
    options.check_fits_farm(request, address)

    def attempt() -> "Reduction":
        with laboratory(request, address, warn) as trying:
            return reduce(sized, case_id, request, context, trying)

    _print_reduction(with_setup_offered(attempt), as_json)


def _print_reduction(reduction: "Reduction", as_json: bool) -> None:
    from farm.console.cells import print_lines
    from farm.console.triaging import reduction_lines
    from farm.reports.json_lines import reduction_line

    if as_json:
        sys.stdout.write(reduction_line(reduction))
    else:
        print_lines(reduction_lines(reduction))
