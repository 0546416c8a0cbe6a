"""`clfarm report`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from farm.cli import options
from farm.cli.messages import note, warn
from farm.cli.past_runs import lookup_in, open_history
from kernels.errors import InputError


def report(
    run: options.RunName = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Write one page that needs no other file.")
    ] = None,
    csv: Annotated[Path | None, Option(metavar="FILE", help="Write deqp-runner's results.csv.")] = None,
    device: Annotated[str | None, Option(metavar="SEL", help="Only this device goes into --csv.")] = None,
    farm: options.Farm = None,
) -> None:
    """Write a run as a page to share, or as a CSV file. - is standard output."""
    from farm import output_files
    from farm.analysis.sides import side_of
    from farm.history.columns import Columns

    paths = [path for path in (html, csv) if path]
    if not paths:
        raise InputError("say what to write, with --html FILE, --csv FILE or both")
    if len({path.resolve() for path in paths}) < len(paths):
        raise InputError(f"--csv {csv} would overwrite the file of --html")
    if device is not None and not csv:
        raise InputError("--device goes with --csv; the page has a filter of its own")
    with open_history() as history:
        lookup = lookup_in(history, farm)
        found = lookup.find(run, warn)
        for path in paths:
            output_files.check_writable(path)
        if missing := found.expected - history.done(found):
            warn(f"run {found.id} lacks {missing:,} of its {found.expected:,} results")
        if csv:
            from farm.reports.deqp import csv_lines

            with history.snapshot():
                places = side_of(Columns(history, found), device, "--device ").places
                output_files.write(csv, csv_lines(found, history, [place.target for place in places]))
        if html:
            from farm.reports.page import page_lines
            from farm.triage.origins import traced_groups

            groups = traced_groups(found, lookup, history)
            with history.snapshot():
                output_files.write(html, page_lines(found, history, groups))
    note(f"run {found.id} is in {' and '.join(map(str, paths))}")
