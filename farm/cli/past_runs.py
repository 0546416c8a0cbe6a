"""`clfarm runs`, `show`, `watch`, `cancel` and `prune`."""

import sys
import time
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn

from typer import Argument, Exit, Option

from farm.cli import options
from farm.cli.messages import confirm, note
from farm.cli.options import command
from farm.config.options import RESULT_FILES, Options
from kernels.errors import InputError

if TYPE_CHECKING:
    from farm.model.records import Run
    from farm.model.scoreboard import Scoreboard
    from farm.reports.result_files import ResultFiles


@command("label", label="Only runs with this label, or whose value starts so. Repeatable.")
def runs(
    client: "options.Client",
    given: Options,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many.")] = 20,
    schedule: Annotated[str | None, Option(metavar="NAME", help="Only this schedule's sweeps.")] = None,
    status: Annotated[
        Literal["green", "red", "incomplete", "running"] | None, Option(help="Only runs that are so.")
    ] = None,
    since: Annotated[str | None, Option(metavar="TIME", help="Only the runs of the last 7d, or 12h.")] = None,
    as_json: options.JsonLines = False,
) -> None:
    """List past and running runs, the newest first."""
    from farm.client.run_filter import RunFilter
    from farm.console.listings import print_runs
    from farm.reports.json_lines import run_line

    wanted = RunFilter.of(schedule, given.get("label", ()), status, since)
    if not (found := client.runs(limit, wanted)):
        note("no run is like that" if any(wanted) else "there is no run yet; try `clfarm run smoke`")
    elif as_json:
        sys.stdout.writelines(run_line(run, score) for run, score in found)
    else:
        print_runs(found)


@command(*RESULT_FILES)
def show(client: "options.Client", given: Options, run: options.RunName = None) -> None:
    """Show a run's summary, also while it goes on. Exits as the run did."""
    show_run(client, client.result_files(given), client.lookup.find(run))


@command(*RESULT_FILES)
def watch(client: "options.Client", given: Options, run: options.RunName = None) -> None:
    """Follow a run with the live console. Exits as it does; Ctrl-C leaves it running."""
    from farm.console.progress import display_for

    show_run(client, client.result_files(given), client.lookup.watch(client.lookup.find(run), display_for))


@command()
def cancel(
    client: "options.Client",
    run: Annotated[str, Argument(metavar="RUN", help="A run's id, or a schedule's name.")],
) -> None:
    """Stop a run. It keeps its results, and can be resumed."""
    from farm.model.scoreboard import is_running

    if not is_running(found := client.lookup.find(run, allow_stale=False)):
        note(f"run {found.id} is not running")
    elif client.cancel(found):
        print(f"run {found.id} has stopped")
    else:
        print(f"run {found.id} stops as soon as its coordinator hears")


@command()
def prune(
    client: "options.Client",
    older_than: Annotated[str | None, Option(metavar="TIME", help="Such as 90d or 12h.")] = None,
    keep: Annotated[int | None, Option(metavar="N", min=0, help="Spare the newest N runs.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list them.")] = False,
    yes: options.Yes = False,
) -> None:
    """Remove old runs from history. That is this machine's, or the farm's."""
    from farm.config.durations import seconds_in

    if older_than is None and keep is None:
        raise InputError("say which runs to remove, with --older-than TIME, --keep N or both")
    before = time.time() - (0 if older_than is None else seconds_in(older_than, "--older-than"))
    whose = "the farm's history" if client.url else "this machine's history"
    if (ids := client.prune(before, keep or 0, dry_run=True)) and not dry_run:
        if not (yes or confirm(f"Remove {len(ids):,} runs from {whose}, for good?", default=False)):
            raise InputError("nothing was removed; `clfarm prune --yes` does not ask")
        ids = client.prune(before, keep or 0, dry_run=False)
    sys.stdout.writelines(f"{run_id}\n" for run_id in ids)
    note(f"{len(ids):,} runs {'would be' if dry_run else 'were'} removed from {whose}")


def show_run(client: "options.Client", files: "ResultFiles", run: "Run") -> NoReturn:
    with client.scoreboard(run) as board:
        summarize(client, board, files)
    raise Exit(board.status)


def summarize(client: "options.Client", board: "Scoreboard", files: "ResultFiles") -> None:
    """Write the files that were asked for, and print the summary."""
    from farm.console.summary import print_summary

    files.write(board, client.lookup)
    print_summary(board, client.history, to_stderr=files.use_standard_output)
