"""`clfarm list`, `run`, `fuzz`, `resume` and `rerun`."""

import atexit
import gc
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

from typer import Exit, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.messages import note
from farm.cli.options import command
from farm.cli.past_runs import show_run, summarize
from farm.config.options import FLAGS, RESULT_FILES, CaseOptions, Options
from farm.printable import counted, printable
from kernels.errors import FarmError

if TYPE_CHECKING:
    from farm.client.new_runs import PendingRun

Detach = Annotated[bool, Option("--detach", help="Hand the run to `clfarm serve`, and print its id.")]


@command("sources", *CaseOptions.__annotations__)
def list_cases(
    client: "options.Client",
    given: Options,
    count: Annotated[bool, Option("--count", help="Print only their number.")] = False,
) -> None:
    """Print case ids, one a line. Needs no device and no server, but for a program's own tests."""
    from farm.client import new_runs

    parts = with_setup_offered(lambda: new_runs.list_cases(client, given))
    if count:
        print(sum(cases.count() for _, cases in parts))
    else:
        sys.stdout.writelines(f"{case_id}\n" for case_id in new_runs.case_ids(parts))
    new_runs.check_listed(parts)


@command("sources", *FLAGS)
def run(
    client: "options.Client",
    given: Options,
    detach: Detach = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only say what would run where, and for how long.")
    ] = False,
) -> None:
    """Run cases on this machine or on a farm, with the live console."""
    from farm.client import new_runs
    from farm.reports.descriptions import forecast_line

    if not dry_run:
        _start(new_runs.prepare(client, given, detach), detach)
    planned, workloads, forecast = with_setup_offered(lambda: new_runs.forecast(client, given))
    for part, workload in zip(planned.parts, workloads, strict=True):
        which = f" of {part.request.subject}" if len(workloads) > 1 else ""
        cases = counted(workload.cases.count(), "case") + which
        cases = f"{part.request.fuzz} of fuzzing from {cases}" if part.request.fuzz else cases
        for target in part.targets:
            print(printable(f"{cases} on {planned.targets[target].title}"))
    if not any(part.request.fuzz for part in planned.parts):
        note(forecast_line(planned, forecast.seconds, forecast.unknown))
    if planned.gaps:
        raise FarmError(f"the run would be incomplete: {'; '.join(planned.gaps)}")


@command("sources", *(name for name in FLAGS if name not in ("fuzz", "program", "build", "budget")))
def fuzz(
    client: "options.Client",
    given: Options,
    duration: Annotated[
        str, Option("--for", metavar="DURATION", help="How long to look, such as 90s or 1h.")
    ],
    out: Annotated[
        Path | None, Option(metavar="FILE.toml", help="The plan of what it finds. By default fuzz-RUN.toml.")
    ] = None,
) -> None:
    """Look for failing cases, and shrink each. It varies the sources' cases, or those of all operations."""
    from farm.client import new_runs

    _start(new_runs.prepare_fuzzing(client, {**given, "fuzz": duration}, out), detach=False)


@command(*RESULT_FILES)
def resume(
    client: "options.Client", given: Options, run: options.RunName = None, detach: Detach = False
) -> None:
    """Go on with a run that was stopped, killed or cut short. No case that has a result runs again."""
    from farm.client import new_runs

    files, found = client.result_files(given), client.lookup.find(run, allow_stale=False)
    if found.finished and not found.gaps and client.history.done(found) == found.expected:
        note(f"run {found.id} is complete; `clfarm rerun` runs its failures again")
        show_run(client, files, found)
    _start(new_runs.prepare_resume(client, found, files), detach)


@command(*RESULT_FILES)
def rerun(
    client: "options.Client", given: Options, run: options.RunName = None, detach: Detach = False
) -> None:
    """Run a run's failures again. It is a new run, with each where it failed."""
    from farm.client import new_runs

    _start(new_runs.prepare_rerun(client, run, client.result_files(given)), detach)


def _start(pending: "PendingRun", detach: bool) -> NoReturn:
    from farm.console.progress import display_for

    atexit.register(gc.freeze)  # Or Python would walk all of Celery several times on its way out.
    if detach:
        print(run_id := pending.detach().id)
        note(f"`clfarm watch {run_id}` follows it")
        raise Exit
    board = with_setup_offered(lambda: pending.execute(display_for))
    summarize(pending.client, board, pending.files)
    raise Exit(board.status)
