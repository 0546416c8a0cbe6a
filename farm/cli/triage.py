"""`clfarm triage`, `baseline` and `report`: the commands that read the results of one run."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from farm.cli import options
from farm.cli.messages import note, warn
from farm.cli.options import command
from farm.printable import printable
from kernels.errors import InputError


@command()
def triage(
    client: "options.Client",
    run: options.RunName = None,
    as_json: options.JsonLines = False,
    interactive: Annotated[bool, Option("--interactive", "-i", help="Browse them by keyboard.")] = False,
) -> None:
    """Sort a run's failures into groups. Each has its pattern, its blame and its first run."""
    from farm.console import cells, triage
    from farm.reports.json_lines import group_line
    from farm.triage.groups import known_groups

    if interactive and as_json:
        raise InputError("give -i or --json, and not both")
    if interactive:
        from farm.cli.browser import browse

        raise Exit(browse(client, run))
    found, groups = client.triage(run)
    if as_json:
        sys.stdout.writelines(group_line(found, group) for group in groups)
    else:
        cells.print_lines(triage.group_lines(found, groups))
        cells.print_lines(triage.known_group_lines(known_groups(found, client.history), len(groups) + 1))


@command()
def baseline(
    client: "options.Client",
    run: options.RunName = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The folder that `run --expect` takes. By default the run's.")
    ] = None,
    by_driver: Annotated[bool, Option("--by-driver", help="Expect this only of the run's drivers.")] = False,
    group: Annotated[
        list[int] | None, Option(metavar="N", min=1, help="Only this group of `clfarm triage`. Repeatable.")
    ] = None,
    bug: Annotated[str, Option(metavar="URL", help="Where the failure is tracked.")] = "",
    owner: Annotated[str, Option(metavar="NAME", help="Who sees to it.")] = "",
    until: Annotated[str, Option(metavar="DATE", help="When it should be gone, such as 2027-03-31.")] = "",
) -> None:
    """Accept a run's failures and flakes. They become what `run --expect` expects of each model."""
    from farm.client import known_failures

    found, reason = client.lookup.find(run), known_failures.reason_of(bug, owner, until)
    folder = out or known_failures.folder_of(found)
    changes, left_out = known_failures.accept(client, found, group or (), reason, folder, by_driver)
    for message in left_out:
        warn(message)
    sys.stdout.writelines(f"{printable(change)}\n" for change in changes)
    note(f"that is from run {found.id}" if changes else f"run {found.id} changes nothing in {folder}")


@command()
def report(
    client: "options.Client",
    run: options.RunName = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write a page that needs no other file.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write deqp-runner's results.csv.")] = None,
    device: Annotated[str | None, Option(metavar="SEL", help="Only this device goes into --csv.")] = None,
) -> None:
    """Write a run as a page to share, or as a CSV file. - is standard output."""
    from farm import output_files
    from farm.reports.deqp import csv_lines
    from farm.reports.page import page_lines
    from farm.triage.origins import traced_groups

    if not (paths := [path for path in (html, csv) if path]):
        raise InputError("say what to write, with --html FILE, --csv FILE or both")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"--csv {csv} would overwrite the file of --html")
    if device is not None and not csv:
        raise InputError("--device goes with --csv; the page has a filter of its own")
    found, history = client.find_for_report(run), client.history
    for path in paths:
        output_files.check_writable(path)
    groups = traced_groups(found, client.lookup) if html else []
    with history.snapshot():
        if csv:
            output_files.write(csv, csv_lines(found, history, device))
        if html:
            output_files.write(html, page_lines(found, history, groups))
    note(f"run {found.id} is in {' and '.join(map(str, paths))}")
