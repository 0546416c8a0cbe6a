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
    comparison,
    explanation,
    investigation,
    machines,
    membership,
    new_runs,
    operations,
    past_runs,
    reports,
    sweeps,
    triage,
    tuning,
)
from farm.cli.messages import note, warn
from farm.cli.passwords import hide_from_process_list
from kernels.errors import ClfarmError, InputError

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
    triage.baseline,
    comparison.compare,
    reports.report,
    operations.ops,
    explanation.explain,
    tuning.tune,
    tuning.tunings,
    machines.devices,
    membership.worker,
    membership.drain,
    membership.restore,
    membership.retire,
    sweeps.serve,
    machines.doctor,
    machines.setup,
):
    app.command()(command)
app.command("history")(comparison.case_history)

schedule = Typer(help="The sweeps that `clfarm serve` runs.", no_args_is_help=True, rich_markup_mode=None)
schedule.command()(sweeps.add)
schedule.command("list")(sweeps.list_schedules)
schedule.command("run")(sweeps.run_now)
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
