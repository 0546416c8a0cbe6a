"""`clfarm shrink`, `experiment` and `repro`: the commands that run one failing case again."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Argument, Context, Option

from farm.cli import options
from farm.cli.machines import with_setup_offered
from farm.cli.messages import note, warn
from farm.cli.past_runs import lookup_in, open_history
from kernels.errors import InputError

if TYPE_CHECKING:
    from farm.runs.scratch import CaseRunner
    from farm.triage.failing_case import FailingCase
    from workers.protocol import Unit
    from workers.transport.address import Address

T = TypeVar("T")

CaseId = Annotated[str, Argument(metavar="CASE", help="The id of a case that fails.")]
FromRun = Annotated[
    str | None,
    Option(
        "--run", metavar="RUN", help="Take the options and the unit from this run. By default the latest."
    ),
]


def shrink(
    command: Context,
    case: CaseId,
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
    from farm.console.triage import minimal_case_lines
    from farm.reports.json_lines import minimal_case_line
    from farm.triage.minimal_case import minimize, sized_case

    sized_case(case)
    failing, address = _failing_case(command, case, run, farm)
    minimal = _with_runner(failing, address, minimize)
    if as_json:
        sys.stdout.write(minimal_case_line(minimal))
    else:
        print_lines(minimal_case_lines(minimal))


def experiment(
    command: Context,
    case: CaseId,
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
    from farm.console.triage import experiment_lines
    from farm.reports.investigations import experiment_line
    from farm.runs.scratch import scratch_runner
    from farm.triage.experiments import experiments

    failing, address = _failing_case(command, case, run, farm)

    def work() -> None:
        for finished in experiments(
            failing, _units(failing, address), lambda r: scratch_runner(r, address, warn)
        ):
            if as_json:
                print(experiment_line(failing.case_id, finished), end="", flush=True)
            else:
                print_lines(experiment_lines(finished))

    with_setup_offered(work)


def repro(
    command: Context,
    case: CaseId,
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
    from farm.triage.failing_case import FailingCase
    from farm.triage.reproducer import captured, check_folder, files_for, program_files, write_folder

    check_folder(out)
    failing, address = _failing_case(command, case, run, farm)
    if failing.context.program:
        failure = (failing.seen or _with_runner(failing.plain(), address, FailingCase.failure)[1]).attempt
        write_folder(out, files := program_files(failing.case_id, failure))
        sys.stdout.writelines(f"{printable(line)}\n" for line in files["repro.sh"].decode().splitlines()[1:])
        return
    capture = _with_runner(failing, address, captured)
    write_folder(out, files_for(failing, capture))
    print(printable(f"{capture.attempt.finding.outcome} on {capture.attempt.unit.id}"))
    print(f"`python {shlex.quote(str(out / 'repro.py'))}` exits 1 while the fault is there")


def _failing_case(
    command: Context, case: str, run: str | None, farm: str | None
) -> tuple["FailingCase", "Address | None"]:
    """With the options that were typed, or else with those of the run in which it failed."""
    from msgspec.structs import replace

    from farm.config.contexts import context_of
    from farm.config.plans import plan_of
    from farm.history.tuning_store import store_of
    from farm.scheduler.workload import case_list
    from farm.triage.failing_case import FailingCase, failing_case_in
    from suites.model.case import without_ordinal
    from workers.transport.server import Server

    case_id, address = without_ordinal(case.strip()), options.address_of(farm)
    typed = {name: value for name, value in options.typed(command).items() if name != "out"}
    request, failing = plan_of(typed | {"case": [case_id]}).whole, None
    is_own = bool(typed.keys() & {"kernels", "kernel", "build_options", "config", "program"})
    if run and is_own:
        raise InputError("--run brings its own kernels and options; give it or them")
    with open_history() as history:
        if run or (not is_own and history.runs(1)):
            found = lookup_in(history, farm).find(run, warn)
            if failing := failing_case_in(found, case_id, history, request.devices):
                note(f"with the options of run {found.id}")
                given = {name: getattr(request, name) for name in typed.keys() & {"timeout", "repeat"}}
                failing = failing._replace(request=replace(failing.request, **given))
                address = address or options.address_of(found.farm)
            elif run:
                raise InputError(f"{case_id} did not fail in run {found.id}")
    if not failing:
        (planned,) = case_list(request)
        failing = FailingCase(planned.id, request, context_of(request), planned.data)
    options.check_fits_farm(failing.request, address)
    if failing.context.tunings is None:
        tunings = store_of(Server(address) if address else None).tunings()
        failing = failing._replace(context=failing.context.with_tunings(tunings))
    return failing, address


def _with_runner(
    failing: "FailingCase", address: "Address | None", work: "Callable[[FailingCase, CaseRunner], T]"
) -> T:
    from farm.runs.scratch import scratch_runner

    def attempt() -> T:
        with scratch_runner(failing.request, address, warn) as trying:
            return work(failing, trying)

    return with_setup_offered(attempt)


def _units(failing: "FailingCase", address: "Address | None") -> list["Unit"]:
    from msgspec.structs import replace

    from farm.config.worker_config import read_config
    from farm.local.machine import all_units, discover
    from workers.host.device_discovery import host_name
    from workers.transport.roster import Roster
    from workers.transport.server import Server

    if address:
        return [unit for unit, heartbeat in Roster(Server(address)).members() if heartbeat.is_healthy]
    config = read_config(failing.request.config)
    config.export()
    worker = replace(config.worker(), name=config.worker().name or host_name(), accepts_kernels=True)
    return list(all_units(discover().result(), worker))
