"""`clfarm trend`, `flakes` and `known`: the commands that look across many runs."""

import sys
import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farm.cli import options
from farm.cli.messages import note
from farm.cli.options import command
from farm.config.durations import seconds_in
from kernels.errors import InputError

Since = Annotated[str, Option(metavar="TIME", help="How far back to look, such as 8w or 10d.")]
OneSchedule = Annotated[str | None, Option(metavar="NAME", help="Only this schedule's sweeps.")]


@command()
def trend(
    client: "options.Client",
    schedule: Annotated[str, Argument(metavar="SCHEDULE", help="A schedule's name, such as nightly.")],
    since: Since = "8w",
    as_json: options.JsonLines = False,
) -> None:
    """Show a schedule's sweeps over time: pass rate, duration and speed, with driver changes marked."""
    from farm.console import cells, trends
    from farm.remote.queries import ListNights
    from farm.reports.json_lines import line
    from farm.reports.trends import night_fields

    if not (nights := client.nights(ListNights(schedule, time.time() - seconds_in(since, "--since")))):
        raise InputError(
            f"history has no sweep of {schedule} in the last {since}; `clfarm runs` lists its runs"
        )
    if as_json:
        sys.stdout.writelines(line(**night_fields(night)) for night in nights)
    else:
        cells.print_lines(trends.trend_lines(nights))


@command()
def flakes(
    client: "options.Client",
    since: Since = "8w",
    schedule: OneSchedule = None,
    limit: Annotated[int, Option(metavar="N", min=1, help="How many.")] = 50,
    as_json: options.JsonLines = False,
) -> None:
    """List the cases that both failed and passed within a run, the most frequent first."""
    from farm.console import cells, trends
    from farm.remote.queries import ListFlakes
    from farm.reports.json_lines import line
    from farm.reports.trends import flake_fields

    if not (found := client.flakes(ListFlakes(schedule, time.time() - seconds_in(since, "--since")))):
        note(f"no case has flaked in the last {since}")
    elif as_json:
        sys.stdout.writelines(line(**flake_fields(flake)) for flake in found[:limit])
    else:
        cells.print_lines(trends.flake_lines(found[:limit]))
    if found[limit:]:
        note(f"--limit left out {len(found) - limit:,} more")


@command()
def known(
    client: "options.Client",
    expect: Annotated[
        Path | None, Option(metavar="DIR", help="This folder's. By default those that the latest sweeps had.")
    ] = None,
    schedule: OneSchedule = None,
    as_json: options.JsonLines = False,
) -> None:
    """List the known failures and flakes, the oldest first. It marks the expired and the long stable."""
    from farm.client import known_failures
    from farm.console import cells, trends
    from farm.reports.json_lines import line
    from farm.reports.trends import entry_fields

    if not (entries := known_failures.entries(client, expect, schedule)):
        note("no failure is known")
    elif as_json:
        sys.stdout.writelines(line(**entry_fields(entry)) for entry in entries)
    else:
        cells.print_lines(trends.known_lines(entries))
