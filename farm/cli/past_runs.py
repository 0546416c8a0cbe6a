"""`clfarm runs`, `show`, `watch`, `cancel` and `prune`."""

import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from farm.cli import options
from farm.cli.messages import confirm, note, warn
from kernels.errors import InputError

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from farm.history import History
    from farm.model.records import Run
    from farm.model.scoreboard import Scoreboard
    from farm.runs.lifecycle import Display
    from farm.runs.lookup import RunLookup

_CANCEL_SECONDS = 15.0
_PRUNE_SECONDS = 3600.0


def open_history() -> "History":
    from farm import folders
    from farm.history import History

    return History(folders.history_file())


def lookup_in(history: "History", farm: str | None) -> "RunLookup":
    from farm.runs.lookup import RunLookup

    return RunLookup(history, lambda url: options.address_of(farm or url))


def display_for(board: "Scoreboard") -> "AbstractContextManager[Display]":
    from farm.console import progress

    return progress.display_for(board)


def runs(
    limit: Annotated[int, Option(metavar="N", min=1, help="How many.")] = 20, farm: options.Farm = None
) -> None:
    """List past and running runs, the newest first."""
    from farm.console.listings import print_runs
    from farm.model.scoreboard import Score

    with open_history() as history:
        if farm_history := lookup_in(history, farm).farm_history:
            from farm.remote.queries import ListRuns

            listed = farm_history.listing(ListRuns(limit, scored=True))
            seen = farm_history.as_seen([entry.run for entry in listed])
            found = [(run, entry.score or Score()) for run, entry in zip(seen, listed, strict=True)]
        else:
            found = [(run, Score.of(history.counts(run))) for run in history.runs(limit)]
    if found:
        print_runs(found)
    else:
        note("there is no run yet; try `clfarm run smoke`")


def show(
    run: options.RunName = None,
    farm: options.Farm = None,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Show a run's summary, also while it goes on. Exits as the run did."""
    check_outputs(json_file, junit_file)
    with open_history() as history:
        present(lookup_in(history, farm).find(run, warn), history, json_file, junit_file)


def watch(
    run: options.RunName = None,
    farm: options.Farm = None,
    json_file: options.JsonFile = None,
    junit_file: options.JunitFile = None,
) -> None:
    """Follow a run with the live console. Exits as it does; Ctrl-C leaves it running."""
    from farm.runs.lookup import follow

    check_outputs(json_file, junit_file)
    with open_history() as history:
        lookup = lookup_in(history, farm)
        present(follow(lookup.find(run, warn), lookup, history, display_for), history, json_file, junit_file)


def cancel(
    run: Annotated[str, Argument(metavar="RUN", help="A run's id, or a schedule's name.")],
    farm: options.Farm = None,
) -> None:
    """Stop a run. It keeps its results, and can be resumed."""
    from farm.model.scoreboard import is_running

    with open_history() as history:
        lookup = lookup_in(history, farm)
        if not is_running(found := lookup.find(run)):
            note(f"run {found.id} is not running")
            return
        if lookup.farm_history:
            from farm.remote.orders import Orders

            Orders(lookup.farm_history.server).set_cancelled(found.id, True)
        else:
            history.cancel(found)
        deadline = time.monotonic() + _CANCEL_SECONDS
        while is_running(found := lookup.refreshed(found)) and time.monotonic() < deadline:
            time.sleep(0.1)
    print(
        f"run {found.id} {'stops as soon as its coordinator hears' if is_running(found) else 'has stopped'}"
    )


def prune(
    older_than: Annotated[str | None, Option(metavar="TIME", help="Such as 90d or 12h.")] = None,
    keep: Annotated[int | None, Option(metavar="N", min=0, help="Spare the newest N runs.")] = None,
    farm: options.Farm = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list them.")] = False,
    yes: options.Yes = False,
) -> None:
    """Remove old runs from history. That is this machine's, or the farm's."""
    from farm.history import retention
    from farm.remote.schedules import seconds_in

    if older_than is None and keep is None:
        raise InputError("say which runs to remove, with --older-than TIME, --keep N or both")
    before = time.time() - (0 if older_than is None else seconds_in(older_than, "--older-than"))
    with open_history() as history:
        farm_history = lookup_in(history, farm).farm_history

        def remove(only_list: bool) -> list[str]:
            if farm_history:
                from farm.remote.queries import PruneRuns

                answers = farm_history.ask_daemons(
                    PruneRuns(before, keep or 0, only_list), list[str], _PRUNE_SECONDS
                )
                return sorted({run for answer in answers for run in answer})
            old = retention.prunable(history.runs(), before, keep or 0)
            retention.prune(history, [] if only_list else old)
            return [run.id for run in reversed(old)]

        whose, ids = (
            "the farm's history" if farm_history else "this machine's history",
            remove(only_list=True),
        )
        if ids and not dry_run:
            if not (yes or confirm(f"Remove {len(ids):,} runs from {whose}, for good?", default=False)):
                raise InputError("nothing was removed; `clfarm prune --yes` does not ask")
            ids = remove(only_list=False)
    for run in ids:
        print(run)
    note(f"{len(ids):,} runs {'would be' if dry_run else 'were'} removed from {whose}")


def check_outputs(json_file: Path | None, junit_file: Path | None, sources: Iterable[str] = ()) -> None:
    from farm.output_files import check_writable

    taken = {Path(source).resolve(): "a source" for source in sources}
    for option, path in (("--json", json_file), ("--junit", junit_file)):
        if path:
            if path.resolve() in taken:
                raise InputError(f"{option} {path} would overwrite {taken[path.resolve()]}")
            taken[path.resolve()] = f"the file of {option}"
            check_writable(path)


def present(run: "Run", history: "History", json_file: Path | None, junit_file: Path | None) -> None:
    from farm.history import totals
    from farm.runs.lifecycle import board_of

    with ExitStack() as afterwards, history.snapshot():
        board = board_of(run, history)
        afterwards.callback(totals.keep, board, history)
        conclude(board, history, json_file, junit_file)


def conclude(
    board: "Scoreboard", history: "History", json_file: Path | None, junit_file: Path | None
) -> None:
    """Write the files that were asked for and the summary, and exit as the run did."""
    from farm import output_files
    from farm.analysis.peaks import peaks_for
    from farm.console.summary import print_summary
    from farm.reports.result_files import write_results

    run = board.run
    write_results(board, history, json_file, junit_file)
    taken = any(
        path in (output_files.STANDARD_OUTPUT, Path("/dev/stdout")) for path in (json_file, junit_file)
    )
    peaks = peaks_for(history, run) if board.races else None
    print_summary(board, history.results(run, red_only=True), history.results(run), taken, peaks)
    raise Exit(board.status)
