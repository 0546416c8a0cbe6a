"""`clfarm runs` and `clfarm show`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from farm.cli import options
from farm.cli.talk import note
from kernels.errors import InputError

if TYPE_CHECKING:
    from farm.history import History
    from farm.scoreboard import Scoreboard


def runs(limit: Annotated[int, Option(metavar="N", min=1, help="How many.")] = 20) -> None:
    """List past and running runs, the newest first."""
    from farm import folders
    from farm.console.listings import print_runs
    from farm.history import History
    from farm.scoreboard import Score

    with History(folders.history_file()) as history:
        if found := [(run, Score.of(history.counts(run))) for run in history.runs(limit)]:
            print_runs(found)
        else:
            note("there is no run yet; try `clfarm run smoke`")


def show(
    run: options.RunName = None, json_file: options.JsonFile = None, junit_file: options.JunitFile = None
) -> None:
    """Show a run's summary, also while it goes on. Exits as the run did."""
    from farm import folders
    from farm.history import History
    from farm.scoreboard import Scoreboard

    check_outputs(json_file, junit_file)
    with History(folders.history_file()) as history, history.snapshot():
        board = Scoreboard(history.find(run))
        for result in history.results(board.run):
            board.add(result)
        conclude(board, history, json_file, junit_file)
    raise Exit(board.status)


def check_outputs(json_file: Path | None, junit_file: Path | None, sources: Iterable[str] = ()) -> None:
    from farm.reports.files import check_writable

    taken = {Path(source).resolve(): "a source" for source in sources}
    for option, path in (("--json", json_file), ("--junit", junit_file)):
        if path:
            if path.resolve() in taken:
                raise InputError(f"{option} {path} would overwrite {taken[path.resolve()]}")
            taken[path.resolve()] = f"the file of {option}"
            check_writable(path)


def conclude(
    board: "Scoreboard", history: "History", json_file: Path | None, junit_file: Path | None
) -> None:
    """Write the files that were asked for, and the summary."""
    from farm.console.summary import print_summary
    from farm.reports import files

    run = board.run
    if json_file:
        from farm.reports.json_lines import result_lines

        files.write(json_file, result_lines(run, history.results(run)))
    if junit_file:
        from farm.reports.junit import junit_lines

        files.write(junit_file, junit_lines(board, lambda target: history.results(run, target=target)))
    taken = any(path in (files.STANDARD_OUTPUT, Path("/dev/stdout")) for path in (json_file, junit_file))
    print_summary(board, history.results(run, red_only=True), history.results(run), to_stderr=taken)
