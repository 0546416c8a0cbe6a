"""`clfarm triage` and `baseline`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from farm.cli import options
from farm.cli.messages import note, warn
from farm.cli.past_runs import lookup_in, open_history
from kernels.errors import InputError


def triage(
    run: options.RunName = None,
    farm: options.Farm = None,
    as_json: options.JsonLines = False,
    interactive: Annotated[
        bool, Option("--interactive", "-i", help="Browse them with the keyboard.")
    ] = False,
) -> None:
    """Sort a run's failures into groups. Each has its pattern, its blame and its first run."""
    if interactive:
        if as_json:
            raise InputError("give -i or --json, and not both")
        from farm.cli.browser import browse

        browse(run, farm)
        return

    from farm.console.cells import print_lines
    from farm.console.triage import group_lines
    from farm.reports.json_lines import group_line
    from farm.triage.origins import traced_groups

    with open_history() as history:
        lookup = lookup_in(history, farm)
        groups = traced_groups(found := lookup.find(run, warn), lookup, history)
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
    """Accept a run's failures and flakes. They become what `run --expect` expects of each model."""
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
