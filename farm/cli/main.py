"""The `clfarm` command."""

import io
import logging
import os
import signal
import sys
from typing import Annotated

from typer import Exit, Option, Typer

from farm import __version__
from farm.cli import (
    comparing,
    explaining,
    investigating,
    machines,
    membership,
    past,
    reporting,
    running,
    sweeping,
    triaging,
    tuning,
)
from farm.cli.passwords import hide_from_process_list
from farm.cli.talk import note, warn
from kernels.errors import ClfarmError, InputError

app = Typer(
    help="Test neural-network kernels across a farm of OpenCL devices.",
    epilog="Exit status: 0 green, 1 a red verdict, 2 bad input, 3 incomplete or nothing ran.",
    no_args_is_help=True,
    rich_markup_mode=None,  # rich would double the time that --help takes.
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
app.command()(running.run)
app.command("list")(running.list_cases)
for command in (
    past.runs,
    past.show,
    past.watch,
    past.cancel,
    running.resume,
    running.rerun,
    past.prune,
    triaging.triage,
    investigating.shrink,
    investigating.experiment,
    investigating.repro,
    triaging.baseline,
    comparing.compare,
    reporting.report,
    explaining.explain,
    tuning.tune,
    tuning.tunings,
    machines.devices,
    membership.worker,
    membership.drain,
    membership.restore,
    membership.retire,
    sweeping.serve,
    machines.doctor,
    machines.setup,
):
    app.command()(command)
app.command("history")(comparing.case_history)

schedule = Typer(help="The sweeps that `clfarm serve` runs.", no_args_is_help=True, rich_markup_mode=None)
schedule.command()(sweeping.add)
schedule.command("list")(sweeping.list_schedules)
schedule.command("run")(sweeping.run_now)
schedule.command()(sweeping.remove)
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
    logging.basicConfig(handlers=[_Handler()])
    logging.getLogger("suites").setLevel(logging.INFO)


class _Handler(logging.Handler):
    """Looks sys.stderr up for each record, since the live console swaps it in order to print above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        (warn if record.levelno >= logging.WARNING else note)(record.getMessage())


def main() -> None:
    hide_from_process_list()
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
