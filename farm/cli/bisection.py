"""`clfarm bisect`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from farm.cli import options
from farm.cli.investigation import INVESTIGATION_OPTIONS
from farm.cli.machines import with_setup_offered
from farm.cli.options import command
from farm.config.options import Options
from farm.printable import counted, printable

_OPTIONS = (*INVESTIGATION_OPTIONS, "untuned", "mode", "repeat")


@command(*_OPTIONS, mode="perf bisects a slowdown, unless the case fails at the bad revision.")
def bisect(
    client: "options.Client",
    given: Options,
    case: Annotated[str, Argument(metavar="CASE", help="The id of a case that fails, or has got slower.")],
    file: Annotated[str | None, Argument(metavar="FILE", help="The Python test or spec that has it.")] = None,
    good: Annotated[str | None, Option(metavar="REV", help="A commit at which it passes.")] = None,
    bad: Annotated[str | None, Option(metavar="REV", help="A later one at which it does not.")] = None,
    make: Annotated[
        str | None, Option(metavar="COMMAND", help="A shell command that builds a commit, at its top folder.")
    ] = None,
    built: Annotated[
        list[Path] | None,
        Option(
            metavar="PATH",
            help="In place of commits: a driver's or program's build. Repeat it, oldest first.",
        ),
    ] = None,
    as_json: options.JsonLines = False,
) -> None:
    """Find the commit or the build that broke a case, or made it slower."""
    from farm.client import bisections
    from farm.reports.json_lines import bisection_line

    given = {**given, "sources": [file]} if file else given
    found = with_setup_offered(lambda: bisections.bisect(client, case, given, (good, bad), make, built or ()))
    if as_json:
        sys.stdout.write(bisection_line(found))
    else:
        which = "is" if len(found.suspects) == 1 else "is one of these, since the others could not be judged"
        print(
            f"After {counted(found.runs, 'run')} on {printable(found.unit)}, the first bad revision {which}:"
        )
        sys.stdout.writelines(f"  {printable(title)}\n" for title in found.titles)
        print(printable(f"There: {found.steps[found.suspects[-1]].reason}"))
    raise Exit(0 if len(found.suspects) == 1 else 3)
