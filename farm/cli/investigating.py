"""`clfarm shrink`, `experiment` and `repro`: the commands that run one failing case again."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Context, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.past import lookup_in, open_history
from farm.cli.talk import note, warn
from kernels.errors import InputError

if TYPE_CHECKING:
    from farm.triage.laboratory import Trying
    from farm.triage.subject import Subject
    from workers.address import Address
    from workers.protocol import Unit

T = TypeVar("T")

FailingCase = Annotated[str, Argument(metavar="CASE", help="The id of a case that fails.")]
FromRun = Annotated[
    str | None,
    Option(
        "--run", metavar="RUN", help="Take the options and the unit from this run. By default the latest."
    ),
]


def shrink(
    command: Context,
    case: FailingCase,
    run: FromRun = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    kernels: options.Kernels = None,
    kernel: options.Kernel = None,
    build_options: options.BuildOptions = "",
    program: options.Program = None,
    config: options.Config = None,
    timeout: options.Timeout = None,
    repeat: options.Repeat = 1,
    as_json: Annotated[bool, Option("--json", help="One object.")] = False,
) -> None:
    """Find the smallest case that fails in the same way. Also its nearest neighbour that passes."""
    from farm.console.cells import print_lines
    from farm.console.triaging import reduction_lines
    from farm.reports.json_lines import reduction_line
    from farm.triage.reducing import reduce, sized_case

    sized_case(case)
    subject, address = _subject(command, case, run, farm)
    reduction = _in_laboratory(subject, address, reduce)
    if as_json:
        sys.stdout.write(reduction_line(reduction))
    else:
        print_lines(reduction_lines(reduction))


def experiment(
    command: Context,
    case: FailingCase,
    run: FromRun = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    kernels: options.Kernels = None,
    kernel: options.Kernel = None,
    build_options: options.BuildOptions = "",
    program: options.Program = None,
    config: options.Config = None,
    timeout: options.Timeout = None,
    repeat: options.Repeat = 1,
    as_json: options.JsonLines = False,
) -> None:
    """See what makes a failure go away.

    It tries no optimiser, a cold cache, the general kernel, a twin and Oclgrind.
    """
    from farm.console.cells import print_lines
    from farm.console.triaging import experiment_lines
    from farm.reports.investigations import experiment_line
    from farm.triage.experiments import experiments
    from farm.triage.laboratory import laboratory

    subject, address = _subject(command, case, run, farm)

    def work() -> None:
        for one in experiments(subject, _units(subject, address), lambda r: laboratory(r, address, warn)):
            if as_json:
                print(experiment_line(subject.case_id, one), end="", flush=True)
            else:
                print_lines(experiment_lines(one))

    with_setup_offered(work)


def repro(
    command: Context,
    case: FailingCase,
    out: Annotated[Path, Option(metavar="DIR", help="A new or empty folder.")],
    run: FromRun = None,
    farm: options.Farm = None,
    device: options.Devices = None,
    kernels: options.Kernels = None,
    kernel: options.Kernel = None,
    build_options: options.BuildOptions = "",
    program: options.Program = None,
    config: options.Config = None,
    timeout: options.Timeout = None,
) -> None:
    """Write a reproducer for a bug report.

    It needs only pyopencl and numpy, or is a program's command line.
    """
    import shlex

    from farm.printable import printable
    from farm.triage.reproducing import captured, check_folder, files_for, program_files, write_folder
    from farm.triage.subject import Subject

    check_folder(out)
    subject, address = _subject(command, case, run, farm)
    if subject.context.program:
        failure = (subject.seen or _in_laboratory(subject.plain(), address, Subject.failure)[1]).attempt
        write_folder(out, files := program_files(subject.case_id, failure))
        sys.stdout.writelines(f"{printable(line)}\n" for line in files["repro.sh"].decode().splitlines()[1:])
        return
    capture = _in_laboratory(subject, address, captured)
    write_folder(out, files_for(subject, capture))
    print(printable(f"{capture.attempt.finding.outcome} on {capture.attempt.unit.id}"))
    print(f"`python {shlex.quote(str(out / 'repro.py'))}` exits 1 while the fault is there")


def _subject(
    command: Context, case: str, run: str | None, farm: str | None
) -> tuple["Subject", "Address | None"]:
    """With the options that were typed, or else with those of the run in which it failed."""
    from msgspec.structs import replace

    from farm.contexts import context_of
    from farm.plans import plan_of
    from farm.triage.subject import Subject, subject_in
    from farm.tuning.store import store_of
    from farm.workload import case_list
    from suites.model.case import without_ordinal
    from workers.server import Server

    case_id, address = without_ordinal(case.strip()), options.address_of(farm)
    typed = {name: value for name, value in options.typed(command).items() if name != "out"}
    request, subject = plan_of(typed | {"case": [case_id]}).whole, None
    is_own = bool(typed.keys() & {"kernels", "kernel", "build_options", "config", "program"})
    if run and is_own:
        raise InputError("--run brings its own kernels and options; give it or them")
    with open_history() as history:
        if run or (not is_own and history.runs(1)):
            found = lookup_in(history, farm).find(run, warn)
            if subject := subject_in(found, case_id, history, request.devices):
                note(f"with the options of run {found.id}")
                given = {name: getattr(request, name) for name in typed.keys() & {"timeout", "repeat"}}
                subject = subject._replace(request=replace(subject.request, **given))
                address = address or options.address_of(found.farm)
            elif run:
                raise InputError(f"{case_id} did not fail in run {found.id}")
    if not subject:
        (planned,) = case_list(request)
        subject = Subject(planned.id, request, context_of(request), planned.data)
    options.check_fits_farm(subject.request, address)
    if subject.context.tunings is None:
        tunings = store_of(Server(address) if address else None).tunings()
        subject = subject._replace(context=subject.context.with_tunings(tunings))
    return subject, address


def _in_laboratory(
    subject: "Subject", address: "Address | None", work: "Callable[[Subject, Trying], T]"
) -> T:
    from farm.triage.laboratory import laboratory

    def attempt() -> T:
        with laboratory(subject.request, address, warn) as trying:
            return work(subject, trying)

    return with_setup_offered(attempt)


def _units(subject: "Subject", address: "Address | None") -> list["Unit"]:
    from msgspec.structs import replace

    from farm.local.machine import all_units, discover
    from farm.worker_config import read_config
    from workers.discovery import host_name
    from workers.roster import Roster
    from workers.server import Server

    if address:
        return [unit for unit, pulse in Roster(Server(address)).members() if pulse.is_healthy]
    config = read_config(subject.request.config)
    config.export()
    worker = replace(config.worker(), name=config.worker().name or host_name(), accepts_kernels=True)
    return list(all_units(discover().result(), worker))
