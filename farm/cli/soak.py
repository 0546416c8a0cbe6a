"""`clfarm soak`."""

import sys
from typing import Annotated

from typer import Exit, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.options import command
from farm.config.options import CaseOptions, Options

_CASE_OPTIONS = (name for name in CaseOptions.__annotations__ if name != "program")


@command("sources", *_CASE_OPTIONS, "device", "require", "kernels", "kernel", "build_options", "timeout")
def soak(
    client: "options.Client",
    given: Options,
    duration: Annotated[str, Option("--for", metavar="DURATION", help="How long, such as 90s or 8h.")],
    as_json: options.JsonLines = False,
) -> None:
    """Look for failing hardware. Free units repeat the sources' cases, or those of smoke."""
    from farm.client import soaks
    from farm.console.soak import print_soak
    from farm.reports.json_lines import soak_lines

    soaked = with_setup_offered(lambda: soaks.soak(client, given, duration))
    if as_json:
        sys.stdout.writelines(soak_lines(soaked))
    print_soak(soaked, to_stderr=as_json)
    raise Exit(soaked.status)
