"""`clfarm shrink`, `experiment` and `repro`: the commands that run one failing case again."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.options import command
from farm.config.options import Options
from farm.printable import printable

CaseId = Annotated[str, Argument(metavar="CASE", help="The id of a case that fails.")]
FromRun = Annotated[
    str | None,
    Option("--run", metavar="RUN", help="Take this run's options and unit. By default the latest."),
]
TestFile = Annotated[
    str | None,
    Argument(
        metavar="FILE.py", help="For a Python test: take this file as it is now, and not the run's copy."
    ),
]
INVESTIGATION_OPTIONS = (
    "device",
    "kernels",
    "kernel",
    "build_options",
    "program",
    "exec",
    "kind",
    "config",
    "icd",
    "build",
    "env",
    "timeout",
    "data",
)


@command(*INVESTIGATION_OPTIONS, "repeat")
def shrink(
    client: "options.Client",
    given: Options,
    case: CaseId,
    file: TestFile = None,
    run: FromRun = None,
    as_json: options.JsonLines = False,
) -> None:
    """Find the smallest case that fails in the same way. Also its nearest neighbour that passes."""
    from farm.client.investigations import Investigation
    from farm.console import cells, triage
    from farm.reports.json_lines import minimal_case_line
    from farm.triage.minimal_case import sized_case

    sized_case(case)
    minimal = with_setup_offered(Investigation(client, case, run, given, file).shrink)
    if as_json:
        sys.stdout.write(minimal_case_line(minimal))
    else:
        cells.print_lines(triage.minimal_case_lines(minimal))


@command(*INVESTIGATION_OPTIONS, "repeat")
def experiment(
    client: "options.Client",
    given: Options,
    case: CaseId,
    file: TestFile = None,
    run: FromRun = None,
    as_json: options.JsonLines = False,
) -> None:
    """See what makes a failure go away.

    It tries no optimiser, a cold cache, the general kernel, a twin and Oclgrind.
    """
    from farm.client.investigations import Investigation
    from farm.console import cells, triage
    from farm.reports.json_lines import experiment_line

    def print_experiments() -> None:
        for finished in investigation.experiments():
            if as_json:
                print(experiment_line(investigation.failing.case_id, finished), end="", flush=True)
            else:
                cells.print_lines(triage.experiment_lines(finished))

    investigation = Investigation(client, case, run, given, file)
    with_setup_offered(print_experiments)


@command(*INVESTIGATION_OPTIONS)
def repro(
    client: "options.Client",
    given: Options,
    case: CaseId,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    file: TestFile = None,
    run: FromRun = None,
) -> None:
    """Write a reproducer for a bug report.

    It needs only pyopencl and numpy, or is a program's command line.
    """
    from farm.client.investigations import Investigation
    from farm.triage.reproducer import check_folder

    check_folder(out)
    investigation = Investigation(client, case, run, given, file)
    attempt = with_setup_offered(lambda: investigation.reproduce(out))
    if investigation.failing.context.program:
        print(printable((out / "repro.sh").read_text("utf-8").partition("\n")[2]), end="")
    else:
        print(printable(f"{attempt.finding.outcome} on {attempt.unit.id}"))
        print(f"`python {shlex.quote(str(out / 'repro.py'))}` exits 1 while the fault is there")
