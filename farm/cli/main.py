"""The `clfarm` command."""

import gc
import io
import os
import re
import signal
import sys
from typing import Annotated
from urllib.parse import unquote

from typer import Exit, Option, Typer

from farm import __version__
from farm.cli import (
    comparison,
    investigation,
    kernel_files,
    machines,
    membership,
    new_runs,
    past_runs,
    sweeps,
    trends,
    triage,
)
from farm.cli.bisection import bisect
from farm.cli.kernel_selection import explain, tune, tunings
from farm.cli.messages import log_to_standard_error, note
from farm.cli.operations import ops
from farm.cli.soak import soak
from farm.cli.web import web
from kernels.errors import ClfarmError, InputError

_URL = re.compile(
    r"((?:--farm=)?(?:rediss?|valkeys?|unix|redis\+socket)://[^:/?#]*):([^/?#]+)(@.*)", re.IGNORECASE
)

app = Typer(
    help="Test neural-network kernels across a farm of OpenCL devices.",
    epilog="Exit status: 0 green, 1 a red verdict, 2 bad input, 3 incomplete or nothing ran.",
    no_args_is_help=True,
    rich_markup_mode=None,  # rich would double the time that --help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(new_runs.run)
app.command("list")(new_runs.list_cases)
for command in (
    kernel_files.init,
    kernel_files.build,
    new_runs.fuzz,
    soak,
    past_runs.runs,
    past_runs.show,
    past_runs.watch,
    past_runs.cancel,
    new_runs.resume,
    new_runs.rerun,
    past_runs.prune,
    triage.triage,
    investigation.shrink,
    investigation.experiment,
    investigation.repro,
    bisect,
    triage.baseline,
    trends.known,
    trends.flakes,
    trends.trend,
    comparison.compare,
    triage.report,
    ops,
    explain,
    tune,
    tunings,
    machines.devices,
    membership.worker,
    membership.drain,
    membership.restore,
    membership.retire,
    membership.reserve,
    membership.release,
    sweeps.serve,
    web,
    machines.doctor,
    machines.setup,
):
    app.command()(command)
app.command("history")(comparison.case_history)

schedule = Typer(help="The sweeps that `clfarm serve` runs.", no_args_is_help=True, rich_markup_mode=None)
schedule.command()(sweeps.add)
schedule.command("list")(sweeps.list_schedules)
schedule.command("run")(sweeps.run_now)
schedule.command()(sweeps.pause)
schedule.command()(sweeps.resume)
schedule.command()(sweeps.remove)
app.add_typer(schedule, name="schedule")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"clfarm {__version__}")
        raise Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    log_to_standard_error()


def _hide_password() -> None:
    """If an argument holds a password, which anyone can list, start again with it in the environment."""
    for index, argument in enumerate(sys.orig_argv):
        if parts := _URL.fullmatch(argument):
            arguments = [*sys.orig_argv[:index], parts[1] + parts[3], *sys.orig_argv[index + 1 :]]
            os.execve(sys.executable, arguments, {**os.environ, "CLFARM_PASSWORD": unquote(parts[2])})


def main() -> None:
    _hide_password()
    gc.set_threshold(100_000)  # Records make no cycles, yet the collector would keep walking them all.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        try:
            app(prog_name="clfarm")
        finally:
            sys.stdout.flush()
    except ClfarmError as error:
        note(f"error: {error}")
        sys.exit(2 if isinstance(error, InputError) else 3)
    except BrokenPipeError:  # As under `| head`.
        os._exit(128 + signal.SIGPIPE)
