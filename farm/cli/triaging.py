"""`clfarm triage` and `baseline`."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from farm.cli import options
from farm.cli.past import lookup_in, open_history
from farm.cli.talk import note, warn
from kernels.errors import ClfarmError, InputError

if TYPE_CHECKING:
    from farm.following import Lookup
    from farm.history import History
    from farm.records import Run
    from farm.triage.grouping import Group

_FURTHEST = 60  # Runs back, when looking for the first that showed a group.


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
        from farm.cli.browsing import browse

        browse(run, farm)
        return

    from farm.console.cells import print_lines
    from farm.console.triaging import group_lines
    from farm.reports.json_lines import group_line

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


def traced_groups(run: "Run", lookup: "Lookup", history: "History") -> "list[Group]":
    from farm.history.columns import Columns
    from farm.triage.grouping import groups_of
    from farm.triage.origins import trace

    with history.snapshot():
        groups = groups_of(lambda red_only: history.results(run, red_only), Columns(history, run))
    trace(groups, run, _runs_before(run, lookup, history), history)
    return groups


def _runs_before(run: "Run", lookup: "Lookup", history: "History") -> Iterator["Run"]:
    """The newest first: a sweep's own predecessors, or else the runs of this machine's history."""
    known = history.runs(schedule=run.schedule)
    if run.schedule and lookup.library:
        from farm.hub.questions import Listing

        try:
            known = [one.run for one in lookup.library.listing(Listing(1000, "", run.schedule))]
        except ClfarmError as error:
            warn(f"{error}; first sightings are those that this machine has")
    for earlier in [one for one in known if one.started < run.started][:_FURTHEST]:
        is_here = earlier.finished and history.get(earlier.id) == earlier
        yield earlier if is_here or not lookup.library else lookup.refreshed(earlier)
