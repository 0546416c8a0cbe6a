"""`clfarm compare` and `history`."""

import gc
import sys
from typing import Annotated

from typer import Argument, Exit, Option

from farm.cli import options
from farm.cli.options import command
from farm.config.options import Options

_SIDE = "A run, as for `show`. @SEL keeps the devices that SEL means to --device."


@command()
def compare(
    client: "options.Client",
    before: Annotated[str, Argument(metavar="RUN[@SEL]", help=f"Before. {_SIDE}")],
    after: Annotated[str, Argument(metavar="RUN[@SEL]", help="After.")],
    bits: Annotated[bool, Option("--bits", help="Also list the passes whose bits changed.")] = False,
    outcomes_only: Annotated[bool, Option("--outcomes-only", help="Do not compare speeds.")] = False,
    as_json: options.JsonLines = False,
) -> None:
    """Say what changed between two runs, devices or drivers. Exits 1 if anything got worse."""
    from farm.client import comparisons
    from farm.console.comparison import print_comparison
    from farm.reports.comparisons import comparison_lines

    gc.set_threshold(1_000_000)  # Or the collector would walk millions of records again and again.
    with comparisons.compare(client, before, after, bits, not outcomes_only) as comparison:
        if as_json:
            sys.stdout.writelines(comparison_lines(comparison))
        else:
            print_comparison(comparison)
    raise Exit(comparison.status)


@command("device")
def case_history(
    client: "options.Client",
    given: Options,
    case: Annotated[str, Argument(metavar="CASE", help="A case's id.")],
    limit: Annotated[int, Option(metavar="N", min=1, help="How many of the latest runs to look in.")] = 60,
    schedule: Annotated[str | None, Option(metavar="NAME", help="Only this schedule's sweeps.")] = None,
    as_json: options.JsonLines = False,
) -> None:
    """Show a case through the latest runs. It has outcomes and times, with driver changes marked."""
    from farm.client import comparisons
    from farm.console import cells, comparison
    from farm.reports.comparisons import timeline_lines

    timelines = comparisons.case_history(client, case, given.get("device", ()), limit, schedule)
    if as_json:
        sys.stdout.writelines(timeline_lines(timelines))
    else:
        cells.print_lines(comparison.timeline_lines(case, timelines))
